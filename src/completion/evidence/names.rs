//! Whether the word that a candidate starts, continues or ends is a name in use.

use super::named::{Features, features};
use super::{Candidate, Input, Source};
use crate::base::text::{self, is_word};
use crate::model::Units;

/// Below this log-probability of its best token, the model is unsure.
const SURE: f32 = -0.2;

pub(super) struct Names;

features! {
    struct Row {
        /// Of the names in this file that start with the word.
        count: f32,
        nearness_above: f32,
        nearness_below: f32,
        undeclared: f32,
        unused: f32,
        is_name: f32,
        ends_word: f32,
        follows_name: f32,
        /// In the related files, and in the others.
        word_counts: [f32; 2],
        counts_with_sign: [f32; 2],
        part_nearness: [f32; 3],
    }
}

impl Source for Names {
    const NAME: &str = "names";
    type Row = Row;

    /// Where the model is unsure, the names nearest the cursor are worth asking about too.
    fn propose(input: &Input, units: &mut dyn Units, proposed: &mut Vec<u32>) {
        let Input { context, prefix, prediction, .. } = input;
        let best = prediction.and_then(|prediction| prediction.output.top.first());
        if input.votes.is_none() || (prediction.is_some() && best.is_none_or(|&(_, log_prob)| log_prob >= SURE)) {
            return;
        }
        let starts_new_word =
            prefix.pending.is_empty() && best.is_some_and(|&(token, _)| units.bytes(token).starts_with(b" "));
        let (lead, word) = if starts_new_word { (&b" "[..], &[][..]) } else { (prefix.pending, prefix.word()) };
        let wanted = if prediction.is_some() { 4 } else { usize::from(!word.is_empty()) };
        let rests = context.body().names.all().filter_map(|name| name.as_bytes().strip_prefix(word));
        for rest in rests.filter(|rest| !rest.is_empty()).take(wanted) {
            proposed.extend(units.first(&[lead, rest].concat()));
        }
    }

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let project = input.votes.and(input.project)?;
        let (prefix, names) = (input.prefix, &input.context.body().names);
        let counts = |text: &[u8]| {
            let counts = if text.is_empty() { [0; 2] } else { project.counts(text) };
            counts.map(|count| (count as f32).ln_1p() / 2.0)
        };
        let row = |candidate: &Candidate| {
            let Some(bytes) = candidate.bytes else { return Row::ZERO };
            let added = prefix.addition(bytes);
            let line = [prefix.line, added].concat();
            let word = &line[text::word_start(&line)..];
            let usage = if word.is_empty() { Default::default() } else { names.starting_with(word) };
            // The word with the sign before it, or the last word with the signs after it.
            let start = text::word_start(&line[..if word.is_empty() { prefix.line.len() } else { line.len() }]);
            let with_sign = &line[start.saturating_sub(1).max(line.len() - line.trim_ascii_start().len())..];
            Row {
                count: (usage.count as f32).ln_1p() / 3.0,
                nearness_above: usage.above,
                nearness_below: usage.below,
                undeclared: usage.undeclared,
                unused: usage.unused,
                is_name: (!word.is_empty() && names.get(word).count > 0).into(),
                ends_word: (added.first().is_some_and(|&byte| !is_word(byte)) && !prefix.word().is_empty()).into(),
                follows_name: (names.get(prefix.word()).count > 0).into(),
                word_counts: counts(word),
                counts_with_sign: counts(with_sign),
                part_nearness: names.part_nearness(&line[line.len().saturating_sub(120)..]),
            }
        };
        Some(candidates.iter().map(row).collect())
    }
}
