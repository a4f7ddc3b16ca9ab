//! What the gate is told about each candidate. Changing a feature means training the gate again.

use super::{Evidence, Opinion, Point};
use crate::adapt::Hints;
use crate::memory::recall::{COUNTS, LEVELS, LIKENESSES, MEASURES, Vote, Votes};
use crate::text::{self, Nesting, is_word};

const POSITION: usize = 22;
const SHAPE: usize = 19;
const MODEL: usize = 10;
const ADAPTER: usize = 11;
const VARIETY: usize = 2 * LEVELS.len() + 4;
const NAMES: usize = 15;
const ECHOES: usize = 2 * (MEASURES + 4);
const MEMORY: usize = 2 * (COUNTS + LIKENESSES) + 6 + VARIETY + NAMES + ECHOES;
pub(crate) const FEATURES: usize = POSITION + SHAPE + MODEL + ADAPTER + MEMORY;

impl Evidence<'_> {
    /// A row for each of `units` and one for everything else, whose `log_probs` are before and after adaptation.
    pub(super) fn features(
        &mut self,
        point: Point,
        units: &[u32],
        log_probs: &[[f32; 2]],
        votes: Option<&Votes>,
        opinion: Option<Opinion>,
    ) -> Vec<f32> {
        let (hints, rest) = (opinion.and_then(|opinion| opinion.hints), log_probs[units.len()][0]);
        let nesting = Nesting::of(point.line, &self.page.language().quotes);
        let position = self.position(point, &nesting);
        let totals = votes.map(|votes| (totals(&votes.total), variety(votes)));
        let canonical = self.units.first(point.pending);
        let mut features = Vec::with_capacity(log_probs.len() * FEATURES);
        for (row, &[base, adapted]) in log_probs.iter().enumerate() {
            let unit = units.get(row).copied();
            let bytes = unit.map(|unit| self.units.bytes(unit));
            features.extend(position);
            features.extend(self.shape(point, &nesting, bytes, unit == canonical));
            features.extend(opinion.map_or([0.0; MODEL], |opinion| model(opinion, base, rest)));
            features.extend(hints.map_or([0.0; ADAPTER], |hints| adapter(hints, unit, adapted)));
            if let (Some(votes), Some((totals, variety))) = (votes, totals) {
                features.extend(totals);
                features.extend(variety);
                features.extend(share(votes, unit));
                features.extend(self.names(point, bytes));
                features.extend(echoes(votes, unit));
            }
            features.resize((row + 1) * FEATURES, 0.0);
        }
        features
    }

    /// Where the line stands, and how the next one starts, which says much about how this one ends.
    fn position(&self, point: Point, nesting: &Nesting) -> [f32; POSITION] {
        let (body, trimmed) = (self.page.body(), point.line.trim_ascii_start());
        let indent = point.line.len() - trimmed.len();
        let (next, next_indent) =
            body.next().map_or(("", indent), |next| (body.lines.line(next), body.lines.indent(next).len()));
        let previous = body.previous().map_or("", |previous| body.lines.line(previous));
        [
            (trimmed.len() as f32).ln_1p() / 4.0,
            (point.line.len() as f32 / 100.0).min(1.5),
            (point.pending.len() as f32).ln_1p() / 2.0,
            (point.word().len() as f32).ln_1p() / 3.0,
            nesting.open.len().min(3) as f32 / 2.0,
            f32::from(nesting.in_string()),
            f32::from(nesting.open.last() == Some(&b'}')),
            f32::from(self.page.language().is_comment(&String::from_utf8_lossy(&trimmed[..trimmed.len().min(3)]))),
            f32::from(self.page.language().offside),
            f32::from(!next.is_empty()),
            f32::from(next_indent > indent),
            f32::from(next_indent > indent + 4),
            f32::from(next_indent < indent),
            f32::from(next.starts_with('}')),
            f32::from(next.starts_with([')', ']'])),
            f32::from(next.starts_with(['.', '&', '|', '+', '?', ':'])),
            f32::from(next.starts_with('{')),
            f32::from(next.ends_with(';')),
            f32::from(next.as_bytes().last() == trimmed.last()),
            f32::from(
                next.ends_with(',') || Nesting::of(next.as_bytes(), "").strays > usize::from(next.starts_with('}')),
            ),
            f32::from(previous.ends_with([',', '('])),
            f32::from(previous.as_bytes().last() == trimmed.last()),
        ]
    }

    /// What kind of text a candidate is, and what it would do to the line.
    fn shape(&self, point: Point, nesting: &Nesting, unit: Option<&[u8]>, canonical: bool) -> [f32; SHAPE] {
        let Some(unit) = unit else { return std::array::from_fn(|index| f32::from(index == 0)) };
        let (added, mut after) = (point.addition(unit), nesting.clone());
        added.iter().for_each(|&byte| after.push(byte, &self.page.language().quotes));
        let has = |signs: &[u8]| f32::from(added.iter().any(|byte| signs.contains(byte)));
        let continues = !point.word().is_empty() && added.first().is_some_and(|&byte| is_word(byte));
        [
            0.0,
            f32::from(unit == b"\n"),
            (added.len() as f32).ln_1p() / 2.0,
            f32::from(unit.len() < point.pending.len()),
            f32::from(unit.len() == point.pending.len()),
            f32::from(canonical),
            f32::from(continues),
            f32::from(added.starts_with(b" ")),
            f32::from(unit.last().is_some_and(|&byte| is_word(byte))),
            f32::from(added.iter().any(u8::is_ascii_uppercase)),
            f32::from(added.iter().any(u8::is_ascii_digit)),
            has(b"{:"),
            has(b";"),
            has(b","),
            has(b"."),
            has(b"\"'`"),
            after.open.len() as f32 - nesting.open.len() as f32,
            f32::from(after.open.is_empty()),
            f32::from(after.strays > nesting.strays),
        ]
    }

    /// Whether the word that a candidate starts, continues or ends is a name in use.
    fn names(&self, point: Point, unit: Option<&[u8]>) -> [f32; NAMES] {
        let (Some(unit), Some(recall)) = (unit, &self.recall) else { return [0.0; NAMES] };
        let (added, names) = (point.addition(unit), &self.page.body().names);
        let line = [point.line, added].concat();
        let ends_word = added.first().is_some_and(|&byte| !is_word(byte)) && !point.word().is_empty();
        let word = &line[text::word_start(&line)..];
        let (begun, ended) =
            (if word.is_empty() { Default::default() } else { names.starting_with(word) }, names.get(point.word()));
        // The word with the sign before it, or the last word with the signs after it.
        let start = text::word_start(&line[..if word.is_empty() { point.line.len() } else { line.len() }]);
        let piece = &line[start.saturating_sub(1).max(line.len() - line.trim_ascii_start().len())..];
        let [in_word, in_piece] = [word, piece].map(|text| {
            let counts = if text.is_empty() { [0; 2] } else { recall.library.shelf.counts(text) };
            counts.map(|count| (count as f32).ln_1p() / 2.0)
        });
        let part = names.part_nearness(&line[line.len().saturating_sub(120)..]);
        [
            (begun.count as f32).ln_1p() / 3.0,
            begun.above,
            begun.below,
            begun.undeclared,
            begun.unused,
            f32::from(!word.is_empty() && names.get(word).count > 0),
            f32::from(ends_word),
            f32::from(ended.count > 0),
            in_word[0],
            in_word[1],
            in_piece[0],
            in_piece[1],
            part[0],
            part[1],
            part[2],
        ]
    }
}

