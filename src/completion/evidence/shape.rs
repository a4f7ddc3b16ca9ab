//! What kind of text a candidate is, and what it would do to the line.

use super::named::{Features, features};
use super::{Candidate, Input, Source};
use crate::base::text::is_word;

pub(super) struct Shape;

features! {
    struct Row {
        /// Whether it is the row that stands for everything else.
        is_rest: f32,
        ends_line: f32,
        length: f32,
        stops_within_pending: f32,
        is_pending: f32,
        /// Whether the tokenizer would start the pending text with it.
        is_canonical: f32,
        continues_word: f32,
        starts_with_space: f32,
        ends_in_word: f32,
        has_capital: f32,
        has_digit: f32,
        opens_block: f32,
        has_semicolon: f32,
        has_comma: f32,
        has_dot: f32,
        has_quote: f32,
        brackets_opened: f32,
        closes_all: f32,
        closes_stray: f32,
    }
}

impl Source for Shape {
    const NAME: &str = "shape";
    type Row = Row;

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let Input { context, prefix, nesting, .. } = input;
        let row = |candidate: &Candidate| {
            let Some(bytes) = candidate.bytes else { return Row { is_rest: 1.0, ..Row::ZERO } };
            let added = prefix.addition(bytes);
            let mut after = nesting.clone();
            for &byte in added {
                after.push(byte, &context.language().quotes);
            }
            let has = |signs: &[u8]| f32::from(added.iter().any(|byte| signs.contains(byte)));
            Row {
                is_rest: 0.0,
                ends_line: (bytes == b"\n").into(),
                length: (added.len() as f32).ln_1p() / 2.0,
                stops_within_pending: (bytes.len() < prefix.pending.len()).into(),
                is_pending: (bytes.len() == prefix.pending.len()).into(),
                is_canonical: candidate.is_canonical.into(),
                continues_word: (!prefix.word().is_empty() && added.first().is_some_and(|&byte| is_word(byte))).into(),
                starts_with_space: added.starts_with(b" ").into(),
                ends_in_word: bytes.last().is_some_and(|&byte| is_word(byte)).into(),
                has_capital: added.iter().any(u8::is_ascii_uppercase).into(),
                has_digit: added.iter().any(u8::is_ascii_digit).into(),
                opens_block: has(b"{:"),
                has_semicolon: has(b";"),
                has_comma: has(b","),
                has_dot: has(b"."),
                has_quote: has(b"\"'`"),
                brackets_opened: after.open.len() as f32 - nesting.open.len() as f32,
                closes_all: after.open.is_empty().into(),
                closes_stray: (after.strays > nesting.strays).into(),
            }
        };
        Some(candidates.iter().map(row).collect())
    }
}
