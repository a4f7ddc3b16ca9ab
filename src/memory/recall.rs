//! What followed the text before the cursor elsewhere, as evidence for each thing that could come next.

use memchr::{memchr, memmem, memrchr};
use rustc_hash::FxHashMap;

use super::ProjectView;
use super::context::FileContext;
pub(crate) use super::parallel::MEASURES;
use super::parallel::{Analogy, Parallels};
use super::similar::Library;
use super::sketch::Sketch;
use crate::base::text::{self, is_hump, is_word};
use crate::model::Units;

/// The lengths of context that are matched, in words and signs.
pub(crate) const LEVELS: [usize; 6] = [1, 2, 3, 5, 9, 16];
/// This file, the related files, and the rest.
const TIERS: usize = 3;
/// How many occurrences are followed for each tier and level.
const SAMPLE: usize = 16;
/// How much of the lines above takes part in a match.
const CONTEXT_BYTES: usize = 192;
/// How much of what follows an occurrence is needed to tell its first unit.
const UNIT_BYTES: usize = 24;

pub(crate) const COUNTS: usize = TIERS * LEVELS.len();
/// The measures of [`Occurrence::likeness`].
pub(crate) const LIKENESSES: usize = 10;

/// The evidence for one unit, or for all together.
#[derive(Debug, Clone, Default)]
pub(crate) struct Vote {
    /// Occurrences at each tier and level.
    pub counts: [f32; COUNTS],
    /// Occurrences at each tier, weighted by their likeness.
    pub weights: [f32; TIERS],
    /// The best of each measure of likeness.
    pub likeness: [f32; LIKENESSES],
    /// The weight of the parallel lines as they stand, and with their names swapped.
    pub analogies: [f32; 2],
    /// The measures of the heaviest of each, and its weight.
    pub strongest: [([f32; MEASURES], f32); 2],
}

impl Vote {
    fn add_analogy(&mut self, version: usize, analogy: &Analogy) {
        self.analogies[version] += analogy.weight;
        if analogy.weight > self.strongest[version].1 {
            self.strongest[version] = (analogy.measures, analogy.weight);
        }
    }

    pub fn weight(&self) -> f32 {
        self.weights.iter().sum()
    }

    fn add(&mut self, occurrence: &Occurrence) {
        let counts = &mut self.counts[occurrence.tier * LEVELS.len()..][..LEVELS.len()];
        counts.iter_mut().enumerate().for_each(|(level, count)| *count += f32::from(occurrence.levels >> level & 1));
        let [length, line, previous, above, below, near_above, near_below, ..] = occurrence.likeness;
        let exponent = 4.0 * length + 3.0 * (line + below) + 1.5 * (previous + above) + near_above.max(near_below);
        self.weights[occurrence.tier] += (exponent - 0.7 * occurrence.tier as f32).exp();
        self.likeness.iter_mut().zip(occurrence.likeness).for_each(|(best, new)| *best = best.max(new));
    }
}

/// All the evidence at one point of a line.
#[derive(Debug, Default)]
pub(crate) struct Votes {
    pub total: Vote,
    /// By their [`Self::standing`], the best first.
    pub units: Vec<(u32, Vote)>,
}

impl Votes {
    fn of(&mut self, unit: u32) -> &mut Vote {
        match self.units.iter().position(|known| known.0 == unit) {
            Some(place) => &mut self.units[place].1,
            None => &mut self.units.push_mut((unit, Vote::default())).1,
        }
    }

    pub fn get(&self, unit: u32) -> Option<&Vote> {
        self.units.iter().find(|(known, _)| *known == unit).map(|(_, vote)| vote)
    }

    /// A vote's share of the occurrences, and of the parallel lines in each version.
    pub fn shares(&self, vote: &Vote) -> [f32; 3] {
        let total = &self.total;
        [
            (vote.weight(), total.weight()),
            (vote.analogies[0], total.analogies[0]),
            (vote.analogies[1], total.analogies[1]),
        ]
        .map(|(part, whole)| part / (whole + 1e-6))
    }

