//! A root folder's one walk and one watcher, which the memory and search both follow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Stamp;
use super::tracker::Tracker;

struct Follower {
    on_change: Box<dyn Fn() + Send + Sync>,
    /// The changes that it has yet to ask for. A file that is gone has no stamp.
    unseen: Mutex<BTreeMap<PathBuf, Option<Stamp>>>,
}

#[derive(Default)]
struct Followers(Mutex<Vec<Weak<Follower>>>);

impl Followers {
    fn alive(&self) -> Vec<Arc<Follower>> {
        let mut all = self.0.lock();
        all.retain(|follower| follower.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).collect()
    }
}

pub(crate) struct Root {
    pub path: PathBuf,
    tracker: Mutex<Tracker>,
    followers: Arc<Followers>,
}

/// One follower's list of the files, which changes only when it asks.
pub(crate) struct FileList {
    root: Arc<Root>,
    follower: Arc<Follower>,
    is_wanted: fn(&Path) -> bool,
    files: BTreeMap<PathBuf, Stamp>,
    bytes: u64,
}

impl Root {
    /// The folder at `path`, without the `excluded` folders in it. Nothing is walked until a follower asks.
    pub fn new(path: &Path, excluded: Vec<PathBuf>) -> Arc<Self> {
        let followers = Arc::new(Followers::default());
        let told = followers.clone();
        let tracker =
            Tracker::new(path, excluded, move || told.alive().iter().for_each(|follower| (follower.on_change)()));
        Arc::new(Self { path: path.to_owned(), tracker: Mutex::new(tracker), followers })
    }

    /// An empty list, which [`FileList::refresh`] fills. `on_change` is called, on another thread, when that is due again.
    pub fn follow(
        self: &Arc<Self>,
        is_wanted: fn(&Path) -> bool,
        on_change: impl Fn() + Send + Sync + 'static,
    ) -> FileList {
        let tracker = self.tracker.lock();
        let unseen = tracker.files().iter().map(|(path, stamp)| (path.clone(), Some(*stamp))).collect();
        let follower = Arc::new(Follower { on_change: Box::new(on_change), unseen: Mutex::new(unseen) });
        self.followers.0.lock().push(Arc::downgrade(&follower));
        FileList { root: self.clone(), follower, is_wanted, files: BTreeMap::new(), bytes: 0 }
    }

    /// Looks at what may have changed on disk, once for all followers.
    fn look(&self) {
        let mut tracker = self.tracker.lock();
        let changed = tracker.refresh();
        for follower in self.followers.alive() {
            follower
                .unseen
                .lock()
                .extend(changed.iter().map(|path| (path.clone(), tracker.files().get(path).copied())));
        }
    }
}

impl FileList {
    pub fn files(&self) -> &BTreeMap<PathBuf, Stamp> {
        &self.files
    }

    /// The size of all the files.
    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// Lists files of the same kind as `file` too. True if they were not listed before, so that a refresh is due.
    pub fn track_files_like(&self, file: &Path) -> bool {
        self.root.tracker.lock().track_files_like(file)
    }

    /// Has the next refresh look at `path`, without waiting for the watcher.
    #[cfg(test)]
    pub fn invalidate(&self, path: &Path) {
        self.root.tracker.lock().invalidate(path);
    }

    /// Brings the list up to date, and gives the files that are new, changed or gone.
    pub fn refresh(&mut self) -> BTreeSet<PathBuf> {
        self.root.look();
        let mut unseen = std::mem::take(&mut *self.follower.unseen.lock());
        unseen.retain(|path, _| (self.is_wanted)(path));
        for (path, stamp) in &unseen {
            let old = match stamp {
                Some(stamp) => self.files.insert(path.clone(), *stamp),
                None => self.files.remove(path),
            };
            self.bytes = self.bytes + stamp.map_or(0, |new| new.bytes) - old.map_or(0, |old| old.bytes);
        }
        unseen.into_keys().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_one_follower_finds_reaches_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let [code, query] = ["a.py", "b.sql"].map(|name| folder.path().join(name));
        [&code, &query].iter().for_each(|path| std::fs::write(path, "text").unwrap());
        let root = Root::new(folder.path(), Vec::new());
        let mut all = root.follow(|_| true, || ());
        assert_eq!(all.refresh().len(), 2);
        let mut late = root.follow(|path| path.ends_with("a.py"), || ());
        assert_eq!((late.refresh(), late.bytes()), ([code.clone()].into(), 4));

        std::fs::remove_file(&code).unwrap();
        all.invalidate(&code);
        assert!(all.refresh().contains(&code) && late.files().contains_key(&code));
        assert_eq!((late.refresh(), late.bytes()), ([code].into(), 0));
    }
}
