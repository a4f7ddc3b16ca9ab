//! The engine's search, over all its roots.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Engine, Refusal};
use crate::base::{Error, Report, Result, limits};
use crate::search::{Found, Hit, SearchIndex, SearchQuery, Stage};
use crate::workspace;

/// How long a query waits for a root's files to be read for the first time. Then it answers from those that are.
const FIRST_WAIT: Duration = Duration::from_secs(2);

impl Engine {
    /// The search index of a root, started if need be, with the open documents in place of their files.
    pub(super) fn search_index(&self, root: &Path) -> Result<Arc<SearchIndex>> {
        let settings = self.settings();
        if !settings.enabled {
            return Err(Error::Setting(format!("nothing is searched: {}", Refusal::Paused)));
        }
        if !settings.memory.enabled {
            return Err(Error::Setting("search reads the workspace, so `memory.enabled` must be true".into()));
        }
        let search_index = self.roots.lock().search_index(root, settings)?;
        let documents: Vec<_> = self.documents.iter().map(|open| open.clone()).collect();
        let buffers = documents.iter().filter_map(|open| {
            let open = open.lock();
            Some((open.path.clone()?, open.document.clone()))
        });
        let is_searched = |(path, document): &(PathBuf, Arc<crate::document::Document>)| {
            document.text.len() <= limits::INDEXED_FILE_BYTES
                && self.roots.lock().holding(path).as_deref() == Some(root)
        };
        let buffers = buffers.filter(is_searched).map(|(path, document)| (workspace::resolve(&path), document));
        search_index.set_buffers(&buffers.collect::<Vec<_>>());
        Ok(search_index)
    }

    fn search_indexes(&self) -> Result<Vec<Arc<SearchIndex>>> {
        let roots = self.roots.lock().all();
        roots.iter().map(|root| self.search_index(root)).collect()
    }

    /// Reads every root's files, and then makes their vectors on all threads for up to `patience`. What is done is cached.
    pub fn prepare_search(&self, patience: Duration, report: Report) -> Result<()> {
        let (search_indexes, never) = (self.search_indexes()?, Duration::from_secs(1 << 24));
        for search_index in search_indexes.iter() {
            search_index.hurry();
        }
        search_indexes
            .iter()
            .for_each(|search_index| search_index.wait(Stage::Encoding, Instant::now() + never, report));
        let deadline = Instant::now() + patience.min(never);
        for search_index in search_indexes.iter() {
            search_index.wait(Stage::Ready, deadline, report);
        }
        Ok(())
    }

    /// Up to `most` functions, contracts and SQL statements that fit a description. The first call starts the index, and
    /// until its vectors are ready only words are matched.
    pub fn search(&self, query: &str, most: usize) -> Result<Found> {
        if query.len() > limits::QUERY_BYTES {
            return Err(Error::Input(format!("the query is longer than the limit of {} bytes", limits::QUERY_BYTES)));
        }
        if !query.contains(char::is_alphanumeric) {
            return Err(Error::Input("the query has no words".into()));
        }
        let (deadline, mut matches) = (Instant::now() + FIRST_WAIT, Vec::new());
        let mut found = Found { hits: Vec::new(), semantic: true, settled: true, indexed: 0, fault: None };
        for search_index in self.search_indexes()? {
            search_index.wait(Stage::Encoding, deadline, &|_| ());
            let ((best, semantic), (indexed, behind, fault)) =
                (search_index.find(SearchQuery::Described(query), |_, _| true)?, search_index.condition());
            matches.extend(best.into_iter().take(most));
            found.semantic &= semantic || (indexed == 0 && !behind);
            found.settled &= !behind;
            (found.indexed, found.fault) = (found.indexed + indexed, found.fault.or(fault));
        }
        matches.sort_by(|a, b| b.score.total_cmp(&a.score));
        for best in matches.into_iter().take(most) {
            let path = self.roots.lock().as_given(&best.path);
            found.hits.push(Hit { path, ..Hit::new(best, query) });
        }
        Ok(found)
    }
}
