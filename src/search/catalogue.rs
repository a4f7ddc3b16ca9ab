//! The definitions of one workspace root, file by file, with their vectors.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::adapter::{Adapter, Example};
use super::encoder::{Encoder, Vector};
use super::pool::{Lexicon, Pool, Query, Terms};
use super::{Entry, words};
use crate::base::Result;
use crate::document::syntax::Kind;
use crate::memory::Origin;

/// The weight of a doc comment's vector, beside the code's, in the one that is searched.
const SUMMARY_SHARE: f32 = 0.6;
/// Vectors are used once this share of the definitions have theirs.
const READY_SHARE: f32 = 0.9;

/// The vectors of a definition's code, and of its doc comment if it has one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Vectors(pub Vector, Option<Vector>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct IndexedEntry {
    pub entry: Arc<Entry>,
    pub vectors: Option<Vectors>,
}

impl Entry {
    /// The name that says what it does. A statement may have none.
    pub(super) fn title(&self) -> &str {
        if self.kind == Kind::Statement { words::defined_name(&self.code) } else { &self.name }
    }

    pub(super) fn encode(&self, encoder: &Encoder) -> Result<Vectors> {
        let summary = self.is_described().then(|| encoder.query(&self.summary)).transpose()?;
        Ok(Vectors(encoder.code(self.title(), &self.code)?, summary))
    }
}

impl Vectors {
    fn searched(&self) -> Vector {
        self.1
            .as_ref()
            .map_or(self.0.clone(), |summary| Vector::of(&(self.0.values() + summary.values() * SUMMARY_SHARE)))
    }
}

impl IndexedEntry {
    pub fn with_terms(self, lexicon: &mut Lexicon) -> (Self, Terms) {
        let terms = lexicon.snippet(self.entry.title(), &format!("{}\n{}", self.entry.code, self.entry.summary));
        (self, terms)
    }

    /// Its doc comment and its code as a pair, with the comment kept out of the snippet.
    pub fn example(&self, lexicon: &mut Lexicon) -> Option<Example> {
        let (Vectors(vector, summary), entry) = (self.vectors.clone()?, &self.entry);
        let query = Query { vector: Some(summary?), terms: lexicon.query(&entry.summary) };
        Some(Example { query, terms: lexicon.snippet(entry.title(), &entry.code), vector })
    }
}

/// A definition that a query found.
#[derive(Debug, Clone)]
pub(crate) struct Match {
    pub path: Arc<Path>,
    pub entry: Arc<Entry>,
    pub score: f32,
}

pub(super) struct Catalogue {
    pool: Pool<(Arc<Path>, IndexedEntry)>,
    /// What each file's definitions were read from, and their numbers in the pool.
    files: FxHashMap<PathBuf, (Origin, Vec<usize>)>,
    /// The definitions that have no vectors yet.
    unencoded: BTreeSet<usize>,
    pub adapter: Arc<Adapter>,
}

impl Catalogue {
    pub fn new(adapter: Adapter) -> Self {
        Self { pool: Pool::default(), files: FxHashMap::default(), unencoded: BTreeSet::new(), adapter: adapter.into() }
    }

    pub fn len(&self) -> usize {
        self.pool.len()
    }

    pub fn origin(&self, path: &Path) -> Option<Origin> {
        self.files.get(path).map(|file| file.0)
    }

    /// Every file in the order of the paths, with its origin and its entries.
    pub fn files(&self) -> Vec<(PathBuf, Origin, Vec<IndexedEntry>)> {
        let indexed_entries =
            |numbers: &[usize]| numbers.iter().filter_map(|&at| Some(self.pool.get(at)?.item.1.clone())).collect();
        let mut files: Vec<_> =
            self.files.iter().map(|(path, file)| (path.clone(), file.0, indexed_entries(&file.1))).collect();
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files
    }

    pub fn paths(&self, wanted: impl Fn(&Path, Origin) -> bool) -> Vec<PathBuf> {
        self.files.iter().filter(|(path, file)| wanted(path, file.0)).map(|(path, _)| path.clone()).collect()
    }

