//! Where the line stands, and how the next one starts, which says much about how this one ends.

use super::named::features;
use super::{Candidate, Input, Source};
use crate::base::text::Nesting;

pub(super) struct Line;

features! {
    struct Row {
        code_length: f32,
        length: f32,
        pending_length: f32,
        word_length: f32,
        open_brackets: f32,
        in_string: f32,
        in_braces: f32,
        is_comment: f32,
        is_offside: f32,
        has_next: f32,
        next_is_deeper: f32,
        next_is_much_deeper: f32,
        next_is_shallower: f32,
        next_closes_brace: f32,
        next_closes_bracket: f32,
        next_starts_with_operator: f32,
        next_opens_brace: f32,
        next_ends_statement: f32,
        next_ends_alike: f32,
        next_is_in_list: f32,
        previous_opens_list: f32,
        previous_ends_alike: f32,
    }
}

impl Source for Line {
    const NAME: &str = "line";
    type Row = Row;

    fn describe(input: &Input, candidates: &[Candidate]) -> Option<Vec<Row>> {
        let Input { context, prefix, nesting, .. } = input;
        let (body, language) = (context.body(), context.language());
        let code = prefix.line.trim_ascii_start();
        let indent = prefix.line.len() - code.len();
        let (next, next_indent) =
            body.next().map_or(("", indent), |next| (body.lines.line(next), body.lines.indent(next).len()));
        let previous = body.previous().map_or("", |previous| body.lines.line(previous));
        let next_closes_list = Nesting::of(next.as_bytes(), "").strays > usize::from(next.starts_with('}'));
        let row = Row {
            code_length: (code.len() as f32).ln_1p() / 4.0,
            length: (prefix.line.len() as f32 / 100.0).min(1.5),
            pending_length: (prefix.pending.len() as f32).ln_1p() / 2.0,
            word_length: (prefix.word().len() as f32).ln_1p() / 3.0,
            open_brackets: nesting.open.len().min(3) as f32 / 2.0,
            in_string: nesting.in_string().into(),
            in_braces: (nesting.open.last() == Some(&b'}')).into(),
            is_comment: language.is_comment(&String::from_utf8_lossy(&code[..code.len().min(3)])).into(),
            is_offside: language.offside.into(),
            has_next: (!next.is_empty()).into(),
            next_is_deeper: (next_indent > indent).into(),
            next_is_much_deeper: (next_indent > indent + 4).into(),
            next_is_shallower: (next_indent < indent).into(),
            next_closes_brace: next.starts_with('}').into(),
            next_closes_bracket: next.starts_with([')', ']']).into(),
            next_starts_with_operator: next.starts_with(['.', '&', '|', '+', '?', ':']).into(),
            next_opens_brace: next.starts_with('{').into(),
            next_ends_statement: next.ends_with(';').into(),
            next_ends_alike: (next.as_bytes().last() == code.last()).into(),
            next_is_in_list: (next.ends_with(',') || next_closes_list).into(),
            previous_opens_list: previous.ends_with([',', '(']).into(),
            previous_ends_alike: (previous.as_bytes().last() == code.last()).into(),
        };
        Some(vec![row; candidates.len()])
    }
}
