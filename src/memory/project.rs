//! The index of one workspace root, and bringing it up to date with the disk and the open buffers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::index::{Index, Part};
use super::lines::Lines;
use super::shelf::Source;
use crate::syntax::{self, Language};
use crate::workspace::{self, Listing, Stamp};
use crate::{limits, text};

/// What a file's indexed text was read from.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Origin {
    Disk(Stamp),
    /// An open buffer, by the hash of its text.
    Buffer(u64),
}

/// A large index that is seldom rebuilt, and a small one of the files that differ from it.
#[derive(Debug)]
pub(crate) struct Project {
    pub(super) root: PathBuf,
    /// Folders that are left out.
    fenced: Vec<PathBuf>,
    /// Extensions that are indexed although they have no grammar, because such a file has been opened.
    extensions: BTreeSet<String>,
    buffers: BTreeMap<PathBuf, (Arc<str>, u64)>,
    pub(super) listing: Listing,
    pub(super) origins: FxHashMap<PathBuf, Origin>,
    pub(super) base: Source,
    pub(super) changed: BTreeMap<PathBuf, Lines>,
    overlay: Source,
}

impl Project {
    pub fn new(root: &Path, fenced: Vec<PathBuf>) -> Self {
        Self {
            root: root.to_owned(),
            fenced,
            extensions: BTreeSet::new(),
            buffers: BTreeMap::new(),
            listing: Listing::default(),
            origins: FxHashMap::default(),
            base: Source::default(),
            changed: BTreeMap::new(),
            overlay: Source::default(),
        }
    }

    /// Starts again from an index that was built earlier from `origins`.
    pub(super) fn take_up(&mut self, base: Source, origins: FxHashMap<PathBuf, Origin>) {
        (self.base, self.origins, self.changed, self.overlay) = (base, origins, BTreeMap::new(), Source::default());
    }

    pub fn sources(&self) -> [Source; 2] {
        [self.base.clone(), self.overlay.clone()]
    }

    /// Lets an open buffer override its file, or with `None` returns to the file. True if a new [`Self::scan`] is due.
    pub fn set_buffer(&mut self, path: PathBuf, text: Option<Arc<str>>) -> bool {
        let allowed = || workspace::access(Some(&self.root), &path) == workspace::Access::Full;
        let Some(text) = text.filter(|text| text.len() <= limits::INDEXED_FILE_BYTES && allowed()) else {
            self.buffers.remove(&path);
            return false;
        };
        let extension = syntax::extension(&path);
        let new_kind = Language::of_file(&path).is_none() && !extension.is_empty() && self.extensions.insert(extension);
        let hash = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        self.buffers.insert(path, (text, hash));
        new_kind
    }

    /// Lists the files on disk.
    pub fn scan(&mut self) {
        let wanted =
            |path: &Path| Language::of_file(path).is_some() || self.extensions.contains(&syntax::extension(path));
        self.listing = workspace::list(&self.root, self.fenced.clone(), wanted);
        // The ignore files may have changed since a buffer was opened.
        self.buffers.retain(|path, _| workspace::access(Some(&self.root), path) == workspace::Access::Full);
    }

    /// The open buffers, and as many listed files as fit in `room`, those nearest to `focus` first.
    fn wanted(&self, focus: Option<&Path>, mut room: usize) -> FxHashMap<PathBuf, Origin> {
        let mut files: Vec<&(PathBuf, Stamp)> = self.listing.files.iter().collect();
        if let Some(focus) = focus.filter(|_| self.listed_bytes() > room) {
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
            Some((path.clone(), Origin::Disk(*stamp)))
        });
        fitting.chain(self.buffers.iter().map(|(path, (_, hash))| (path.clone(), Origin::Buffer(*hash)))).collect()
    }

    pub fn listed_bytes(&self) -> usize {
        self.listing.files.iter().map(|(_, stamp)| stamp.bytes as usize).sum()
    }

    /// Indexes what has changed, within `room` bytes of files. True if the large index was rebuilt.
    pub fn update(&mut self, focus: Option<&Path>, room: usize) -> bool {
        let wanted = self.wanted(focus, room);
        let mut dirty = false;
        for gone in self.origins.keys().filter(|path| !wanted.contains_key(*path)) {
            self.base.hide(gone);
            dirty |= self.changed.remove(gone).is_some();
        }
        for (path, _) in wanted.iter().filter(|(path, origin)| self.origins.get(*path) != Some(origin)) {
            let lines = match self.buffers.get(path) {
                Some((text, _)) => Lines::of(text.trim_start_matches('\u{feff}')),
                None => Lines::of(&workspace::read_text(path).unwrap_or_default()),
            };
            dirty |= self.changed.remove(path).is_some();
            match self
                .base
                .index
                .file_named(path)
                .filter(|&file| self.base.index.span(file).as_bytes() == lines.bytes())
            {
                Some(file) => self.base.hidden[file] = false,
                None => {
                    self.base.hide(path);
                    self.changed.insert(path.clone(), lines);
                    dirty = true;
                }
            }
        }
        self.origins = wanted;
        if !dirty {
            return false;
        }

        // Unsaved text stays in the small index, because the large one is written to the cache.
        let is_saved = |path: &PathBuf, lines: &Lines| {
            !self.buffers.contains_key(path)
                || workspace::read_text(path).is_ok_and(|text| Lines::of(&text).bytes() == lines.bytes())
        };
        let is_much = |parts: &[Part]| {
            let bytes: usize = parts.iter().map(|part| part.1.bytes().len()).sum();
            bytes > (self.base.index.lines.bytes().len() / 16).max(MERGE_BYTES)
        };
        let mut small: Vec<Part> =
            self.changed.iter().map(|(path, lines)| (path.clone(), lines, 0..lines.len())).collect();
        let mut large: Vec<Part> = Vec::new();
        if is_much(&small) {
            large.extend(small.extract_if(.., |(path, lines, _)| is_saved(path, lines)));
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
        let (mut random, mut project) = (fastrand::Rng::with_seed(7), Project::new(root.path(), Vec::new()));
        let mut buffers = BTreeMap::new();
        for step in 0..300 {
            let path = root.path().join(format!("{}.py", random.usize(..6)));
            // Each text has a length of its own, as the clock may not tick between two writes.
            let text = format!("value = {}\n", random.usize(..3)).repeat(random.usize(1..9)) + &"\n".repeat(step * 100);
            match random.usize(..4) {
                0 => std::fs::write(&path, text).unwrap(),
                1 => drop(std::fs::remove_file(&path)),
                open => {
                    let text: Option<Arc<str>> = (open == 2).then(|| text.into());
                    buffers.insert(path.clone(), text.clone());
                    project.set_buffer(path, text);
                }
            }
            let mut fresh = Project::new(root.path(), Vec::new());
            for (path, text) in buffers.clone() {
                fresh.set_buffer(path, text);
            }
            for project in [&mut project, &mut fresh] {
                project.scan();
                project.update(None, usize::MAX);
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
        let mut project = Project::new(root.path(), Vec::new());
        project.scan();
        project.update(Some(&root.path().join("c/open.py")), 15);
        assert_eq!(contents(&project).into_keys().collect::<Vec<_>>(), [root.path().join("c/x.py")]);
    }
}