    pub fn remove(&mut self, path: &Path) -> Vec<IndexedEntry> {
        let numbers = self.files.remove(path).map(|file| file.1).unwrap_or_default();
        for number in &numbers {
            self.unencoded.remove(number);
        }
        numbers.into_iter().filter_map(|number| Some(self.pool.remove(number)?.1)).collect()
    }

    /// Replaces a file's definitions. Those that have not changed keep their vectors.
    pub fn put(&mut self, path: &Path, origin: Origin, indexed_entries: Vec<(IndexedEntry, Terms)>) {
        let (old, shared) = (self.remove(path), Arc::<Path>::from(path));
        let old: FxHashMap<_, _> =
            old.iter().map(|indexed| ((&indexed.entry.code, &indexed.entry.summary), &indexed.vectors)).collect();
        let insert = |(mut indexed, terms): (IndexedEntry, Terms)| {
            indexed.vectors = indexed
                .vectors
                .or_else(|| old.get(&(&indexed.entry.code, &indexed.entry.summary)).and_then(|&old| old.clone()));
            let searched = indexed.vectors.as_ref().map(Vectors::searched);
            let (lacks, number) = (searched.is_none(), self.pool.insert(terms, searched, (shared.clone(), indexed)));
            self.unencoded.extend(lacks.then_some(number));
            number
        };
        let numbers = indexed_entries.into_iter().map(insert).collect();
        self.files.insert(path.to_owned(), (origin, numbers));
    }

    pub fn unencoded(&self) -> impl ExactSizeIterator<Item = (usize, Arc<Entry>)> {
        self.unencoded.iter().map(|&at| (at, self.pool.get(at).expect("it is in the pool").item.1.entry.clone()))
    }

    /// Gives a definition its vectors, unless it has been replaced since.
    pub fn encoded(&mut self, number: usize, entry: &Arc<Entry>, vectors: Vectors) {
        if let Some(snippet) = self.pool.get_mut(number).filter(|snippet| Arc::ptr_eq(&snippet.item.1.entry, entry)) {
            (snippet.vector, snippet.item.1.vectors) = (Some(vectors.searched()), Some(vectors));
            self.unencoded.remove(&number);
        }
    }

    pub fn has_vectors(&self) -> bool {
        (self.len() - self.unencoded.len()) as f32 >= self.len() as f32 * READY_SHARE
    }

    /// How many definitions have a doc comment to learn from.
    pub fn described(&self) -> usize {
        self.pool
            .iter()
            .filter(|(_, snippet)| snippet.item.1.vectors.as_ref().is_some_and(|both| both.1.is_some()))
            .count()
    }

    /// The first `most` definitions that are `wanted`.
    pub fn any(&self, most: usize, wanted: impl Fn(&Path, &Entry) -> bool) -> Vec<Arc<Entry>> {
        let indexed_entries =
            self.pool.iter().map(|(_, snippet)| &snippet.item).filter(|(path, indexed)| wanted(path, &indexed.entry));
        indexed_entries.take(most).map(|(_, indexed)| indexed.entry.clone()).collect()
    }

    /// The best matches first. Equal ones are in the order of their places.
    pub fn rank(&self, query: &Query, adapter: &Adapter, wanted: impl Fn(&Path, &Entry) -> bool) -> Vec<Match> {
        let found = |(number, score): (usize, f32)| {
            let (path, indexed) = &self.pool.get(number)?.item;
            Some(Match { path: path.clone(), entry: indexed.entry.clone(), score })
        };
        let ranked = self.pool.rank(query, adapter, |(path, indexed)| wanted(path, &indexed.entry));
        let mut matches: Vec<Match> = ranked.into_iter().filter_map(found).collect();
        matches.sort_by(|a, b| {
            b.score.total_cmp(&a.score).then_with(|| (&a.path, a.entry.line).cmp(&(&b.path, b.entry.line)))
        });
        matches
    }
}
