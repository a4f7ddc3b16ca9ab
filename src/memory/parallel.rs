//! The lines that run parallel to the one being typed, and how each would have it go on.
//!
//! Where [`super::recall`] needs the last words to match exactly, this follows a line past the names that differ.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::analogy::{Pieces, Swap};
use super::similar::{Address, Library};
use super::sketch::Sketch;
use crate::base::text;

/// How many lines are laid against the typed one.
const LINES: usize = 24;
/// How many lines on each side of the cursor are in the running, and how many places like the cursor's.
const NEIGHBOURS: usize = 4;
const PLACES: usize = 10;
/// How many occurrences of a term are followed in each source.
const SAMPLE: usize = 16;
/// The typed words that are looked for, from the last.
const WORDS: usize = 8;

/// The measures of [`Analogy::measures`].
pub(crate) const MEASURES: usize = 8;

/// How one line would have the typed one go on.
pub(super) struct Analogy {
    pub rest: Vec<u8>,
    pub weight: f32,
    /// The score of the alignment, and its last unbroken run; how alike the line before, the lines above and the lines
    /// below are; its standing among the places like the cursor's; its nearness; whether it is in the file.
    pub measures: [f32; MEASURES],
}

/// What is known of a line whatever is typed.
struct Model {
    pieces: Pieces,
    /// How its neighbours differ from the cursor's.
    swaps: Vec<Swap>,
    likeness: [f32; 3],
}

pub(super) struct Parallels<'a> {
    library: Library<'a>,
    surroundings: [Sketch; 3],
    /// The lines around the cursor, with how far below it each is, the nearest first.
    neighbours: Vec<(isize, Pieces)>,
    /// The lines in and next to the places like the cursor's, and their standing.
    places: FxHashMap<Address, f32>,
    found: FxHashMap<Vec<u8>, Vec<(Address, f32)>>,
    models: FxHashMap<Address, Model>,
}

impl<'a> Parallels<'a> {
    pub fn new(library: Library<'a>) -> Self {
        let (lines, gap) = (library.lines(0), library.context.body().gap);
        let within = lines.around(gap, 2, 2);
        let neighbour = |shift: isize| {
            let line = gap.checked_add_signed(shift).filter(|line| within.contains(line))?;
            Some((shift, Pieces::of(lines.line(line).as_bytes())))
        };
        let mut places: FxHashMap<Address, f32> = FxHashMap::default();
        for (rank, &(source, line)) in library.similar().iter().take(PLACES).enumerate() {
            for near in library.lines(source).around(line, 1, 1) {
                let standing = if near == line { 1.0 } else { 0.4 } / (1.0 + rank as f32).sqrt();
                places.entry((source, near)).or_insert(standing);
            }
        }
        Self {
            library,
            surroundings: Sketch::surroundings(lines.bytes(), lines.start(gap)),
            neighbours: [-1, 1, -2, 2].into_iter().filter_map(neighbour).collect(),
            places,
            found: FxHashMap::default(),
            models: FxHashMap::default(),
        }
    }

    /// The lines that share most with `line` or stand where it does.
    fn shortlist(&mut self, line: &[u8]) -> Vec<Address> {
        let (context, mut votes) = (self.library.context, self.places.clone());
        votes.values_mut().for_each(|vote| *vote *= 5.0);
        let (body, words) = (context.body(), text::words(line).collect::<Vec<Range<usize>>>());
        for near in body.lines.around(body.gap, NEIGHBOURS, NEIGHBOURS).filter(|_| context.learnable) {
            *votes.entry((0, near)).or_default() += 5.0 / near.abs_diff(body.gap).max(1) as f32;
        }
        let last = &words[words.len().saturating_sub(WORDS)..];
        let singles = last.iter().filter(|word| word.len() >= 3).map(|word| line[word.clone()].to_vec());
        let pairs = last.windows(2).map(|pair| line[pair[0].start..pair[1].end].to_vec());
        let starts = words.iter().take(3).map(|word| [b"\n", &line[..line.len().min(word.end + 1)]].concat());
        for term in singles.chain(pairs).chain(starts) {
            let found = self.found.entry(term).or_insert_with_key(|term| self.library.find(term, SAMPLE));
            for &(address, rarity) in found.iter() {
                *votes.entry(address).or_default() += rarity;
            }
        }
        let mut ranked: Vec<(Address, f32)> = votes.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let lines = ranked.into_iter().map(|(address, _)| address);
        lines.filter(|&(source, line)| !self.library.lines(source).is_break(line)).take(LINES).collect()
    }

    fn model(&self, (source, line): Address) -> Model {
        let lines = self.library.lines(source);
        let (within, mut swaps) = (lines.around(line, 2, 2), Vec::new());
        for (shift, ours) in &self.neighbours {
            let Some(theirs) = line.checked_add_signed(*shift).filter(|line| within.contains(line)) else { continue };
            let alignment = Pieces::of(lines.line(theirs).as_bytes()).align(ours, true);
            swaps.extend(alignment.swaps.into_iter().filter(|_| alignment.score > 2.5));
        }
        let theirs = Sketch::surroundings(lines.bytes(), lines.start(line));
        let likeness = std::array::from_fn(|index| theirs[index].overlap(&self.surroundings[index]));
        Model { pieces: Pieces::of(lines.line(line).as_bytes()), swaps, likeness }
    }

    /// What would follow `line`, which has no indent: by each parallel line as it stands, and with its names swapped.
    pub fn analogies(&mut self, line: &[u8]) -> [Vec<Analogy>; 2] {
        let (typed, gap, mut analogies) = (Pieces::of(line), self.library.context.body().gap, [Vec::new(), Vec::new()]);
        for address in self.shortlist(line) {
            if !self.models.contains_key(&address) {
                self.models.insert(address, self.model(address));
            }
            let Model { pieces, swaps, likeness: [previous, above, below] } = &self.models[&address];
            let plain = pieces.align(&typed, false);
            let swapped = pieces.swapped(plain.swaps.iter().chain(swaps));
            let again = swapped.as_ref().map(|swapped| swapped.align(&typed, false));
            let standing = self.places.get(&address).copied().unwrap_or(0.0);
            let nearness = if address.0 == 0 { (address.1.abs_diff(gap) as f32).powf(-0.5) } else { 0.0 };
            let place = 2.0 * (previous + below) + above + standing + 2.0 * nearness - 0.5 * address.0.min(2) as f32;
            let versions = [(pieces, &plain), (swapped.as_ref().unwrap_or(pieces), again.as_ref().unwrap_or(&plain))];
            for ((pieces, alignment), analogies) in versions.into_iter().zip(&mut analogies) {
                let Some(resumes) = alignment.resumes else { continue };
                // Swapping makes names match by construction, so that score alone would flatter.
                let score = (plain.score + alignment.score) / 2.0;
                let (run, own) = ((alignment.run as f32).ln_1p() / 2.0, f32::from(address.0 == 0));
                analogies.push(Analogy {
                    rest: pieces.text()[resumes..].into(),
                    weight: (score + run + place).exp(),
                    measures: [score / 6.0, run, *previous, *above, *below, standing, nearness, own],
                });
            }
        }
        analogies
    }
}
