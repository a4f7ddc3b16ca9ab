//! One cursor in one version of a document, with all that work on it needs.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::memory::{Dialect, Indexer, Shelf};
use crate::model::Fitted;
use crate::page::{Page, Site};
use crate::settings::Settings;

/// How many of a page's names choose its related files.
const CHOOSING_NAMES: usize = 400;

/// What stays the same about a document while it is open.
pub(crate) struct Home {
    /// Never reused, unlike a path.
    pub number: u64,
    pub path: Option<PathBuf>,
    /// The index of its root, if it has a root and the memory is on.
    pub indexer: Option<Arc<Indexer>>,
    /// The last shelf, with the generation of the index and the key of the page that it was made for.
    shelf: Mutex<Option<(u64, u64, Arc<Shelf>)>>,
}

impl Home {
    pub fn new(number: u64, path: Option<PathBuf>, indexer: Option<Arc<Indexer>>) -> Self {
        Self { number, path, indexer, shelf: Mutex::default() }
    }

    pub fn generation(&self) -> u64 {
        self.indexer.as_ref().map_or(0, |indexer| indexer.generation())
    }

    /// The other files. Unless `exact`, related files that were chosen for another page will do.
    pub fn shelf(&self, page: &Page, exact: bool) -> Arc<Shelf> {
        let Some(indexer) = &self.indexer else { return Arc::default() };
        let (generation, last) = (indexer.generation(), self.shelf.lock().clone());
        let earlier = match last {
            Some((made, key, shelf)) if made == generation && (key == page.key || !exact) => return shelf,
            last => last.map(|last| last.2).unwrap_or_default(),
        };
        let (path, names) = (self.path.as_deref(), page.body().names.all().take(CHOOSING_NAMES));
        let shelf =
            Arc::new(indexer.shelf(path, &Dialect::suiting(path, page.language())).with_related(path, names, &earlier));
        *self.shelf.lock() = Some((generation, page.key, shelf.clone()));
        shelf
    }

    /// Waits a moment for files that have just been opened or edited, which are indexed within milliseconds.
    pub fn catch_up(&self, patience: std::time::Duration) {
        self.indexer.iter().for_each(|indexer| indexer.wait_for_first(self.path.as_deref(), patience));
    }

    /// Lets go of the index, which may be large and out of date, while the document is not in use.
    pub fn rest(&self) {
        self.shelf.lock().take();
    }
}

/// An immutable snapshot, shared between the caller and the worker.
#[derive(Clone)]
pub(crate) struct View {
    pub home: Arc<Home>,
    pub site: Site,
    pub settings: Arc<Settings>,
    /// The weights with which the memory answers alone.
    pub fitted: Arc<Fitted>,
    /// The generation of the index when the view was taken.
    pub generation: u64,
}

impl View {
    pub fn is_at(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.site.document, &other.site.document)
            && (self.site.offset, self.generation) == (other.site.offset, other.generation)
            && Arc::ptr_eq(&self.settings, &other.settings)
    }

    pub fn adapts(&self) -> bool {
        self.settings.adapt.steps > 0 && self.site.page.learnable
    }
}
