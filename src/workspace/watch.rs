//! Notices which paths of a root may have changed on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use notify::event::{CreateKind, EventKind, ModifyKind, RemoveKind};
use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::walk::{IGNORE_FILES, Stamp, outer_ignore_files};
use crate::base::threads;
use crate::document::Language;

/// How often the few files that no watch covers are looked at.
const POLL: Duration = Duration::from_secs(1);

/// What the watching threads share with the tracker.
pub(super) struct Changes {
    root: PathBuf,
    /// Files and folders to look at again. A folder stands for all that is below it.
    pub paths: Mutex<BTreeSet<PathBuf>>,
    /// The kinds of file that are listed although they have no grammar.
    pub kinds: Mutex<BTreeSet<String>>,
    on_change: Box<dyn Fn() + Send + Sync>,
}

impl Changes {
    pub fn new(root: &Path, on_change: impl Fn() + Send + Sync + 'static) -> Self {
        let paths = Mutex::new(BTreeSet::from([root.to_owned()]));
        Self { root: root.to_owned(), paths, kinds: Mutex::default(), on_change: Box::new(on_change) }
    }

    pub fn is_wanted(&self, file: &Path) -> bool {
        Language::of_file(file).is_some() || self.kinds.lock().contains(&super::kind(file))
    }

    pub fn note(&self, path: &Path) {
        self.paths.lock().insert(path.to_owned());
        (self.on_change)();
    }

    fn on_event(&self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else { return self.note(&self.root) };
        let is_file = matches!(
            event.kind,
            EventKind::Create(CreateKind::File)
                | EventKind::Remove(RemoveKind::File)
                | EventKind::Modify(ModifyKind::Data(_))
        );
        for path in &event.paths {
            let changes_rules = IGNORE_FILES.iter().chain(&[".git"]).any(|name| path.ends_with(name));
            match path.parent() {
                Some(folder) if changes_rules => self.note(folder),
                // Logs and build products can be written all day.
                _ if is_file && !self.is_wanted(path) => {}
                _ => self.note(path),
            }
        }
    }
}

/// Which folder the root is, and the state of the ignore files outside it.
fn surroundings(root: &Path, ignore_files: &[PathBuf]) -> (Option<Option<SystemTime>>, Vec<Option<Stamp>>) {
    let stamps = ignore_files.iter().map(|file| file.metadata().ok().map(|found| Stamp::of(&found)));
    (root.metadata().ok().map(|folder| folder.created().ok()), stamps.collect())
}

/// Looks at the root's [`surroundings`] for as long as anyone wants the changes.
fn poll(changes: Weak<Changes>, root: PathBuf) {
    let ignore_files = outer_ignore_files(&root);
    let mut known = surroundings(&root, &ignore_files);
    threads::spawn("watch", threads::Priority::Background, move || {
        loop {
            std::thread::sleep(POLL);
            let (Some(changes), now) = (changes.upgrade(), surroundings(&root, &ignore_files)) else { return };
            if now != known {
                known = now;
                threads::catch_panic("watching the disk", || changes.note(&root));
            }
        }
    });
}

/// Watches folders one by one, so that ignored trees cost nothing.
pub(super) struct Watch {
    watcher: Option<RecommendedWatcher>,
    has_warned: bool,
}

impl Watch {
    pub fn new(changes: &Arc<Changes>) -> Self {
        poll(Arc::downgrade(changes), changes.root.clone());
        let (changes, config) = (changes.clone(), notify::Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = RecommendedWatcher::new(
            move |event| {
                threads::catch_panic("watching the disk", || changes.on_event(event));
            },
            config,
        );
        let watcher = watcher.inspect_err(|error| tracing::warn!("changes on disk will be missed: {error}")).ok();
        Self { watcher, has_warned: false }
    }

    /// Watches `folder`, if there `is_room` for one more watch.
    pub fn add(&mut self, folder: &Path, is_room: bool) {
        let Some(watcher) = &mut self.watcher else { return };
        let is_watched = is_room && watcher.watch(folder, RecursiveMode::NonRecursive).is_ok();
        if !is_watched && folder.is_dir() && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "changes on disk will be missed in folders that cannot be watched, such as {}",
                folder.display()
            );
        }
    }

    pub fn remove(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher {
            // A deleted folder has already lost its watch.
            watcher.unwatch(folder).ok();
        }
    }
}