fn model(opinion: Opinion, log_prob: f32, log_rest: f32) -> [f32; MODEL] {
    let reading = opinion.reading;
    let best = reading.top.first().map_or(reading.end, |top| top.1.max(reading.end));
    [
        1.0,
        log_prob.max(-24.0) / 8.0,
        log_prob.max(-4.0) / 3.0,
        log_prob.exp(),
        f32::from(log_prob >= best - 1e-4),
        best.exp(),
        (1.0 - best.exp()).max(1e-4).ln() / 5.0,
        log_rest / 6.0,
        reading.end.exp(),
        (opinion.prompt_tokens.clamp(32, 448) as f32 / 128.0).ln(),
    ]
}

fn adapter(hints: &Hints, unit: Option<u32>, log_prob: f32) -> [f32; ADAPTER] {
    let hint = unit.and_then(|unit| hints.get(unit)).copied().unwrap_or_default();
    [
        1.0,
        hints.nearest,
        hints.others / 2.0,
        log_prob.max(-24.0) / 8.0,
        log_prob.exp(),
        hint.shift / 4.0,
        hint.count.ln_1p() / 2.0,
        hint.nearest,
        hint.shares[0],
        hint.shares[1],
        (hint.shares[0] * 1e3).ln_1p() / 5.0,
    ]
}

