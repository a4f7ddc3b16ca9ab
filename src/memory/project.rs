//! The index of one workspace root, and bringing it up to date with the disk and the open buffers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::{Index, Part};
use super::lines::Lines;
use super::project_view::Source;
use crate::base::read::read_source;
use crate::base::{limits, text};
use crate::document::Language;
use crate::workspace::secrets::{self, Census, Fingerprint};
use crate::workspace::{self, Access, FileList, Root, Stamp};

/// What a file's indexed text was read from.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Origin {
    Disk(Stamp),
    /// An open buffer, by the hash of its text.
    Buffer(u64),
}

/// What is known of an indexed file besides its lines.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Known {
    origin: Origin,
    /// Its private values, each once.
    values: Vec<Fingerprint>,
    /// Those of them that are in its lines, because enough files have them.
    shared: Vec<u64>,
}

/// A large index that is seldom rebuilt, and a small one of the files that differ from it.
pub(crate) struct Project {
    pub(super) root: PathBuf,
    pub(super) disk: FileList,
    buffers: BTreeMap<PathBuf, (Arc<str>, u64)>,
    pub(super) known: FxHashMap<PathBuf, Known>,
    census: Census,
    /// The files and buffers that have changed since they were indexed.
    touched: BTreeSet<PathBuf>,
    /// Whether the indexed files may be others than the listed ones in more than that.
    is_partial: bool,
    pub(super) base: Source,
    pub(super) changed: BTreeMap<PathBuf, Lines>,
    overlay: Source,
    is_overlay_stale: bool,
    /// Whether the large index has text that may no longer be kept anywhere.
    pub(super) has_withdrawn_text: bool,
}

