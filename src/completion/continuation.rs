//! Goes on after a suggestion's first line, to the end of its statement or block.

use super::writer::Writer;
use crate::base::{Result, text};
use crate::document::Tree;
use crate::memory::CursorContext;

/// More lines for a suggestion.
#[derive(Debug, Clone)]
pub(crate) struct Continuation {
    /// The end of the first line, which they follow.
    pub first: String,
    /// The lines, each after a line feed.
    pub more: String,
    /// The probability that all of it is right.
    pub probability: f32,
}

fn tree(cursor: &CursorContext) -> Option<&Tree> {
    cursor.document.tree(&|| false)
}

/// Writes on after `first`, which ends the line at the writer's cursor with probability `probability`. `publish` is called
/// each time that the text so far leaves the document's syntax whole.
///
/// It stops at the end of the statement if the block has more statements below, and otherwise at the end of the block.
pub(crate) fn write(
    mut writer: Writer,
    (first, mut probability): (&str, f32),
    most_lines: usize,
    publish: impl Fn(Continuation),
) -> Result<()> {
    let origin = writer.cursor.clone();
    let without_line = origin.document.edited(origin.context.line.start..origin.offset, "");
    let Some(errors_before) = without_line.tree(&|| false).map(Tree::errors) else { return Ok(()) };
    let (body, floor) = (origin.context.body(), writer.goal.floor);
    let below = body.next().map(|next| (body.lines.indent(next).len(), body.lines.line(next)));
    writer.put(first);
    let (indent, first_end) = (text::indent(writer.cursor.before()).len(), writer.cursor.offset);
    let (start, ends_block) =
        (origin.context.line.start + indent, indent > 0 && below.is_none_or(|below| below.0 < indent));
    let is_whole = |cursor: &CursorContext| {
        tree(cursor).is_some_and(|tree| tree.errors() <= errors_before && !tree.awaits_block(cursor.offset))
    };

    while writer.cursor.document.text[first_end..writer.cursor.offset].matches('\n').count() + 1 < most_lines {
        let was_whole = is_whole(&writer.cursor);
        writer.goal.floor = (floor / probability).min(1.0);
        if !writer.start_line()? {
            break;
        }
        let Some(line) = writer.ends()?.into_iter().next() else { break };
        let whole = line.text();
        let (depth, code) = (text::indent(&whole).len(), whole.trim());
        writer.put(&line.hypothesis.text);
        probability *= line.hypothesis.whole.unwrap_or(0.0);
        let more = &writer.cursor.document.text[first_end..writer.cursor.offset];
        let goes_on = || {
            let first_sign = writer.cursor.context.line.start + depth;
            tree(&writer.cursor).is_some_and(|tree| tree.is_one_statement(start..first_sign + 1))
        };
        let is_over = code.is_empty() || below == Some((depth, code)) || depth < indent || !(ends_block || goes_on());
        // With nothing left open, a closing bracket could only be the one that stands below.
        let closes_outer = code.starts_with(['}', ')', ']']);
        if (was_whole && (is_over || closes_outer)) || more.matches('\n').count() >= most_lines {
            break;
        }
        if is_whole(&writer.cursor) {
            publish(Continuation { first: first.into(), more: more.into(), probability });
        }
    }
    Ok(())
}
