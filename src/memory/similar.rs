//! Finds the places in the project that are most like the cursor's.

use std::ops::Range;
use std::path::Path;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::context::FileContext;
use super::{Lines, ProjectView};
use crate::base::text;

/// The lines around the cursor that are looked for.
const ABOVE: usize = 7;
const BELOW: usize = 4;
/// How many occurrences of a term are followed in each source.
const SAMPLE: usize = 32;
/// The most places that are found.
const PLACES: usize = 11;

/// A line of the file context or of another file.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub lines: &'a Lines,
    pub line: usize,
    /// `None` in the file.
    pub path: Option<&'a Path>,
}

/// Some lines taken from a [`Place`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Excerpt {
    /// As source text.
    pub text: String,
    /// As the memory holds them.
    pub key: String,
    pub path: Option<std::path::PathBuf>,
}

impl Place<'_> {
    pub fn excerpt(&self, range: Range<usize>) -> Excerpt {
        let key = self.lines.span(range.clone()).into();
        Excerpt { text: self.lines.render(range), key, path: self.path.map(Path::to_owned) }
    }
}

impl Excerpt {
    /// The lines that [`similar`] looks for. What it found for them may be used only while they stand.
    pub fn around_cursor(context: &FileContext) -> Vec<Self> {
        let body = context.body();
        let (place, range) =
            (Place { lines: &body.lines, line: body.gap, path: None }, body.lines.around(body.gap, ABOVE, BELOW));
        vec![place.excerpt(range.start..body.gap), place.excerpt(body.gap + 1..range.end)]
    }

    /// Whether the text still stands in the project. What no longer does must not be used.
    pub fn stands(&self, context: &FileContext, project: &ProjectView) -> bool {
        match self.path {
            Some(_) => project.holds(self.key.as_bytes()),
            None => memmem::find(context.body().lines.bytes(), self.key.as_bytes()).is_some(),
        }
    }
}

/// A line's whole text, its names, and each name with the text up to the end of the next.
fn terms(lines: &Lines, line: usize) -> Vec<&[u8]> {
    let bytes = lines.line(line).as_bytes();
    let words: Vec<Range<usize>> = text::words(bytes).take(16).collect();
    let pairs = words.windows(2).map(|pair| &bytes[pair[0].start..pair[1].end]);
    let singles = words.iter().map(|word| &bytes[word.clone()]).filter(|word| word.len() >= 3);
    let mut terms: Vec<&[u8]> = singles.chain(pairs).chain([lines.span(line..line + 1).as_bytes()]).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// A line, by its source and its index there. Source 0 is the file context, and the others are the other files'.
pub(super) type Address = (usize, usize);

/// A file context and the other files, as numbered sources of lines.
#[derive(Clone, Copy)]
pub(crate) struct Library<'a> {
    pub context: &'a FileContext,
    pub project: &'a ProjectView,
}

impl<'a> Library<'a> {
    pub(super) fn lines(self, source: usize) -> &'a Lines {
        if source == 0 { &self.context.body().lines } else { &self.project.sources()[source - 1].index.lines }
    }

    /// Up to `most` lines of each source that have `term`, each with how much that says.
    pub(super) fn find(self, term: &[u8], most: usize) -> Vec<(Address, f32)> {
        let body = self.context.body();
        let mut own: Vec<usize> =
            memmem::find_iter(body.lines.bytes(), term).filter(|_| self.context.learnable).collect();
        own.sort_by_key(|at| at.abs_diff(body.lines.start(body.gap)));
        own.truncate(most);
        let others = self.project.sources().map(|source| source.sample(term, most));
        let mut found = Vec::new();
        for (source, starts) in [own].into_iter().chain(others).enumerate() {
            // A term is as rare as it is in this source and the nearer ones.
            let seen = found.len() + starts.len();
            let rarity = [1.2, 1.0, 0.9, 0.9][source] * (1.0 + 24.0 / (1.0 + seen as f32)).ln();
            found.extend(starts.into_iter().map(|start| ((source, self.lines(source).line_of(start + 1)), rarity)));
        }
        found
    }

    fn place(self, (source, line): Address) -> Option<Place<'a>> {
        let lines = self.lines(source);
        let Some(other) = source.checked_sub(1).map(|other| self.project.sources()[other]) else {
            return Some(Place { lines, line, path: None });
        };
        let file = other.index.file_of(lines.start(line));
        (!other.hidden[file]).then(|| Place { lines, line, path: Some(&other.index.files[file].path) })
    }

    /// The lines whose neighbours are most like the cursor's, best first and not next to each other.
    pub(super) fn similar(self) -> Vec<Address> {
        let known =
            self.project.similar.lock().clone().filter(|known| known.0 == (self.context.key, self.context.learnable));
        known.map(|known| known.1).unwrap_or_else(|| {
            let found = self.search();
            *self.project.similar.lock() = Some(((self.context.key, self.context.learnable), found.clone()));
            found
        })
    }

    /// Each occurrence of a term from `n` lines above the cursor votes for the line `n` below it, and likewise from below.
    fn search(self) -> Vec<Address> {
        let (body, mut votes) = (self.context.body(), FxHashMap::<Address, f32>::default());
        for line in body.lines.around(body.gap, ABOVE, BELOW).filter(|&line| line != body.gap) {
            let (shift, terms) = (body.gap as isize - line as isize, terms(&body.lines, line));
            let comment = if self.context.language().is_comment(body.lines.line(line)) { 0.4 } else { 1.0 };
            let weight = comment / (shift.abs() as f32).powf(0.7) / (terms.len() as f32).sqrt();
            for ((source, line), rarity) in terms.into_iter().flat_map(|term| self.find(term, SAMPLE)) {
                for (slip, share) in [(-2, 0.3), (-1, 0.55), (0, 1.0), (1, 0.55), (2, 0.3)] {
                    if let Some(target) = line.checked_add_signed(shift + slip) {
                        *votes.entry((source, target)).or_default() += weight * rarity * share;
                    }
                }
            }
        }

        let mut ranked: Vec<(Address, f32)> = votes.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let text = |(source, line): Address| self.lines(source).span(self.lines(source).around(line, 1, 1));
        let mut found: Vec<Address> = Vec::new();
        for ((source, line), _) in ranked {
            let lines = self.lines(source);
            if line >= lines.len() || lines.is_break(line) || (source == 0 && line.abs_diff(body.gap) <= 3) {
                continue;
            }
            let repeats = |&other: &Address| {
                (other.0 == source && other.1.abs_diff(line) <= 4) || text(other) == text((source, line))
            };
            if self.place((source, line)).is_some() && !found.iter().any(repeats) {
                found.push((source, line));
            }
            if found.len() >= PLACES {
                break;
            }
        }
        found
    }
}

/// The places most like the cursor's, best first.
pub(crate) fn similar<'a>(context: &'a FileContext, project: &'a ProjectView, most: usize) -> Vec<Place<'a>> {
    let library = Library { context, project };
    library.similar().into_iter().take(most).filter_map(|address| library.place(address)).collect()
}
