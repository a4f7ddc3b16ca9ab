//! The workspace's root folders, and the index of each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::worker::Desk;
use crate::Settings;
use crate::error::Result;
use crate::memory::Indexer;
use crate::search::Finder;
use crate::workspace::resolve;

pub(super) struct Roots {
    folders: Vec<PathBuf>,
    /// By the root's real path. A root is indexed only once a document in it has been opened.
    indexers: FxHashMap<PathBuf, Arc<Indexer>>,
    /// Likewise, but only once the root has been searched.
    finders: FxHashMap<PathBuf, Arc<Finder>>,
    desk: Arc<Desk>,
}

impl Roots {
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { folders: Vec::new(), indexers: FxHashMap::default(), finders: FxHashMap::default(), desk }
    }

    /// True if they have changed.
    pub fn set(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> bool {
        let old = std::mem::replace(&mut self.folders, folders.into_iter().collect());
        let stands = |root: &PathBuf| {
            self.folders.iter().any(|folder| resolve(folder) == *root)
                && nested(&old, root) == nested(&self.folders, root)
        };
        self.indexers.retain(|root, _| stands(root));
        self.finders.retain(|root, _| stands(root));
        old != self.folders
    }

    /// Stops every index. One starts afresh when it is next asked for.
    pub fn forget(&mut self) {
        self.indexers.clear();
        self.forget_search();
    }

    pub fn forget_search(&mut self) {
        self.finders.clear();
    }

    /// The real path of each root.
    pub fn all(&self) -> std::collections::BTreeSet<PathBuf> {
        self.folders.iter().map(|folder| resolve(folder)).collect()
    }

    pub fn finder(&mut self, root: &Path, settings: Arc<Settings>) -> Result<Arc<Finder>> {
        if !self.finders.contains_key(root) {
            let desk = self.desk.clone();
            let finder = Finder::start(root, nested(&self.folders, root), settings, move || desk.is_in_demand())?;
            self.finders.insert(root.to_owned(), finder.into());
        }
        Ok(self.finders[root].clone())
    }

    /// Whether search has work left in any root.
    pub fn is_search_behind(&self) -> bool {
        self.finders.values().any(|finder| finder.condition().1)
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
        let desk = self.desk.clone();
        let start = || Arc::new(Indexer::start(root, nested(&self.folders, root), focus, move || desk.reconsider()));
        self.indexers.entry(root.to_owned()).or_insert_with(start).clone()
    }

    pub fn indexers(&self) -> impl Iterator<Item = &Arc<Indexer>> {
        self.indexers.values()
    }
}

/// The other roots inside `root`, which keep their files to themselves.
fn nested(folders: &[PathBuf], root: &Path) -> Vec<PathBuf> {
    folders.iter().map(|folder| resolve(folder)).filter(|folder| folder != root && folder.starts_with(root)).collect()
}
