//! What the language model predicts, before adaptation.

use super::named::features;
use super::{Candidate, Input, Source};
use crate::model::Units;

/// The most tokens that are proposed. After the first two, each must have this log-probability.
const PROPOSED: usize = 8;
const LEAST_LOG_PROB: f32 = -8.0;

pub(super) struct BaseModel;

features! {
    struct Row {
        is_on: f32,
        log_prob: f32,
        high_log_prob: f32,
        probability: f32,
        is_best: f32,
        best_probability: f32,
        log_uncertainty: f32,
        log_rest: f32,
        end_probability: f32,
        prompt_length: f32,
    }
}

impl Source for BaseModel {
    const NAME: &str = "model";
    type Row = Row;

    fn propose(input: &Input, _: &mut dyn Units, proposed: &mut Vec<u32>) {
        let Some(prediction) = input.prediction else { return };
        for (rank, &(token, log_prob)) in prediction.output.top.iter().take(PROPOSED).enumerate() {
            if rank < 2 || log_prob > LEAST_LOG_PROB {
                proposed.push(token);
            }
        }
    }

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let prediction = input.prediction?;
        let output = prediction.output;
        let best = output.top.first().map_or(output.end, |&(_, log_prob)| log_prob.max(output.end));
        let log_rest = candidates.last()?.base_log_prob;
        let row = |&Candidate { base_log_prob: log_prob, .. }| Row {
            is_on: 1.0,
            log_prob: log_prob.max(-24.0) / 8.0,
            high_log_prob: log_prob.max(-4.0) / 3.0,
            probability: log_prob.exp(),
            is_best: (log_prob >= best - 1e-4).into(),
            best_probability: best.exp(),
            log_uncertainty: (1.0 - best.exp()).max(1e-4).ln() / 5.0,
            log_rest: log_rest / 6.0,
            end_probability: output.end.exp(),
            prompt_length: (prediction.prompt_tokens.clamp(32, 448) as f32 / 128.0).ln(),
        };
        Some(candidates.iter().map(row).collect())
    }
}
