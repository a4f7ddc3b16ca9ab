//! Gathers the candidates for the next token from each part of the engine.
//!
//! A part that is off gives neither candidates nor features.

mod features;

pub(crate) use self::features::FEATURES;
use crate::adapt::{Hint, Hints};
use crate::memory::Shelf;
use crate::memory::recall::{Recall, Units, Votes};
use crate::model::{Head, Reading};
use crate::page::Page;
use crate::text;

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
            units.extend(
                votes
                    .units
                    .iter()
                    .take(if opinion.is_some() { 9 } else { 5 })
                    .filter(|vote| votes.standing(&vote.1) > 1e-3)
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
        table.features = self.features(point, &table.units, &log_probs, votes, opinion);
        table
    }
}
