//! Keeps the list of a root's files up to date, with work that follows what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ignore::IncrementalIgnore;

use super::walk::{self, Listing, Stamp};
use super::watch::{Changes, Watch};
use crate::base::limits;

/// A folder that changed this shortly before a walk may have changed again before it was watched.
const RECENT: Duration = Duration::from_secs(2);

pub(super) struct Tracker {
    root: PathBuf,
    /// Folders that are left out.
    excluded: Vec<PathBuf>,
    files: BTreeMap<PathBuf, Stamp>,
    folders: BTreeSet<PathBuf>,
    rules: IncrementalIgnore,
    changes: Arc<Changes>,
    watch: Watch,
}

impl Tracker {
    /// Nothing is listed until the first [`Self::refresh`]. `on_change` is called, on another thread, when one is due.
    pub fn new(root: &Path, excluded: Vec<PathBuf>, on_change: impl Fn() + Send + Sync + 'static) -> Self {
        let changes = Arc::new(Changes::new(root, on_change));
        Self {
            root: root.to_owned(),
            excluded,
            files: BTreeMap::new(),
            folders: BTreeSet::new(),
            rules: walk::ignore_rules(root, true),
            watch: Watch::new(&changes),
            changes,
        }
    }

    pub fn files(&self) -> &BTreeMap<PathBuf, Stamp> {
        &self.files
    }

    /// Lists files of the same kind as `file` too. True if they were not listed before, so that a refresh is due.
    pub fn track_files_like(&mut self, file: &Path) -> bool {
        let is_new = !self.changes.is_wanted(file);
        if is_new {
            self.changes.kinds.lock().insert(super::kind(file));
            self.invalidate(&self.root);
        }
        is_new
    }

    /// Has the next refresh look at `path`, whether or not a change was seen there.
    pub fn invalidate(&self, path: &Path) {
        self.changes.paths.lock().insert(path.to_owned());
    }

    /// Looks at all that may have changed, and gives the files that are new, changed or gone.
    pub fn refresh(&mut self) -> BTreeSet<PathBuf> {
        let paths = std::mem::take(&mut *self.changes.paths.lock());
        let (mut changed, mut covered) = (BTreeSet::new(), None::<&PathBuf>);
        for path in &paths {
            if covered.is_none_or(|folder| !path.starts_with(folder)) {
                covered = Some(path);
                let listing = self.list(path);
                self.follow_folders(path, listing.folders);
                self.replace_files(path, listing.files, &mut changed);
            }
        }
        // Two writes can be too close together for a stamp to tell apart.
        changed.extend(paths.into_iter().filter(|path| self.files.contains_key(path)));
        changed
    }

    /// What there is to list at and below `path`.
    fn list(&mut self, path: &Path) -> Listing {
        let Ok((found, inside)) = path.symlink_metadata().map(|found| (found, path.strip_prefix(&self.root))) else {
            return Listing::default();
        };
        if found.is_dir() {
            // A changed ignore file is noted as its folder.
            self.rules = walk::ignore_rules(&self.root, true);
        }
        let is_in_listed_folder = path.parent().is_some_and(|parent| self.folders.contains(parent));
        let is_allowed =
            is_in_listed_folder && inside.is_ok_and(|inside| !self.rules.matched(inside, found.is_dir()).is_ignore());
        if path == self.root || (is_allowed && found.is_dir() && !walk::is_excluded(path, &self.excluded)) {
            return walk::list(&self.root, path, &self.excluded, |file| self.changes.is_wanted(file));
        }
        let stamp = Stamp::if_readable(path, &found).filter(|_| is_allowed && self.changes.is_wanted(path));
        Listing { files: Vec::from_iter(stamp.map(|stamp| (path.to_owned(), stamp))), folders: Vec::new() }
    }

    fn follow_folders(&mut self, top: &Path, folders: Vec<PathBuf>) {
        let old: BTreeSet<PathBuf> =
            self.folders.range(top.to_owned()..).take_while(|old| old.starts_with(top)).cloned().collect();
        for gone in old.iter().filter(|old| folders.binary_search(old).is_err()) {
            self.folders.remove(gone);
            self.watch.remove(gone);
        }
        // Each is watched again, since a folder that a branch switch removed and made anew looks the same here.
        for folder in folders {
            let is_new = self.folders.insert(folder.clone());
            self.watch.add(&folder, !is_new || self.folders.len() <= limits::WATCHED_FOLDERS);
            let is_recent = |time: SystemTime| time.elapsed().is_ok_and(|age| age < RECENT);
            if is_new && folder.metadata().and_then(|found| found.modified()).is_ok_and(is_recent) {
                self.changes.note(&folder);
            }
        }
    }

    fn replace_files(&mut self, top: &Path, files: Vec<(PathBuf, Stamp)>, changed: &mut BTreeSet<PathBuf>) {
        let old = self.files.range(top.to_owned()..).map(|(path, _)| path).take_while(|old| old.starts_with(top));
        let gone: Vec<PathBuf> =
            old.filter(|old| files.binary_search_by(|file| file.0.cmp(old)).is_err()).cloned().collect();
        for path in gone {
            self.files.remove(&path);
            changed.insert(path);
        }
        for (path, stamp) in files {
            let old = self.files.insert(path.clone(), stamp);
            changed.extend((old != Some(stamp)).then_some(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn looking_only_at_what_changed_gives_what_a_whole_walk_would() {
        let scratch = tempfile::tempdir().unwrap();
        let root = &scratch.path().canonicalize().unwrap();
        let (mut random, mut tracker) = (fastrand::Rng::with_seed(9), Tracker::new(root, Vec::new(), || ()));
        for step in 0..400 {
            let mut pick = |names: &[&str]| names[random.usize(..names.len())].to_owned();
            let top = root.join(pick(&["a", "a.b", "b", ".hidden", "node_modules"]));
            let folder = top.join(pick(&["", "a", "b"]));
            let (file, rule) = (folder.join(pick(&["x.py", "y.py", "z.log"])), pick(&["", "x.py", "a/", "!x.py"]));
            let changed = match random.usize(..7) {
                0 => fs::remove_dir_all(&folder).map(|()| folder),
                1 => fs::remove_file(&file).map(|()| file),
                2 => fs::write(folder.join(".gitignore"), rule).map(|()| folder),
                _ if folder.exists() => fs::write(&file, " ".repeat(step)).map(|()| file),
                _ => fs::create_dir_all(&folder).map(|()| top),
            };
            if let Ok(path) = changed {
                tracker.invalidate(&path.components().collect::<PathBuf>());
            }
            tracker.refresh();
            let whole = walk::list(root, root, &[], |path| path.extension().is_some_and(|ending| ending == "py"));
            assert_eq!(Vec::from_iter(tracker.files.clone()), whole.files, "step {step}");
        }
    }
}