    /// How much a vote deserves a place among the candidates, from 0 to 1.
    pub fn standing(&self, vote: &Vote) -> f32 {
        let [exact, plain, swapped] = self.shares(vote);
        0.7 * exact + 0.1 * plain + 0.2 * swapped
    }
}

struct Occurrence {
    tier: usize,
    /// A bit for each level whose sample has it.
    levels: u8,
    /// The length of the match; how alike the line so far, the line before, the lines above and the lines below are;
    /// the nearness above and below; whether it is on the very next line; whether its whole line so far matches, and if
    /// so, its nearness.
    likeness: [f32; LIKENESSES],
}

/// Asks the memory about one line, again and again as it grows.
pub(crate) struct Recall<'a> {
    pub library: Library<'a>,
    parallels: Parallels<'a>,
    /// The end of the lines above.
    above: &'a [u8],
    surroundings: [Sketch; 3],
    /// How alike the surroundings of each line met so far are, by source and start.
    met: FxHashMap<(usize, usize), [f32; 3]>,
}

impl<'a> Recall<'a> {
    pub fn new(context: &'a FileContext, project: &'a ProjectView) -> Self {
        let body = context.body();
        let (text, start) = (body.lines.bytes(), body.lines.start(body.gap));
        let above = &text[start.saturating_sub(CONTEXT_BYTES)..start];
        let library = Library { context, project };
        Self {
            library,
            parallels: Parallels::new(library),
            above,
            surroundings: Sketch::surroundings(text, start),
            met: FxHashMap::default(),
        }
    }

