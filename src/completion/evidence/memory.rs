//! What followed the last words of the line elsewhere in the project.

use super::named::{Features, features};
use super::{Candidate, Input, Source};
use crate::memory::recall::{COUNTS, LEVELS, LIKENESSES, Vote, Votes};
use crate::model::Units;

pub(super) struct Memory;

features! {
    struct Row {
        total_counts: [f32; COUNTS],
        best_likeness: [f32; LIKENESSES],
        is_on: f32,
        total_weight: f32,
        /// For each length of context, how many ways it went on: in this file, and anywhere.
        variety: [f32; 2 * LEVELS.len()],
        agreement: [f32; 3],
        nearby_variety: f32,
        count_shares: [f32; COUNTS],
        likeness: [f32; LIKENESSES],
        share: f32,
        log_share: f32,
        weight: f32,
        share_in_file: f32,
    }
}

impl Source for Memory {
    const NAME: &str = "memory";
    type Row = Row;

    fn propose(input: &Input, _: &mut dyn Units, proposed: &mut Vec<u32>) {
        let Some(votes) = input.votes else { return };
        let best = votes.units.iter().take(if input.prediction.is_some() { 9 } else { 5 });
        proposed.extend(best.filter(|(_, vote)| votes.standing(vote) > 1e-3).map(|(unit, _)| unit));
    }

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let votes = input.votes?;
        let common = common(votes);
        let row = |candidate: &Candidate| {
            let Some(vote) = candidate.unit.and_then(|unit| votes.get(unit)) else { return common };
            let [share, ..] = votes.shares(vote);
            Row {
                count_shares: std::array::from_fn(|index| vote.counts[index] / (votes.total.counts[index] + 0.5)),
                likeness: vote.likeness,
                share,
                log_share: (share * 1e3).ln_1p() / 5.0,
                weight: vote.weight().ln_1p() / 8.0,
                share_in_file: vote.weights[0] / (votes.total.weight() + 1e-6),
                ..common
            }
        };
        Some(candidates.iter().map(row).collect())
    }
}

/// How much the memory knows, and how far it disagrees with itself. Where every earlier line went its own way, this one
/// will too.
fn common(votes: &Votes) -> Row {
    let all = || votes.units.iter().map(|(_, vote)| vote);
    let distinct = |has: &dyn Fn(&Vote) -> bool| (all().filter(|vote| has(vote)).count() as f32).ln_1p() / 2.0;
    let variety = |index: usize| {
        let tiers = if index.is_multiple_of(2) { 1 } else { usize::MAX };
        distinct(&|vote| vote.counts[index / 2..].iter().step_by(LEVELS.len()).take(tiers).any(|&count| count > 0.0))
    };
    Row {
        total_counts: votes.total.counts.map(|count| count.ln_1p() / 3.0),
        best_likeness: votes.total.likeness,
        is_on: 1.0,
        total_weight: votes.total.weight().ln_1p() / 8.0,
        variety: std::array::from_fn(variety),
        agreement: std::array::from_fn(|kind| all().map(|vote| votes.shares(vote)[kind].powi(2)).sum()),
        nearby_variety: distinct(&|vote| vote.likeness[LIKENESSES - 1] > 0.2),
        ..Row::ZERO
    }
}