impl Project {
    /// `on_change` is called, on another thread, when a [`Self::scan`] is due.
    pub fn new(root: &Arc<Root>, on_change: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            root: root.path.clone(),
            disk: root.follow(|_| true, on_change),
            buffers: BTreeMap::new(),
            known: FxHashMap::default(),
            census: Census::default(),
            touched: BTreeSet::new(),
            is_partial: true,
            base: Source::default(),
            changed: BTreeMap::new(),
            overlay: Source::default(),
            is_overlay_stale: false,
            has_withdrawn_text: false,
        }
    }

    /// Starts again from an index that was built earlier from the `known` files.
    pub(super) fn take_up(&mut self, mut base: Source, known: FxHashMap<PathBuf, Known>) {
        base.hidden = base.index.files.iter().map(|file| !known.contains_key(&file.path)).collect();
        self.census = Census::default();
        known.values().for_each(|file| self.census.add(&file.values));
        (self.base, self.known, self.changed, self.overlay) = (base, known, BTreeMap::new(), Source::default());
        self.is_partial = true;
    }

    pub fn sources(&self) -> [Source; 2] {
        [self.base.clone(), self.overlay.clone()]
    }

    fn is_shared(&self, path: &Path) -> bool {
        workspace::access(Some(&self.root), path) == Access::Full
    }

    /// Lets an open buffer override its file, or with `None` returns to the file. True if a new [`Self::scan`] is due.
    pub fn set_buffer(&mut self, path: PathBuf, text: Option<Arc<str>>) -> bool {
        self.touched.insert(path.clone());
        let Some(text) = text.filter(|text| text.len() <= limits::INDEXED_FILE_BYTES && self.is_shared(&path)) else {
            self.buffers.remove(&path);
            return false;
        };
        let (is_new_kind, hash) = (self.disk.track_files_like(&path), xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
        self.buffers.insert(path, (text, hash));
        is_new_kind
    }

    /// Looks at what has changed on disk, and gives the files that are gone or now ignored.
    pub fn scan(&mut self) -> BTreeSet<PathBuf> {
        let mut changed = self.disk.refresh();
        let gone: BTreeSet<PathBuf> =
            changed.iter().filter(|path| !self.disk.files().contains_key(*path)).cloned().collect();
        self.has_withdrawn_text |= gone.iter().any(|path| self.base.index.file_named(path).is_some());
        // The ignore files may have changed since a buffer was opened.
        let is_barred = |path: &&PathBuf| !self.disk.files().contains_key(*path) && !self.is_shared(path);
        for path in self.buffers.keys().filter(is_barred).cloned().collect::<Vec<_>>() {
            self.buffers.remove(&path);
            changed.insert(path);
        }
        self.touched.append(&mut changed);
        gone
    }

    fn origin(&self, path: &Path) -> Option<Origin> {
        let buffer = self.buffers.get(path).map(|(_, hash)| Origin::Buffer(*hash));
        buffer.or_else(|| self.disk.files().get(path).copied().map(Origin::Disk))
    }

    /// The open buffers, and as many listed files as fit in `room`, those nearest to `focus` first.
    fn wanted(&self, focus: Option<&Path>, mut room: usize) -> FxHashSet<&PathBuf> {
        let mut files: Vec<(&PathBuf, &Stamp)> = self.disk.files().iter().collect();
        if let Some(focus) = focus.filter(|_| self.disk.bytes() > room) {
            let open: Vec<&Path> =
                [focus].into_iter().chain(self.buffers.keys().take(32).map(PathBuf::as_path)).collect();
            let shared =
                |path: &Path| open.iter().map(|open| text::shared_prefix(path.components(), open.components())).max();
            files.sort_by_cached_key(|(path, _)| {
                (std::cmp::Reverse(shared(path)), path.extension() != focus.extension())
            });
        }
        let fitting = files.into_iter().map_while(|(path, stamp)| {
            room = room.checked_sub(stamp.bytes as usize)?;
            Some(path)
        });
        fitting.chain(self.buffers.keys()).collect()
    }

    /// The files to index again, each with where to read it from, or `None` to drop it.
    fn work(&mut self, focus: Option<&Path>, room: usize) -> Vec<(PathBuf, Option<Origin>)> {
        let (touched, is_over) = (std::mem::take(&mut self.touched), self.disk.bytes() > room);
        if !std::mem::replace(&mut self.is_partial, is_over) && !is_over {
            return touched.into_iter().map(|path| (path.clone(), self.origin(&path))).collect();
        }
        let wanted = self.wanted(focus, room);
        let dropped = self.known.keys().filter(|path| !wanted.contains(path)).map(|path| (path.clone(), None));
        let stale = wanted.iter().filter(|path| self.known.get(**path).map(|file| file.origin) != self.origin(path));
        dropped.chain(stale.map(|&path| (path.clone(), self.origin(path)))).collect()
    }

    /// The lines of a file's text that other files may learn from, and what else is to be known of it.
    fn digest(&self, path: &Path, source: &str, origin: Origin) -> (Lines, Known) {
        let source = if workspace::is_generated(path, source) { "" } else { text::without_bom(source) };
        let (mut known, mut withheld) = (Known { origin, values: Vec::new(), shared: Vec::new() }, Vec::new());
        for value in secrets::private_values(source, Language::detect("", path)) {
            let fingerprint = *known.values.push_mut(Fingerprint::of(source, &value));
            if value.is_secret || !self.census.is_shared(fingerprint.hash) {
                withheld.push(value.range);
            } else {
                known.shared.push(fingerprint.hash);
            }
        }
        known.values.sort_unstable();
        known.values.dedup();
        known.shared.sort_unstable();
        known.shared.dedup();
        (Lines::of(&secrets::replaced(source, withheld, |_| secrets::WITHHELD.into())), known)
    }

    /// Reads a file again, or drops it. True if its private values are not what they were.
    fn index(&mut self, path: &Path, origin: Option<Origin>) -> bool {
        let new = origin.map(|origin| match self.buffers.get(path) {
            Some((text, _)) => self.digest(path, text, origin),
            None => self.digest(path, &read_source(path).unwrap_or_default(), origin),
        });
        let old = self.known.remove(path).map(|old| old.values).unwrap_or_default();
        self.census.remove(&old);
        self.is_overlay_stale |= self.changed.remove(path).is_some();
        self.base.hide(path);
        let Some((lines, known)) = new else { return !old.is_empty() };
        self.census.add(&known.values);
        let is_same = |&file: &usize| self.base.index.span(file).as_bytes() == lines.bytes();
        match self.base.index.file_named(path).filter(is_same).filter(|_| self.disk.files().contains_key(path)) {
            Some(file) => self.base.hidden[file] = false,
            None => {
                self.changed.insert(path.to_owned(), lines);
                self.is_overlay_stale = true;
            }
        }
        let differs = known.values != old;
        self.known.insert(path.to_owned(), known);
        differs
    }

    /// Reads those files again that have a value which has just come to stand in enough files, or no longer does.
    fn follow_census(&mut self) {
        let shared = |file: &Known| -> Vec<u64> {
            file.values.iter().map(|value| value.hash).filter(|&hash| self.census.is_shared(hash)).collect()
        };
        let stale: Vec<(PathBuf, Known)> = self
            .known
            .iter()
            .filter(|(_, file)| shared(file) != file.shared)
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect();
        for (path, file) in stale {
            self.has_withdrawn_text |= file.shared.iter().any(|&hash| !self.census.is_shared(hash));
            self.index(&path, Some(file.origin));
        }
    }

    /// Indexes what has changed, within `room` bytes of files. True if the large index was rebuilt, which it is when much
    /// has changed, or if that is `forced`.
    pub fn update(&mut self, focus: Option<&Path>, room: usize, forced: bool) -> bool {
        let mut census_differs = false;
        for (path, origin) in self.work(focus, room) {
            census_differs |= self.index(&path, origin);
        }
        if census_differs {
            self.follow_census();
        }
        (std::mem::take(&mut self.is_overlay_stale) || forced) && self.rebuild(forced)
    }

    /// Builds the small index, and the large one too if it is due. True if it was.
    fn rebuild(&mut self, forced: bool) -> bool {
        // Unsaved text stays in the small index, because the large one is written to the cache.
        let is_saved = |path: &PathBuf| {
            let is_on_disk = |text: &str| read_source(path).is_ok_and(|saved| saved == text::without_bom(text));
            self.disk.files().contains_key(path) && self.buffers.get(path).is_none_or(|(text, _)| is_on_disk(text))
        };
        let is_much = |parts: &[Part]| {
            let bytes: usize = parts.iter().map(|part| part.1.bytes().len()).sum();
            forced || bytes > (self.base.index.lines.bytes().len() / 16).max(MERGE_BYTES)
        };
        let mut small: Vec<Part> =
            self.changed.iter().map(|(path, lines)| (path.clone(), lines, 0..lines.len())).collect();
        let mut large: Vec<Part> = Vec::new();
        if is_much(&small) {
            large.extend(small.extract_if(.., |(path, ..)| is_saved(path)));
        }
        let merge = is_much(&large);
        if merge {
            large.extend(self.base.visible().map(|file| self.base.index.part(file)));
        } else {
            small.append(&mut large);
        }
        let (large, small) = (merge.then(|| Index::build(large)), Index::build(small));
        if let Some(large) = large {
            self.base = Source::new(Arc::new(large));
        }
        self.overlay = Source::new(Arc::new(small));
        self.changed.retain(|path, _| self.overlay.index.file_named(path).is_some());
        merge
    }
}

