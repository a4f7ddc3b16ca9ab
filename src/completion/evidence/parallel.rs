//! How the lines that run parallel to this one would have it go on: verbatim, and with the names that differ swapped.

use super::named::features;
use super::{Candidate, Input, Source};
use crate::memory::recall::{MEASURES, Vote};

pub(super) struct ParallelLines;

features! {
    struct Row {
        verbatim_best_line: [f32; MEASURES],
        verbatim_share: f32,
        verbatim_log_share: f32,
        verbatim_weight: f32,
        verbatim_total_weight: f32,
        swapped_best_line: [f32; MEASURES],
        swapped_share: f32,
        swapped_log_share: f32,
        swapped_weight: f32,
        swapped_total_weight: f32,
    }
}

impl Source for ParallelLines {
    const NAME: &str = "parallel";
    type Row = Row;

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let (votes, none) = (input.votes?, Vote::default());
        let [verbatim_total_weight, swapped_total_weight] = votes.total.analogies.map(|weight| weight.ln_1p() / 10.0);
        let row = |candidate: &Candidate| {
            let vote = candidate.unit.and_then(|unit| votes.get(unit)).unwrap_or(&none);
            let [_, verbatim_share, swapped_share] = votes.shares(vote);
            let [verbatim_weight, swapped_weight] = vote.analogies.map(|weight| weight.ln_1p() / 10.0);
            let [(verbatim_best_line, _), (swapped_best_line, _)] = vote.strongest;
            Row {
                verbatim_best_line,
                verbatim_share,
                verbatim_log_share: (verbatim_share * 1e3).ln_1p() / 5.0,
                verbatim_weight,
                verbatim_total_weight,
                swapped_best_line,
                swapped_share,
                swapped_log_share: (swapped_share * 1e3).ln_1p() / 5.0,
                swapped_weight,
                swapped_total_weight,
            }
        };
        Some(candidates.iter().map(row).collect())
    }
}
