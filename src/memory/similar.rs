//! Finds the places in the project that are most like the cursor's.

use std::ops::Range;
use std::path::Path;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::{Lines, Shelf};
use crate::page::Page;
use crate::text;

/// The lines around the cursor that are looked for.
const ABOVE: usize = 7;
const BELOW: usize = 4;
/// How many occurrences of a term are followed in each source.
const SAMPLE: usize = 32;

/// A line of the page or of another file.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub lines: &'a Lines,
    pub line: usize,
    /// `None` on the page.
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
    pub fn around_cursor(page: &Page) -> Vec<Self> {
        let body = page.body();
        let (place, range) =
            (Place { lines: &body.lines, line: body.gap, path: None }, body.lines.around(body.gap, ABOVE, BELOW));
        vec![place.excerpt(range.start..body.gap), place.excerpt(body.gap + 1..range.end)]
    }

    /// Whether the text still stands in the project. What no longer does must not be used.
    pub fn stands(&self, page: &Page, shelf: &Shelf) -> bool {
        match self.path {
            Some(_) => shelf.holds(self.key.as_bytes()),
            None => memmem::find(page.body().lines.bytes(), self.key.as_bytes()).is_some(),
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

/// The lines whose neighbours are most like the cursor's, best first and not next to each other.
///
/// Each occurrence of a term from `n` lines above the cursor votes for the line `n` below it, and likewise from below.
pub(crate) fn similar<'a>(page: &'a Page, shelf: &'a Shelf, most: usize) -> Vec<Place<'a>> {
    let (body, sources) = (page.body(), shelf.sources());
    let lines_of = |source: usize| if source == 0 { &body.lines } else { &sources[source - 1].index.lines };
    let mut votes: FxHashMap<(usize, usize), f32> = FxHashMap::default();
    for line in body.lines.around(body.gap, ABOVE, BELOW).filter(|&line| line != body.gap) {
        let (shift, terms) = (body.gap as isize - line as isize, terms(&body.lines, line));
        let comment = if page.language().is_comment(body.lines.line(line)) { 0.4 } else { 1.0 };
        let weight = comment / (shift.abs() as f32).powf(0.7) / (terms.len() as f32).sqrt();
        for term in terms {
            let own = memmem::find_iter(body.lines.bytes(), term).filter(|_| page.learnable);
            let mut own: Vec<usize> = own.collect();
            own.sort_by_key(|at| at.abs_diff(body.lines.start(body.gap)));
            own.truncate(SAMPLE);
            let found = [own].into_iter().chain(sources.iter().map(|source| source.sample(term, SAMPLE)));
            let mut seen = 0;
            for (source, starts) in found.enumerate() {
                // A term is as rare as it is in this source and the nearer ones.
                seen += starts.len();
                let vote = weight * [1.2, 1.0, 0.9, 0.9][source] * (1.0 + 24.0 / (1.0 + seen as f32)).ln();
                for start in starts {
                    let target = lines_of(source).line_of(start + 1) as isize + shift;
                    for (slip, share) in [(-2, 0.3), (-1, 0.55), (0, 1.0), (1, 0.55), (2, 0.3)] {
                        if let Ok(target) = usize::try_from(target + slip) {
                            *votes.entry((source, target)).or_default() += vote * share;
                        }
                    }
                }
            }
        }
    }

    let mut ranked: Vec<((usize, usize), f32)> = votes.into_iter().collect();
    ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let mut places: Vec<Place> = Vec::new();
    for ((source, line), _) in ranked {
        let lines = lines_of(source);
        if line >= lines.len() || lines.is_break(line) || (source == 0 && line.abs_diff(body.gap) <= 3) {
            continue;
        }
        let file = source.checked_sub(1).map(|other| (sources[other], sources[other].index.file_of(lines.start(line))));
        let repeats = |other: &Place<'a>| {
            let text = |place: (&'a Lines, usize)| place.0.span(place.0.around(place.1, 1, 1));
            (std::ptr::eq(other.lines, lines) && other.line.abs_diff(line) <= 4)
                || text((other.lines, other.line)) == text((lines, line))
        };
        if !file.is_some_and(|(source, file)| source.hidden[file]) && !places.iter().any(repeats) {
            places.push(Place {
                lines,
                line,
                path: file.map(|(source, file)| source.index.files[file].path.as_path()),
            });
        }
        if places.len() >= most {
            break;
        }
    }
    places
}
