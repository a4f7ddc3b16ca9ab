//! Gathers the candidates for the next token, and what each part of the engine says about each.
//!
//! A part that is off gives neither candidates nor features. Changing a feature means training the gate again.

use crate::adapt::{Hint, Hints};
use crate::memory::Shelf;
use crate::memory::recall::{COUNTS, LIKENESSES, Recall, Units, Vote, Votes};
use crate::model::{Head, Reading};
use crate::page::Page;
use crate::text::{self, Nesting, is_word};

const POSITION: usize = 19;
const SHAPE: usize = 19;
const MODEL: usize = 10;
const ADAPTER: usize = 11;
const MEMORY: usize = 2 * (COUNTS + LIKENESSES) + 16;
pub(crate) const FEATURES: usize = POSITION + SHAPE + MODEL + ADAPTER + MEMORY;

/// The candidates at one position. A last row stands for everything else.
#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub units: Vec<u32>,
    /// The logit of each row before the gate.
    pub priors: Vec<f32>,
    /// [`FEATURES`] for each row. Empty if only the model has a say: then there is nothing to weigh.
    pub features: Vec<f32>,
    /// The adapted model's probability of everything else.
    pub rest: f32,
}

/// The model's view of one position.
#[derive(Clone, Copy)]
pub(crate) struct Opinion<'a> {
    pub head: &'a Head,
    pub reading: &'a Reading,
    pub hints: Option<&'a Hints>,
    pub prompt_tokens: usize,
}

impl Opinion<'_> {
    /// A token's log-probability before and after adaptation.
    pub fn log_probs(&self, token: u32) -> [f32; 2] {
        let base = self.head.log_prob(self.reading, token);
        [base, self.hints.map_or(base, |hints| hints.get(token).map_or(base + hints.others, |hint| hint.log_prob))]
    }
}

/// A position in the line being completed.
#[derive(Clone, Copy)]
pub(crate) struct Point<'a> {
    /// The whole line so far.
    pub line: &'a [u8],
    /// The end of `line` that the next token must spell.
    pub pending: &'a [u8],
}

impl<'a> Point<'a> {
    /// What a unit adds to the line.
    fn addition<'b>(&self, unit: &'b [u8]) -> &'b [u8] {
        unit.get(self.pending.len()..).unwrap_or_default()
    }

    fn word(&self) -> &'a [u8] {
        &self.line[text::word_start(self.line)..]
    }
}

/// Everything that bears on one line but the model.
pub(crate) struct Evidence<'a> {
    page: &'a Page,
    /// `None` when the memory is off.
    recall: Option<Recall<'a>>,
    pub units: Box<dyn Units + 'a>,
}

impl<'a> Evidence<'a> {
    pub fn new(page: &'a Page, shelf: Option<&'a Shelf>, units: impl Units + 'a) -> Self {
        Self { page, recall: shelf.map(|shelf| Recall::new(page, shelf)), units: Box::new(units) }
    }

    pub fn votes(&mut self, point: Point) -> Option<Votes> {
        Some(self.recall.as_mut()?.votes(point.line, point.pending, &mut *self.units))
    }

    fn candidates(&mut self, point: Point, votes: Option<&Votes>, opinion: Option<Opinion>) -> Vec<u32> {
        let mut units: Vec<u32> = Vec::new();
        if let Some(Opinion { reading, hints, .. }) = opinion {
            units.extend(
                reading
                    .top
                    .iter()
                    .take(8)
                    .enumerate()
                    .filter(|(rank, top)| *rank < 2 || top.1 > -8.0)
                    .map(|(_, top)| top.0),
            );
            let mut hints: Vec<&Hint> = hints.iter().flat_map(|hints| &hints.tokens).collect();
            let worth = |hint: &Hint| hint.log_prob.exp() + 0.3 * hint.shares[1];
            hints.retain(|hint| worth(hint) > 1e-3 && !units.contains(&hint.token));
            hints.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
            units.extend(hints.iter().take(5).map(|hint| hint.token));
        }
        if let Some(votes) = votes {
            let floor = votes.total.weight() * 1e-3;
            units.extend(
                votes
                    .units
                    .iter()
                    .take(if opinion.is_some() { 9 } else { 5 })
                    .filter(|vote| vote.1.weight() > floor)
                    .map(|vote| vote.0),
            );
            // Where the model is unsure, the names nearest the cursor are worth asking about too.
            if opinion.is_none_or(|opinion| opinion.reading.top.first().is_some_and(|top| top.1 < -0.2)) {
                let word = point.word();
                let space = opinion.is_some_and(|opinion| {
                    opinion.reading.top.first().is_some_and(|top| self.units.bytes(top.0).starts_with(b" "))
                });
                let (lead, word) =
                    if space && point.pending.is_empty() { (&b" "[..], &[][..]) } else { (point.pending, word) };
                let names = self.page.body().names.all().filter_map(|name| name.as_bytes().strip_prefix(word));
                let wanted = if opinion.is_some() { 4 } else { usize::from(!word.is_empty()) };
                units.extend(
                    names
                        .filter(|rest| !rest.is_empty())
                        .take(wanted)
                        .filter_map(|rest| self.units.first(&[lead, rest].concat())),
                );
            }
        }
        if point.pending.is_empty() {
            units.extend(self.units.first(b"\n"));
        }
        let mut distinct = Vec::with_capacity(units.len());
        for unit in units {
            let bytes = self.units.bytes(unit);
            if !distinct.contains(&unit) && (bytes.starts_with(point.pending) || point.pending.starts_with(bytes)) {
                distinct.push(unit);
            }
        }
        distinct
    }

