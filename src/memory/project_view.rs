//! The files that one document may draw on, and which of them are most like it.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Dialect;
use super::index::{Index, Part};
use super::similar::Address;

/// How much text the related files may have.
const RELATED_BYTES: usize = 256 << 10;

/// An index, and which of its files do not count.
#[derive(Debug, Clone, Default)]
pub(crate) struct Source {
    pub index: Arc<Index>,
    pub hidden: Vec<bool>,
}

impl Source {
    pub fn new(index: Arc<Index>) -> Self {
        Self { hidden: vec![false; index.files.len()], index }
    }

    pub fn hide(&mut self, path: &Path) {
        if let Some(file) = self.index.file_named(path) {
            self.hidden[file] = true;
        }
    }

    /// A copy in which only the files of the `wanted` dialects count.
    fn only(&self, wanted: impl Fn(Dialect) -> bool) -> Self {
        let hidden = self.index.files.iter().zip(&self.hidden).map(|(file, &hidden)| hidden || !wanted(file.dialect));
        Self { index: self.index.clone(), hidden: hidden.collect() }
    }

    pub fn visible(&self) -> impl Iterator<Item = usize> {
        (0..self.hidden.len()).filter(|&file| !self.hidden[file])
    }

    /// Where `pattern` starts in visible files: everywhere, or at about `most` places spread evenly over what follows.
    pub fn sample(&self, pattern: &[u8], most: usize) -> Vec<usize> {
        let all = self.index.find(pattern);
        let is_visible = |&start: &usize| !self.hidden[self.index.file_of(start)];
        let probes = all.len().min(most * 2);
        let found: Vec<usize> =
            (0..probes).map(|step| all[step * all.len() / probes] as usize).filter(is_visible).collect();
        let kept = found.len().min(most);
        (0..kept).map(|step| found[step * found.len() / kept]).collect()
    }
}

/// A file context's key, and whether it may be learned from.
type FileContextId = (u64, bool);

/// Other files, nested by how near they are. No file is visible in two sources.
#[derive(Debug, Default)]
pub(crate) struct ProjectView {
    /// The files that share most rare names with the document.
    pub related: Source,
    /// The rest: the large index, and the small one of files changed since it was built.
    pub rest: [Source; 2],
    /// The files of those two indexes that are in other languages. They give names, and nothing else.
    pub foreign: [Source; 2],
    /// The places last found to be like the cursor's, and the file context that they are for.
    pub(super) similar: Mutex<Option<(FileContextId, Vec<Address>)>>,
}

impl ProjectView {
    /// The other files of a document that lines of the `suiting` dialects suit.
    pub(super) fn new(sources: [Source; 2], suiting: &[Dialect]) -> Self {
        let [rest, foreign] = [true, false]
            .map(|suits| sources.each_ref().map(|source| source.only(|dialect| suiting.contains(&dialect) == suits)));
        Self { rest, foreign, ..Self::default() }
    }

    pub fn sources(&self) -> [&Source; 3] {
        [&self.related, &self.rest[0], &self.rest[1]]
    }

    /// Whether some visible file has this text.
    pub fn holds(&self, text: &[u8]) -> bool {
        self.sources().iter().any(|source| !source.sample(text, 16).is_empty())
    }

    /// The text from each of about `most` places in each source at which `start` stands.
    pub fn texts_from(&self, start: &[u8], most: usize) -> impl Iterator<Item = &[u8]> {
        self.sources().into_iter().flat_map(move |source| {
            source.sample(start, most).into_iter().map(move |at| &source.index.lines.bytes()[at..])
        })
    }

    /// How often the related files have this text, and how often the rest do, each up to a small limit.
    pub fn counts(&self, text: &[u8]) -> [usize; 2] {
        let [related, base, changed] = self.sources().map(|source| source.sample(text, 12).len());
        [related, (base + changed).min(12)]
    }

    /// Sets the files most like a document apart, reusing the index of `earlier` if they are the same.
    pub fn with_related<'a>(
        mut self,
        path: Option<&Path>,
        names: impl Iterator<Item = &'a str>,
        earlier: &Self,
    ) -> Self {
        let mut scores = self.likeness(names);
        for (side, source) in self.rest.iter().enumerate() {
            let siblings =
                source.visible().filter(|&file| source.index.files[file].path.parent() == path.and_then(Path::parent));
            siblings.for_each(|file| *scores.entry((side, file)).or_default() += 1.0);
        }
        let size = |(side, file): (usize, usize)| self.rest[side].index.span(file).len();
        let mut ranked: Vec<_> =
            scores.into_iter().map(|(key, score)| (score / (2e3 + size(key) as f32).powf(0.4), key)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut room = RELATED_BYTES;
        ranked.retain(|&(_, key)| room.checked_sub(size(key)).map(|left| room = left).is_some());

        let parts: Vec<Part> = ranked.iter().map(|&(_, (side, file))| self.rest[side].index.part(file)).collect();
        let old = &earlier.related.index;
        let unchanged = |(path, lines, range): &Part| {
            old.file_named(path).is_some_and(|file| old.span(file) == lines.span(range.clone()))
        };
        let same = parts.len() == old.files.len() && parts.iter().all(unchanged);
        self.related = Source::new(if same { old.clone() } else { Arc::new(Index::build(parts)) });
        for (_, (side, file)) in ranked {
            self.rest[side].hidden[file] = true;
        }
        self
    }

    /// For each file, the summed rarity of the `names` that it has. A file named like one counts more.
    fn likeness<'a>(&self, names: impl Iterator<Item = &'a str>) -> FxHashMap<(usize, usize), f32> {
        const SAMPLE: usize = 64;
        let names: FxHashSet<&str> = names.filter(|name| name.len() >= 4).collect();
        let mut scores: FxHashMap<(usize, usize), f32> = FxHashMap::default();
        for name in &names {
            let mut files = Vec::new();
            for (side, source) in self.rest.iter().enumerate() {
                files.extend(
                    source.sample(name.as_bytes(), SAMPLE).into_iter().map(|at| (side, source.index.file_of(at))),
                );
            }
            files.sort_unstable();
            files.dedup();
            let rarity = 1.0 / (files.len() as f32).sqrt();
            for key in files {
                *scores.entry(key).or_default() += rarity;
            }
        }
        for (side, source) in self.rest.iter().enumerate() {
            let stem = |file: usize| source.index.files[file].path.file_stem().and_then(|stem| stem.to_str());
            let named = source.visible().filter(|&file| stem(file).is_some_and(|stem| names.contains(stem)));
            named.for_each(|file| *scores.entry((side, file)).or_default() += 3.0);
        }
        scores
    }
}