fn totals(total: &Vote) -> [f32; COUNTS + LIKENESSES + 2] {
    let counts = total.counts.iter().map(|count| count.ln_1p() / 3.0);
    let mut all = counts.chain(total.likeness).chain([1.0, total.weight().ln_1p() / 8.0]);
    std::array::from_fn(|_| all.next().unwrap_or_default())
}

/// How much the memory disagrees with itself. Where every earlier line went its own way, this one will too.
fn variety(votes: &Votes) -> [f32; VARIETY] {
    let distinct =
        |has: &dyn Fn(&Vote) -> bool| (votes.units.iter().filter(|vote| has(&vote.1)).count() as f32).ln_1p() / 2.0;
    let levels = (0..LEVELS.len()).flat_map(|level| {
        let anywhere = |vote: &Vote| vote.counts[level..].iter().step_by(LEVELS.len()).any(|&count| count > 0.0);
        [distinct(&|vote| vote.counts[level] > 0.0), distinct(&anywhere)]
    });
    let agreement = (0..3).map(|kind| votes.units.iter().map(|vote| votes.shares(&vote.1)[kind].powi(2)).sum());
    let nearby = distinct(&|vote| vote.likeness[LIKENESSES - 1] > 0.2);
    let mut all = levels.chain(agreement).chain([nearby]);
    std::array::from_fn(|_| all.next().unwrap_or_default())
}

fn share(votes: &Votes, unit: Option<u32>) -> [f32; COUNTS + LIKENESSES + 4] {
    let Some((_, vote)) = votes.units.iter().find(|vote| Some(vote.0) == unit) else { return [0.0; _] };
    let counts = vote.counts.iter().zip(votes.total.counts).map(|(count, total)| count / (total + 0.5));
    let [share, ..] = votes.shares(vote);
    let weights = [
        share,
        (share * 1e3).ln_1p() / 5.0,
        vote.weight().ln_1p() / 8.0,
        vote.weights[0] / (votes.total.weight() + 1e-6),
    ];
    let mut all = counts.chain(vote.likeness).chain(weights);
    std::array::from_fn(|_| all.next().unwrap_or_default())
}

fn echoes(votes: &Votes, unit: Option<u32>) -> [f32; ECHOES] {
    let none = Vote::default();
    let vote = votes.units.iter().find(|vote| Some(vote.0) == unit).map_or(&none, |vote| &vote.1);
    let mut all = (0..2).flat_map(|version| {
        let share = votes.shares(vote)[1 + version];
        let [own, total] = [vote, &votes.total].map(|vote| vote.echoes[version].ln_1p() / 10.0);
        vote.loudest[version].0.into_iter().chain([share, (share * 1e3).ln_1p() / 5.0, own, total])
    });
    std::array::from_fn(|_| all.next().unwrap_or_default())
}