    /// The evidence for what follows `line`. The units start at `pending`, the text at the end of `line` that no
    /// unit has covered yet.
    pub fn votes(&mut self, line: &[u8], pending: &[u8], units: &mut dyn Units) -> Votes {
        let line = line.trim_ascii_start();
        let typed_text = [self.above, line].concat();
        let lengths = level_lengths(&typed_text, pending.len().min(line.len()));
        let mut found = self.on_context(&typed_text, &lengths);
        let project = self.library.project;
        let in_name = line.last().is_some_and(|&last| is_word(last));
        let native = (1..).zip(project.sources()).map(|(number, source)| (number, source, false));
        let foreign = (2..).zip(&project.foreign).map(|(number, source)| (number, source, true));
        for (number, source, only_names) in
            native.chain(foreign.filter(|(_, source, _)| in_name && source.visible().next().is_some()))
        {
            for (level, &length) in lengths.iter().enumerate() {
                let starts = source.sample(&typed_text[typed_text.len() - length..], SAMPLE);
                if starts.is_empty() {
                    break;
                }
                let goes_on = |&end: &usize| source.index.lines.bytes().get(end).is_some_and(|&next| is_word(next));
                let ends = starts.into_iter().map(|start| start + length).filter(|end| !only_names || goes_on(end));
                found.extend(ends.map(|end| (number, end, 1 << level)));
            }
        }
        found.sort_unstable();

        let (mut votes, mut next) = (Votes::default(), pending.to_vec());
        let mut first = |rest: &[u8]| {
            let rest = &rest[..rest.len().min(UNIT_BYTES)];
            let rest = match memchr(0, rest) {
                Some(0) => return None,
                withheld => &rest[..withheld.unwrap_or(rest.len())],
            };
            next.truncate(pending.len());
            next.extend(&rest[..memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)]);
            units.first(if next.is_empty() { b"\n" } else { &next })
        };
        let sketch = Sketch::of(&line[line.len().saturating_sub(64)..]);
        for same in found.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (source, end, _) = same[0];
            let rest = &self.library.lines(source).bytes()[end..];
            if rest.is_empty() {
                continue;
            }
            let Some(unit) = first(rest) else { continue };
            let likeness = self.likeness(source, end, &typed_text, line, &sketch);
            let levels = same.iter().fold(0, |levels, found| levels | found.2);
            let occurrence = Occurrence { tier: source.min(TIERS - 1), levels, likeness };
            votes.of(unit).add(&occurrence);
            votes.total.add(&occurrence);
        }
        for (version, analogies) in self.parallels.analogies(line).iter().enumerate() {
            for (unit, analogy) in analogies.iter().filter_map(|analogy| Some((first(&analogy.rest)?, analogy))) {
                votes.of(unit).add_analogy(version, analogy);
                votes.total.add_analogy(version, analogy);
            }
        }
        let mut units = std::mem::take(&mut votes.units);
        units.sort_by(|a, b| votes.standing(&b.1).total_cmp(&votes.standing(&a.1)));
        Votes { units, ..votes }
    }

    /// The ends of the nearest matches in the file at each level. The file context is scanned, so it is never out of date.
    fn on_context(&self, typed_text: &[u8], lengths: &[usize]) -> Vec<(usize, usize, u8)> {
        let body = self.library.context.body();
        let (text, gap) = (body.lines.bytes(), body.lines.start(body.gap));
        let mut found = Vec::new();
        let Some(&shortest) = lengths.first().filter(|_| self.library.context.learnable) else { return found };
        let ends = memmem::find_iter(text, &typed_text[typed_text.len() - shortest..]).map(|start| start + shortest);
        let mut ends: Vec<usize> = ends.filter(|&end| end != gap).collect();
        for (level, &length) in lengths.iter().enumerate() {
            ends.retain(|&end| text[..end].ends_with(&typed_text[typed_text.len() - length..]));
            let middle = ends.partition_point(|&end| end < gap);
            let mut nearest = ends[middle.saturating_sub(SAMPLE)..ends.len().min(middle + SAMPLE)].to_vec();
            nearest.sort_unstable_by_key(|end| end.abs_diff(gap));
            found.extend(nearest.into_iter().take(SAMPLE).map(|end| (0, end, 1 << level)));
        }
        found
    }

    fn likeness(
        &mut self,
        source: usize,
        end: usize,
        typed_text: &[u8],
        line: &[u8],
        sketch: &Sketch,
    ) -> [f32; LIKENESSES] {
        let (lines, gap) = (self.library.lines(source), self.library.context.body().gap);
        let text = lines.bytes();
        let start = memrchr(b'\n', &text[..end]).map_or(0, |at| at + 1);
        let matched = text::shared_prefix(text[..end].iter().rev(), typed_text.iter().rev());
        let [previous, above, below] = *self.met.entry((source, start)).or_insert_with(|| {
            let theirs = Sketch::surroundings(text, start);
            std::array::from_fn(|index| theirs[index].overlap(&self.surroundings[index]))
        });
        let distance = if source == 0 { lines.line_of(start) as f32 - gap as f32 } else { 0.0 };
        let nearness = |lines: f32| if lines > 0.0 { lines.powf(-0.3) } else { 0.0 };
        [
            (matched as f32).ln_1p() / 5.0,
            sketch.overlap(&Sketch::of(&text[start.max(end.saturating_sub(64))..end])),
            previous,
            above,
            below,
            nearness(-distance),
            nearness(distance),
            f32::from(distance == 1.0 && matched > line.len()),
            f32::from(matched > line.len()),
            f32::from(matched > line.len()) * nearness(distance.abs()).powi(2),
        ]
    }
}

/// The length in bytes of each level that `typed_text` is long enough for. The first covers at least `least`.
fn level_lengths(typed_text: &[u8], least: usize) -> Vec<usize> {
    let (mut start, mut pieces, mut lengths) = (typed_text.len(), 0, Vec::new());
    while start > 0 && typed_text[start - 1] != 0 && lengths.len() < LEVELS.len() {
        // A piece is a word or a sign with the spaces after it. The first is only the last part of a long name.
        start -= typed_text[..start].iter().rev().take_while(|&&byte| byte == b' ').count();
        let word = text::word_start(&typed_text[..start]);
        let hump = |&at: &usize| typed_text[at - 1] == b'_' || is_hump(typed_text[at - 1], typed_text[at]);
        start = match (word + 1..start).rev().filter(|_| pieces == 0).find(hump) {
            Some(part) => part,
            None if start > 0 && is_word(typed_text[start - 1]) => word,
            None => start.saturating_sub(1),
        };
        if typed_text.len() - start >= least {
            pieces += 1;
            lengths.extend(LEVELS.contains(&pieces).then_some(typed_text.len() - start));
        }
    }
    lengths
}
