//! An adapted output layer, and what it says about a position.

use std::sync::Arc;

use super::AdapterGraphs;
use crate::base::Result;
use crate::model::{Head, ModelOutput, TokenId, log_sum_exp};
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
pub(crate) struct AdaptedToken {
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
pub(crate) struct AdapterOutput {
    /// The tokens that agree with the pending text, in the order of their ids.
    pub tokens: Vec<AdaptedToken>,
    /// What adaptation adds to the log-probability of every other token.
    pub others: f32,
    pub nearest: f32,
}

impl AdapterOutput {
    pub fn get(&self, token: TokenId) -> Option<&AdaptedToken> {
        self.tokens
            .binary_search_by_key(&token, |adapted_token| adapted_token.token)
            .ok()
            .map(|index| &self.tokens[index])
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

    pub fn apply(&mut self, graphs: &mut AdapterGraphs, hidden: &[f32]) -> Result<Applied<'_>> {
        let columns = hidden.len() / self.head.state_width;
        self.binding.set("hidden", &[columns, self.head.state_width], hidden.to_vec())?;
        let results = graphs.apply.run(&mut self.binding, ["logits", "shifts", "likeness"], &Interrupt::default())?;
        Ok(Applied { adapter: self, results, columns })
    }
}

impl Applied<'_> {
    pub fn adapter_output(&self, column: usize, output: &ModelOutput, pending: &[u8]) -> AdapterOutput {
        let Adapter { head, tokens, counts, labels, .. } = self.adapter;
        let [logits, shifts, likeness] =
            self.results.each_ref().map(|result| result.floats()[column..].iter().step_by(self.columns));
        let allowed: Vec<bool> = tokens.iter().map(|&token| head.vocabulary.agrees(token, pending)).collect();
        let adapted_token = |(((&token, &count), logit), &shift): (((&TokenId, &f32), &f32), &f32)| {
            let base = if token == head.vocabulary.line_end { output.end } else { logit - output.normaliser };
            AdaptedToken { token, count, shift, log_prob: base + shift, ..AdaptedToken::default() }
        };
        let mut adapter_output: Vec<AdaptedToken> =
            tokens.iter().zip(counts).zip(logits).zip(shifts).map(adapted_token).collect();

        let neighbours = likeness.zip(labels).filter(|&(_, &label)| allowed[label]);
        let nearest = neighbours.clone().map(|(&cosine, _)| cosine).fold(0.0, f32::max);
        let mut totals = [1e-6; 2];
        for (&cosine, &label) in neighbours {
            adapter_output[label].nearest = adapter_output[label].nearest.max(cosine);
            let soft = (SHARPNESS[0] * (cosine - nearest)).exp();
            for (index, weight) in [soft, soft.powi((SHARPNESS[1] / SHARPNESS[0]) as i32)].into_iter().enumerate() {
                adapter_output[label].shares[index] += weight;
                totals[index] += weight;
            }
        }
        let mut adapter_output: Vec<AdaptedToken> = adapter_output
            .into_iter()
            .zip(allowed)
            .filter_map(|(adapted_token, allowed)| allowed.then_some(adapted_token))
            .collect();
        let untouched = 1.0
            - adapter_output
                .iter()
                .map(|adapted_token| (adapted_token.log_prob - adapted_token.shift).exp())
                .sum::<f32>();
        let normaliser = log_sum_exp(
            adapter_output.iter().map(|adapted_token| adapted_token.log_prob).chain([untouched.max(1e-4).ln()]),
        );
        for adapted_token in &mut adapter_output {
            adapted_token.log_prob -= normaliser;
            adapted_token.shares = [0, 1].map(|index| adapted_token.shares[index] / totals[index]);
        }
        adapter_output.sort_unstable_by_key(|adapted_token| adapted_token.token);
        AdapterOutput { tokens: adapter_output, others: -normaliser, nearest }
    }
}
