//! What the output layer predicts once TSSA has adapted it.

use super::named::features;
use super::{Candidate, Input, Source};
use crate::adapt::AdaptedToken;
use crate::model::Units;

const PROPOSED: usize = 5;

pub(super) struct Adapter;

features! {
    struct Row {
        is_on: f32,
        /// The cosine to the nearest support position of all.
        best_similarity: f32,
        shift_of_others: f32,
        log_prob: f32,
        probability: f32,
        shift: f32,
        support_count: f32,
        similarity: f32,
        neighbour_shares: [f32; 2],
        log_neighbour_share: f32,
    }
}

impl Source for Adapter {
    const NAME: &str = "adapter";
    type Row = Row;

    fn propose(input: &Input, _: &mut dyn Units, proposed: &mut Vec<u32>) {
        let Some(adapter_output) = input.prediction.and_then(|prediction| prediction.adapter_output) else { return };
        let worth = |adapted_token: &AdaptedToken| adapted_token.log_prob.exp() + 0.3 * adapted_token.shares[1];
        let mut best: Vec<&AdaptedToken> = adapter_output
            .tokens
            .iter()
            .filter(|adapted_token| worth(adapted_token) > 1e-3 && !proposed.contains(&adapted_token.token))
            .collect();
        best.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        proposed.extend(best.iter().take(PROPOSED).map(|adapted_token| adapted_token.token));
    }

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let adapter_output = input.prediction?.adapter_output?;
        let row = |candidate: &Candidate| {
            let adapted_token = candidate.unit.and_then(|unit| adapter_output.get(unit)).copied().unwrap_or_default();
            Row {
                is_on: 1.0,
                best_similarity: adapter_output.nearest,
                shift_of_others: adapter_output.others / 2.0,
                log_prob: candidate.adapted_log_prob.max(-24.0) / 8.0,
                probability: candidate.adapted_log_prob.exp(),
                shift: adapted_token.shift / 4.0,
                support_count: adapted_token.count.ln_1p() / 2.0,
                similarity: adapted_token.nearest,
                neighbour_shares: adapted_token.shares,
                log_neighbour_share: (adapted_token.shares[0] * 1e3).ln_1p() / 5.0,
            }
        };
        Some(candidates.iter().map(row).collect())
    }
}
