//! An adapted output layer, and what it says about a position.

use std::sync::Arc;

use super::Learner;
use crate::error::Result;
use crate::model::{Head, Reading, TokenId, log_sum_exp};
use crate::runtime::{Binding, Buffer, Interrupt};

/// How sharply the nearer support positions outvote the farther.
const SHARPNESS: [f32; 2] = [10.0, 30.0];

pub(crate) struct Adapter {
    pub(super) head: Arc<Head>,
    /// Holds the weights on the device.
    pub(super) binding: Binding,
    /// The token of each row, the line end first.
    pub(super) tokens: Vec<TokenId>,
    pub(super) counts: Vec<f32>,
    /// The row of each support position's token.
    pub(super) labels: Vec<usize>,
}

/// What the adapter says about one of its tokens.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Hint {
    pub token: TokenId,
    /// After adaptation.
    pub log_prob: f32,
    /// What adaptation added to the logit.
    pub shift: f32,
    /// How often the token is in the support.
    pub count: f32,
    /// The cosine to the nearest support position that it followed.
    pub nearest: f32,
    /// Its share of the support positions, weighted by their nearness at each of [`SHARPNESS`].
    pub shares: [f32; 2],
}

/// What the adapter says about one position.
#[derive(Debug, Clone)]
pub(crate) struct Hints {
    /// The tokens that agree with the pending text, in the order of their ids.
    pub tokens: Vec<Hint>,
    /// What adaptation adds to the log-probability of every other token.
    pub others: f32,
    pub nearest: f32,
}

impl Hints {
    pub fn get(&self, token: TokenId) -> Option<&Hint> {
        self.tokens.binary_search_by_key(&token, |hint| hint.token).ok().map(|index| &self.tokens[index])
    }
}

/// The adapter's results for several positions.
pub(crate) struct Applied<'a> {
    adapter: &'a Adapter,
    results: [Buffer; 3],
    columns: usize,
}

impl Adapter {
    /// How many support positions it learned from.
    pub fn positions(&self) -> usize {
        self.labels.len()
    }

    pub fn apply(&mut self, learner: &mut Learner, hidden: &[f32]) -> Result<Applied<'_>> {
        let columns = hidden.len() / self.head.state_width;
        self.binding.set("hidden", &[columns, self.head.state_width], hidden.to_vec())?;
        let results = learner.apply.run(&mut self.binding, ["logits", "shifts", "likeness"], &Interrupt::default())?;
        Ok(Applied { adapter: self, results, columns })
    }
}

impl Applied<'_> {
    pub fn hints(&self, column: usize, reading: &Reading, pending: &[u8]) -> Hints {
        let Adapter { head, tokens, counts, labels, .. } = self.adapter;
        let [logits, shifts, likeness] =
            self.results.each_ref().map(|result| result.floats()[column..].iter().step_by(self.columns));
        let allowed: Vec<bool> = tokens.iter().map(|&token| head.vocabulary.agrees(token, pending)).collect();
        let hint = |(((&token, &count), logit), &shift): (((&TokenId, &f32), &f32), &f32)| {
            let base = if token == head.vocabulary.line_end { reading.end } else { logit - reading.normaliser };
            Hint { token, count, shift, log_prob: base + shift, ..Hint::default() }
        };
        let mut hints: Vec<Hint> = tokens.iter().zip(counts).zip(logits).zip(shifts).map(hint).collect();

        let neighbours = likeness.zip(labels).filter(|&(_, &label)| allowed[label]);
        let nearest = neighbours.clone().map(|(&cosine, _)| cosine).fold(0.0, f32::max);
        let mut totals = [1e-6; 2];
        for (&cosine, &label) in neighbours {
            hints[label].nearest = hints[label].nearest.max(cosine);
            let soft = (SHARPNESS[0] * (cosine - nearest)).exp();
            for (index, weight) in [soft, soft.powi((SHARPNESS[1] / SHARPNESS[0]) as i32)].into_iter().enumerate() {
                hints[label].shares[index] += weight;
                totals[index] += weight;
            }
        }
        let mut hints: Vec<Hint> =
            hints.into_iter().zip(allowed).filter_map(|(hint, allowed)| allowed.then_some(hint)).collect();
        let untouched = 1.0 - hints.iter().map(|hint| (hint.log_prob - hint.shift).exp()).sum::<f32>();
        let normaliser = log_sum_exp(hints.iter().map(|hint| hint.log_prob).chain([untouched.max(1e-4).ln()]));
        for hint in &mut hints {
            hint.log_prob -= normaliser;
            hint.shares = [0, 1].map(|index| hint.shares[index] / totals[index]);
        }
        hints.sort_unstable_by_key(|hint| hint.token);
        Hints { tokens: hints, others: -normaliser, nearest }
    }
}
