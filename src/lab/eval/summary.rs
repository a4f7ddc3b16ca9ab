//! The figures of a run over holes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::holes::Kind;
use super::run::{self, Moment, Outcome, Plan};
use super::stats::{Estimate, Latency, ratio};
use super::subject::Row;
use crate::base::{Report, Result, text};
use crate::completion::Spent;

/// The time within which a suggestion feels immediate.
pub(super) const PROMPT_MS: f64 = 100.0;

/// One row's figures on some of the holes. Intervals are 95%, by bootstrap over files.
#[derive(Debug, Clone, Serialize)]
pub struct Figures {
    pub holes: usize,
    pub exact_percent: Option<Estimate>,
    /// Lines that were exactly right, within 100 ms.
    pub exact_within_100_ms_percent: Option<Estimate>,
    /// Characters offered within 100 ms before the first wrong one, for each hole.
    pub right_characters_within_100_ms: Option<Estimate>,
    /// One minus the Levenshtein distance over the longer length.
    pub edit_similarity_percent: Option<Estimate>,
    /// Nats for each identifier that starts in the hole. Only for the engine.
    pub identifier_cross_entropy: Option<Estimate>,
    /// Nats for each token of the hole. Only for the engine.
    pub token_cross_entropy: Option<Estimate>,
    /// Holes for which something was shown.
    pub shown_percent: Option<Estimate>,
    /// Shown suggestions in which every character was right, and that do not stop inside a word.
    pub shown_right_percent: Option<Estimate>,
    /// Shown suggestions with a name that is nowhere in the project.
    pub invented_percent: Option<Estimate>,
    /// Replies that came within 100 ms.
    pub within_100_ms_percent: Option<Estimate>,
    #[serde(flatten)]
    pub latency: Latency,
}

/// One row's results.
#[derive(Debug, Clone, Serialize)]
pub struct RowReport {
    pub name: String,
    /// On all the holes that came after a pause, as are the languages and kinds.
    #[serde(flatten)]
    pub figures: Figures,
    pub languages: BTreeMap<&'static str, Figures>,
    pub kinds: BTreeMap<Kind, Figures>,
    pub moments: BTreeMap<Moment, Figures>,
    /// Points of exact lines gained over each other row, paired by hole.
    pub exact_gain_over: BTreeMap<String, Estimate>,
    pub mean_ms: f64,
    /// Where that time went, if the row says.
    pub spent: Option<Spent>,
    /// The times of the right lines, shortest first.
    #[serde(skip)]
    pub(super) right_at: Vec<f64>,
}

/// The results of `eval holes`.
#[derive(Debug, Clone, Serialize)]
pub struct HolesReport {
    pub rows: Vec<RowReport>,
}

impl Outcome {
    fn is_exact(&self) -> bool {
        self.offered.as_ref().map_or("", |offered| &offered.0) == self.answer
    }

    fn is_right_so_far(&self) -> bool {
        let is_word = |byte: Option<&u8>| byte.is_some_and(|&byte| text::is_word(byte));
        let rest = self.answer.strip_prefix(self.new_text());
        rest.is_some_and(|rest| !(is_word(self.new_text().as_bytes().last()) && is_word(rest.as_bytes().first())))
    }

    fn new_text(&self) -> &str {
        self.offered.as_ref().map_or("", |offered| &offered.1)
    }
}

