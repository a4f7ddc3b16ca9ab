//! Sums up the verdicts on whole tokens.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::beam::Verdict;
use super::run::{Hole, Outcome};
use super::{Class, TokenRow};
use crate::lab::eval::stats::{Estimate, ratio};

/// One row's figures on one class of tokens. Each is `None` if there are no such holes.
#[derive(Debug, Clone)]
pub struct TokenFigures {
    pub holes: usize,
    pub cross_entropy: Option<Estimate>,
    /// MRR@10, from 0 to 100.
    pub mrr: Option<Estimate>,
    /// Recall@10, from 0 to 100.
    pub recall: Option<Estimate>,
    /// By how many percent the cross entropy is below each other row's, paired by hole.
    pub cut_percent: BTreeMap<String, Estimate>,
}

impl Serialize for TokenFigures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serde_json::json!({"holes": self.holes, "cut_percent": self.cut_percent});
        for (name, estimate) in [("cross_entropy", self.cross_entropy), ("mrr", self.mrr), ("recall", self.recall)] {
            fields[name] = estimate.map(|estimate| estimate.value).into();
            fields[format!("{name}_interval")] = estimate.map(|estimate| vec![estimate.low, estimate.high]).into();
        }
        fields.serialize(serializer)
    }
}

/// One row's figures.
#[derive(Debug, Clone, Serialize)]
pub struct TokenRowReport {
    pub all: TokenFigures,
    pub identifiers: TokenFigures,
    /// On numbers, strings, truth values and nulls.
    pub literals: TokenFigures,
    /// The mean time of a file's adaptation, on one thread. A transformer's rows share the windows that it has read.
    pub adapt_ms: f64,
}

/// The result of [`tokens`](super::tokens).
#[derive(Debug, Clone, Serialize)]
pub struct TokensReport {
    pub model: String,
    pub files: usize,
    #[serde(serialize_with = "as_object")]
    pub rows: Vec<(String, TokenRowReport)>,
}

fn as_object<S: Serializer>(rows: &[(String, TokenRowReport)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(rows.iter().map(|(name, row)| (name, row)))
}

impl TokensReport {
    /// `outcomes` has each file's outcome for each row.
    pub(super) fn new(model: &str, rows: &[TokenRow], holes: &[&[Hole]], outcomes: &[Vec<Outcome>]) -> Self {
        let figures = |row: usize, class: Option<Class>| {
            let places = holes.iter().enumerate().flat_map(|(file, holes)| (0..holes.len()).map(move |at| (file, at)));
            let places: Vec<_> =
                places.filter(|&(file, at)| class.is_none_or(|class| holes[file][at].class == class)).collect();
            let verdicts = |row: usize| places.iter().map(move |&(file, at)| (file, outcomes[file][row].verdicts[at]));
            let mean = |of: fn(Verdict) -> f64| ratio(verdicts(row).map(|(file, verdict)| (file, of(verdict), 1.0)));
            let cut = |other: usize| {
                let pairs = verdicts(row).zip(verdicts(other));
                let cut = ratio(
                    pairs.map(|((file, own), (_, theirs))| (file, 100.0 * (theirs.nats - own.nats), theirs.nats)),
                );
                Some((rows[other].to_string(), cut?))
            };
            TokenFigures {
                holes: places.len(),
                cross_entropy: mean(|verdict| verdict.nats),
                mrr: mean(|verdict| verdict.rank.map_or(0.0, |rank| 100.0 / rank as f64)),
                recall: mean(|verdict| verdict.rank.map_or(0.0, |_| 100.0)),
                cut_percent: (0..rows.len()).filter(|&other| other != row).filter_map(cut).collect(),
            }
        };
        let row = |(row, name): (usize, &TokenRow)| {
            let [all, identifiers, literals] =
                [None, Some(Class::Identifier), Some(Class::Literal)].map(|class| figures(row, class));
            let seconds = outcomes.iter().map(|file| file[row].adapting.as_secs_f64()).sum::<f64>();
            (
                name.to_string(),
                TokenRowReport { all, identifiers, literals, adapt_ms: 1e3 * seconds / outcomes.len() as f64 },
            )
        };
        Self { model: model.into(), files: holes.len(), rows: rows.iter().enumerate().map(row).collect() }
    }
}
