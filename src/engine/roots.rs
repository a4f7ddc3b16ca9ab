//! The workspace's root folders, and the index of each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::scheduler::Scheduler;
use crate::base::{Result, Settings};
use crate::memory::Indexer;
use crate::search::SearchIndex;
use crate::workspace::edit_log::EditLog;
use crate::workspace::{Root, resolve};

/// What is kept of a root that is in use. Each index starts when it is first asked for.
struct Active {
    files: Arc<Root>,
    edit_log: Arc<Mutex<EditLog>>,
    memory: Option<Arc<Indexer>>,
    search: Option<Arc<SearchIndex>>,
}

pub(super) struct Roots {
    folders: Vec<PathBuf>,
    /// By the root's real path.
    active: FxHashMap<PathBuf, Active>,
    scheduler: Arc<Scheduler>,
}

impl Roots {
    pub fn new(scheduler: Arc<Scheduler>) -> Self {
        Self { folders: Vec::new(), active: FxHashMap::default(), scheduler }
    }

    /// True if they have changed.
    pub fn set(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> bool {
        let old = std::mem::replace(&mut self.folders, folders.into_iter().collect());
        self.active.retain(|root, _| {
            self.folders.iter().any(|folder| resolve(folder) == *root)
                && nested(&old, root) == nested(&self.folders, root)
        });
        old != self.folders
    }

    /// Stops every index. One starts afresh when it is next asked for.
    pub fn forget(&mut self) {
        self.active.clear();
    }

    pub fn forget_search(&mut self) {
        for active in self.active.values_mut() {
            active.search = None;
        }
    }

    fn activate(&mut self, root: &Path) -> &mut Active {
        let start = || Active {
            files: Root::new(root, nested(&self.folders, root)),
            edit_log: Arc::default(),
            memory: None,
            search: None,
        };
        self.active.entry(root.to_owned()).or_insert_with(start)
    }

    pub fn edit_log(&mut self, root: &Path) -> Arc<Mutex<EditLog>> {
        self.activate(root).edit_log.clone()
    }

    /// The real path of each root.
    pub fn all(&self) -> std::collections::BTreeSet<PathBuf> {
        self.folders.iter().map(|folder| resolve(folder)).collect()
    }

    pub fn search_index(&mut self, root: &Path, settings: Arc<Settings>) -> Result<Arc<SearchIndex>> {
        let scheduler = self.scheduler.clone();
        let active = self.activate(root);
        if let Some(search_index) = &active.search {
            return Ok(search_index.clone());
        }
        let search_index = SearchIndex::start(active.files.clone(), settings, move || scheduler.is_cpu_reserved())?;
        Ok(active.search.insert(search_index.into()).clone())
    }

    /// Whether search has work left in any root.
    pub fn is_search_behind(&self) -> bool {
        self.active.values().flat_map(|active| &active.search).any(|search_index| search_index.condition().1)
    }

    /// The innermost root that holds `path`, as it is written or once links are followed.
    pub fn holding(&self, path: &Path) -> Option<PathBuf> {
        let real = resolve(path);
        let holding =
            self.folders.iter().filter(|folder| path.starts_with(folder) || real.starts_with(resolve(folder)));
        holding.map(|folder| resolve(folder)).max_by_key(|folder| folder.components().count())
    }

    /// A `real` path within a root, under the name that the root was given by, which may go through links.
    pub fn as_given(&self, real: &Path) -> PathBuf {
        let inside = self.folders.iter().filter_map(|folder| Some((folder, real.strip_prefix(resolve(folder)).ok()?)));
        let innermost = inside.min_by_key(|(_, inside)| inside.components().count());
        innermost.map_or_else(|| real.to_owned(), |(folder, inside)| folder.join(inside))
    }

    pub fn indexer(&mut self, root: &Path, focus: Option<&Path>) -> Arc<Indexer> {
        let scheduler = self.scheduler.clone();
        let active = self.activate(root);
        let start = || Arc::new(Indexer::start(active.files.clone(), focus, move || scheduler.restart_background()));
        active.memory.get_or_insert_with(start).clone()
    }

    pub fn indexers(&self) -> impl Iterator<Item = &Arc<Indexer>> {
        self.active.values().flat_map(|active| &active.memory)
    }
}

/// The other roots inside `root`, which keep their files to themselves.
fn nested(folders: &[PathBuf], root: &Path) -> Vec<PathBuf> {
    folders.iter().map(|folder| resolve(folder)).filter(|folder| folder != root && folder.starts_with(root)).collect()
}