fn figures(outcomes: &[&Outcome]) -> Figures {
    let mean = |top: &dyn Fn(&Outcome) -> f64| ratio(outcomes.iter().map(|o| (o.file, top(o), 1.0)));
    let share = |test: &dyn Fn(&Outcome) -> bool| mean(&|o| 100.0 * f64::from(test(o)));
    let of_shown = |test: &dyn Fn(&Outcome) -> bool| {
        ratio(outcomes.iter().filter(|o| o.offered.is_some()).map(|o| (o.file, 100.0 * f64::from(test(o)), 1.0)))
    };
    let loss = |which: usize| {
        ratio(outcomes.iter().filter_map(|o| o.losses.map(|losses| (o.file, losses[which].0, losses[which].1))))
    };
    let prompt = |o: &Outcome| o.millis <= PROMPT_MS;
    Figures {
        holes: outcomes.len(),
        exact_percent: share(&Outcome::is_exact),
        exact_within_100_ms_percent: share(&|o| o.is_exact() && prompt(o)),
        right_characters_within_100_ms: mean(&|o| {
            f64::from(prompt(o)) * text::shared_prefix(o.new_text().chars(), o.answer.chars()) as f64
        }),
        edit_similarity_percent: mean(&|o| {
            100.0 * strsim::normalized_levenshtein(o.offered.as_ref().map_or("", |offered| &offered.0), &o.answer)
        }),
        identifier_cross_entropy: loss(0),
        token_cross_entropy: loss(1),
        shown_percent: share(&|o| o.offered.is_some()),
        shown_right_percent: of_shown(&Outcome::is_right_so_far),
        invented_percent: of_shown(&|o| o.invented),
        within_100_ms_percent: share(&prompt),
        latency: Latency::of(&outcomes.iter().map(|o| o.millis).collect::<Vec<_>>()),
    }
}

fn by<K: Ord>(outcomes: &[&Outcome], key: impl Fn(&Outcome) -> K) -> BTreeMap<K, Figures> {
    let mut groups: BTreeMap<K, Vec<&Outcome>> = BTreeMap::new();
    for outcome in outcomes.iter() {
        groups.entry(key(outcome)).or_default().push(outcome);
    }
    groups.into_iter().map(|(key, group)| (key, figures(&group))).collect()
}

/// Puts the plan's holes to every row.
pub fn holes(plan: &Plan, rows: &[Row], report: Report) -> Result<HolesReport> {
    let all = run::run(plan, rows, report)?;
    let has_warm = all.iter().flatten().any(|outcome| outcome.moment == Moment::Warm);
    let main: Vec<Vec<&Outcome>> =
        all.iter().map(|row| row.iter().filter(|o| o.moment == Moment::Warm || !has_warm).collect()).collect();
    let summarise = |index: usize| {
        let ours = &main[index];
        let gain = |other: usize| {
            ratio(
                ours.iter()
                    .zip(&main[other])
                    .map(|(a, b)| (a.file, 100.0 * (f64::from(a.is_exact()) - f64::from(b.is_exact())), 1.0)),
            )
        };
        let mean = |part: &dyn Fn(&Outcome) -> Option<f64>| {
            ours.iter().map(|o| part(o)).sum::<Option<f64>>().map(|sum| sum / ours.len().max(1) as f64)
        };
        let spent = || {
            Some(Spent {
                prompt_ms: mean(&|o| Some(o.spent?.prompt_ms))?,
                generate_ms: mean(&|o| Some(o.spent?.generate_ms))?,
                weigh_ms: mean(&|o| Some(o.spent?.weigh_ms))?,
            })
        };
        let mut right_at: Vec<f64> = ours.iter().filter(|o| o.is_exact()).map(|o| o.millis).collect();
        right_at.sort_by(f64::total_cmp);
        RowReport {
            name: rows[index].name.clone(),
            figures: figures(ours),
            languages: by(ours, |o| o.language),
            kinds: by(ours, |o| o.kind),
            moments: by(&all[index].iter().collect::<Vec<_>>(), |o| o.moment),
            exact_gain_over: (0..rows.len())
                .filter(|&other| other != index)
                .filter_map(|other| Some((rows[other].name.clone(), gain(other)?)))
                .collect(),
            mean_ms: mean(&|o| Some(o.millis)).unwrap_or(0.0),
            spent: spent(),
            right_at,
        }
    };
    Ok(HolesReport { rows: (0..rows.len()).map(summarise).collect() })
}