/// The small index is merged into the large one only once it has this much text.
const MERGE_BYTES: usize = if cfg!(test) { 200 } else { 128 << 10 };

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(project: &Project) -> BTreeMap<PathBuf, String> {
        let mut contents = BTreeMap::new();
        for source in project.sources() {
            for file in source.visible() {
                let text = source.index.span(file);
                assert!(source.sample(text.as_bytes(), 1000).iter().any(|&at| source.index.file_of(at) == file));
                assert!(contents.insert(source.index.files[file].path.clone(), text.to_owned()).is_none());
            }
        }
        contents
    }

    #[test]
    fn the_incremental_index_equals_a_fresh_one() {
        let root = tempfile::tempdir().unwrap();
        let (mut random, mut project) =
            (fastrand::Rng::with_seed(7), Project::new(&crate::workspace::Root::new(root.path(), Vec::new()), || ()));
        let mut buffers = BTreeMap::new();
        for step in 0..300 {
            let path = root.path().join(format!("{}.py", random.usize(..6)));
            // Each text has a length of its own, as the clock may not tick between two writes.
            let text =
                format!("value = 'x7q{}z'\n", random.usize(..3)).repeat(random.usize(1..9)) + &"\n".repeat(step * 100);
            match random.usize(..4) {
                0 => std::fs::write(&path, text).unwrap(),
                1 => drop(std::fs::remove_file(&path)),
                open => {
                    let text: Option<Arc<str>> = (open == 2).then(|| text.into());
                    buffers.insert(path.clone(), text.clone());
                    project.set_buffer(path, text);
                }
            }
            let mut fresh = Project::new(&crate::workspace::Root::new(root.path(), Vec::new()), || ());
            for (path, text) in buffers.clone() {
                fresh.set_buffer(path, text);
            }
            for project in [&mut project, &mut fresh] {
                project.disk.invalidate(root.path());
                project.scan();
                project.update(None, usize::MAX, step % 50 == 0);
            }
            assert_eq!(contents(&project), contents(&fresh), "step {step}");
        }
    }

    #[test]
    fn over_the_limit_the_nearest_files_are_kept() {
        let root = tempfile::tempdir().unwrap();
        for folder in ["a", "b", "c"] {
            std::fs::create_dir(root.path().join(folder)).unwrap();
            std::fs::write(root.path().join(folder).join("x.py"), "value = 1\n").unwrap();
        }
        let mut project = Project::new(&crate::workspace::Root::new(root.path(), Vec::new()), || ());
        project.scan();
        project.update(Some(&root.path().join("c/open.py")), 15, false);
        assert_eq!(contents(&project).into_keys().collect::<Vec<_>>(), [root.path().join("c/x.py")]);
    }
}
