//! One cursor in one version of a document, with all that work on it needs.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::Settings;
use crate::memory::{CursorContext, Dialect, FileContext, Indexer, ProjectView};
use crate::model::FittedWeights;

/// How many of a file context's names choose its related files.
const CHOOSING_NAMES: usize = 400;

/// What stays the same about a document while it is open.
pub(crate) struct DocumentHandle {
    /// Never reused, unlike a path.
    pub number: u64,
    pub path: Option<PathBuf>,
    /// The index of its root, if it has a root and the memory is on.
    pub indexer: Option<Arc<Indexer>>,
    /// The other files as they were last chosen, with the generation of the index and the key of the file context that they were chosen for.
    project: Mutex<Option<(u64, u64, Arc<ProjectView>)>>,
}

impl DocumentHandle {
    pub fn new(number: u64, path: Option<PathBuf>, indexer: Option<Arc<Indexer>>) -> Self {
        Self { number, path, indexer, project: Mutex::default() }
    }

    pub fn generation(&self) -> u64 {
        self.indexer.as_ref().map_or(0, |indexer| indexer.generation())
    }

    /// The other files. Unless `exact`, related files that were chosen for another file context will do.
    pub fn project_view(&self, context: &FileContext, exact: bool) -> Arc<ProjectView> {
        let Some(indexer) = &self.indexer else { return Arc::default() };
        let (generation, last) = (indexer.generation(), self.project.lock().clone());
        let earlier = match last {
            Some((made, key, project)) if made == generation && (key == context.key || !exact) => {
                return project;
            }
            last => last.map(|last| last.2).unwrap_or_default(),
        };
        let (path, names) = (self.path.as_deref(), context.body().names.all().take(CHOOSING_NAMES));
        let project = Arc::new(
            indexer.view(path, &Dialect::suiting(path, context.language())).with_related(path, names, &earlier),
        );
        *self.project.lock() = Some((generation, context.key, project.clone()));
        project
    }

    /// Waits a moment for files that have just been opened or edited, which are indexed within milliseconds.
    pub fn catch_up(&self, patience: std::time::Duration) {
        if let Some(indexer) = &self.indexer {
            indexer.wait_for_first(self.path.as_deref(), patience);
        }
    }

    /// Lets go of the index, which may be large and out of date, while the document is not in use.
    pub fn release(&self) {
        self.project.lock().take();
    }
}

/// An immutable snapshot, shared between the caller and the worker.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub handle: Arc<DocumentHandle>,
    pub cursor: CursorContext,
    pub settings: Arc<Settings>,
    /// The weights with which the memory answers alone.
    pub fitted: Arc<FittedWeights>,
    /// The generation of the index when the snapshot was taken.
    pub generation: u64,
}

impl Snapshot {
    pub fn is_at(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cursor.document, &other.cursor.document)
            && (self.cursor.offset, self.generation) == (other.cursor.offset, other.generation)
            && Arc::ptr_eq(&self.settings, &other.settings)
    }

    pub fn adapts(&self) -> bool {
        self.settings.adapt.steps > 0 && self.cursor.context.learnable
    }
}
