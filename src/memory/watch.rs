//! Notices changes on disk that could matter to an index.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::event::{EventKind, ModifyKind};
use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::workspace::Listing;

/// Watches the folders that were listed, one by one, so that ignored trees cost nothing.
pub(crate) struct Watch {
    watcher: Option<RecommendedWatcher>,
    folders: BTreeSet<PathBuf>,
    files: Arc<Mutex<FxHashSet<PathBuf>>>,
}

impl Watch {
    pub fn new(changed: impl Fn() + Send + 'static) -> Self {
        let files: Arc<Mutex<FxHashSet<PathBuf>>> = Arc::default();
        let listed = files.clone();
        let on_event = move |event: notify::Result<Event>| {
            // Writes to files that are not indexed, such as logs, can go on all day.
            let is_rules = |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b"ignore");
            let is_noise = |event: Event| {
                matches!(event.kind, EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)))
                    && !event.paths.iter().any(|path| is_rules(path) || listed.lock().contains(path))
            };
            if !event.is_ok_and(is_noise) {
                changed();
            }
        };
        let watcher =
            RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = watcher.inspect_err(|error| tracing::warn!("changes on disk will be missed: {error}")).ok();
        Self { watcher, folders: BTreeSet::new(), files }
    }

    pub fn follow(&mut self, listing: &Listing) {
        let Some(watcher) = &mut self.watcher else { return };
        *self.files.lock() = listing.files.iter().map(|(path, _)| path.clone()).collect();
        let folders: BTreeSet<PathBuf> = listing.folders.iter().take(crate::limits::WATCHED_FOLDERS).cloned().collect();
        // A deleted folder has already lost its watch.
        self.folders.difference(&folders).for_each(|gone| drop(watcher.unwatch(gone)));
        // Each is watched again, since a folder that a branch switch removed and made anew looks the same here.
        let missed = listing.folders.len() - folders.len()
            + folders.iter().filter(|folder| watcher.watch(folder, RecursiveMode::NonRecursive).is_err()).count();
        if missed > 0 && self.folders.is_empty() {
            tracing::warn!("changes on disk will be missed in {missed} folders that could not be watched");
        }
        self.folders = folders;
    }
}