    pub fn table(&mut self, point: Point, votes: Option<&Votes>, opinion: Option<Opinion>) -> Table {
        let units = self.candidates(point, votes, opinion);
        let mut log_probs: Vec<[f32; 2]> =
            units.iter().map(|&unit| opinion.map_or([0.0; 2], |opinion| opinion.log_probs(unit))).collect();
        let rest = [0, 1].map(|stage| (1.0 - log_probs.iter().map(|pair| pair[stage].exp()).sum::<f32>()).max(1e-5));
        log_probs.push(if opinion.is_some() { rest.map(f32::ln) } else { [0.0; 2] });
        let mut table = Table {
            priors: log_probs.iter().map(|pair| pair[0]).collect(),
            units,
            features: Vec::new(),
            rest: rest[1],
        };
        let hints = opinion.and_then(|opinion| opinion.hints);
        if votes.is_none() && hints.is_none() {
            return table;
        }

        // How improbable the model finds a name that it has never seen says little, so the prior has a floor.
        table.priors.iter_mut().for_each(|prior| *prior = prior.max(-9.0));
        let nesting = Nesting::of(point.line, &self.page.language().quotes);
        let position = self.position(point, &nesting);
        let totals = votes.map(|votes| totals(&votes.total));
        let canonical = self.units.first(point.pending);
        table.features.reserve(log_probs.len() * FEATURES);
        for (row, &[base, adapted]) in log_probs.iter().enumerate() {
            let unit = table.units.get(row).copied();
            let bytes = unit.map(|unit| self.units.bytes(unit));
            let features = &mut table.features;
            features.extend(position);
            features.extend(self.shape(point, &nesting, bytes, unit == canonical));
            features.extend(opinion.map_or([0.0; MODEL], |opinion| model(opinion, base, rest[0])));
            features.extend(hints.map_or([0.0; ADAPTER], |hints| adapter(hints, unit, adapted)));
            if let (Some(votes), Some(totals)) = (votes, totals) {
                features.extend(totals);
                features.extend(share(votes, unit));
                features.extend(self.names(point, bytes));
            }
            features.resize((row + 1) * FEATURES, 0.0);
        }
        table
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
            f32::from(next.starts_with(['.', '&', '|', '+', '?', ':', '{'])),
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
    fn names(&self, point: Point, unit: Option<&[u8]>) -> [f32; 10] {
        let (Some(unit), Some(recall)) = (unit, &self.recall) else { return [0.0; 10] };
        let (added, names) = (point.addition(unit), &self.page.body().names);
        let line = [point.line, added].concat();
        let ends_word = added.first().is_some_and(|&byte| !is_word(byte)) && !point.word().is_empty();
        let word = &line[text::word_start(&line)..];
        let (begun, ended) =
            (if word.is_empty() { Default::default() } else { names.starting_with(word) }, names.get(point.word()));
        // The word with the sign before it, or the last word with the signs after it.
        let start = text::word_start(&line[..if word.is_empty() { point.line.len() } else { line.len() }]);
        let piece = &line[start.saturating_sub(1).max(line.len() - line.trim_ascii_start().len())..];
        [
            (begun.count as f32).ln_1p() / 3.0,
            begun.above,
            begun.below,
            begun.undeclared,
            begun.unused,
            f32::from(!word.is_empty() && names.get(word).count > 0),
            f32::from(ends_word),
            f32::from(ended.count > 0),
            f32::from(!word.is_empty() && recall.shelf.holds(word)),
            f32::from(!piece.is_empty() && recall.shelf.holds(piece)),
        ]
    }
}

fn model(opinion: Opinion, log_prob: f32, rest: f32) -> [f32; MODEL] {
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
        rest.ln() / 6.0,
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

fn share(votes: &Votes, unit: Option<u32>) -> [f32; COUNTS + LIKENESSES + 4] {
    let Some((_, vote)) = votes.units.iter().find(|vote| Some(vote.0) == unit) else { return [0.0; _] };
    let counts = vote.counts.iter().zip(votes.total.counts).map(|(count, total)| count / (total + 0.5));
    let share = vote.weight() / votes.total.weight();
    let weights =
        [share, (share * 1e3).ln_1p() / 5.0, vote.weight().ln_1p() / 8.0, vote.weights[0] / votes.total.weight()];
    let mut all = counts.chain(vote.likeness).chain(weights);
    std::array::from_fn(|_| all.next().unwrap_or_default())
}
