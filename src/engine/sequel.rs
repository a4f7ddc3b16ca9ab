//! Goes on after a suggestion's first line, to the end of its statement or block.

use super::writer::Writer;
use crate::error::Result;
use crate::page::Site;
use crate::syntax::Tree;
use crate::text;

/// More lines for a suggestion.
#[derive(Debug, Clone)]
pub(super) struct Sequel {
    /// The end of the first line, which they follow.
    pub first: String,
    /// The lines, each after a line feed.
    pub more: String,
    /// The probability that all of it is right.
    pub chance: f32,
}

fn tree(site: &Site) -> Option<&Tree> {
    site.document.tree(&|| false)
}

/// Writes on after `first`, which ends the line at the writer's cursor with probability `chance`. `publish` is called
/// each time that the text so far leaves the document's syntax whole.
///
/// It stops at the end of the statement if the block has more statements below, and otherwise at the end of the block.
pub(super) fn write(
    mut writer: Writer,
    (first, mut chance): (&str, f32),
    most_lines: usize,
    publish: impl Fn(Sequel),
) -> Result<()> {
    let origin = writer.site.clone();
    let without_line = origin.document.edited(origin.page.line.start..origin.offset, "");
    let Some(errors_before) = without_line.tree(&|| false).map(Tree::errors) else { return Ok(()) };
    let (body, floor) = (origin.page.body(), writer.goal.floor);
    let below = body.next().map(|next| (body.lines.indent(next).len(), body.lines.line(next)));
    writer.put(first);
    let (indent, first_end) = (text::indent(writer.site.before()).len(), writer.site.offset);
    let (start, ends_block) =
        (origin.page.line.start + indent, indent > 0 && below.is_none_or(|below| below.0 < indent));
    let is_whole =
        |site: &Site| tree(site).is_some_and(|tree| tree.errors() <= errors_before && !tree.awaits_block(site.offset));

    while writer.site.document.text[first_end..writer.site.offset].matches('\n').count() + 1 < most_lines {
        let was_whole = is_whole(&writer.site);
        writer.goal.floor = (floor / chance).min(1.0);
        if !writer.start_line()? {
            break;
        }
        let Some(line) = writer.ends()?.into_iter().next() else { break };
        let whole = line.text();
        let (depth, code) = (text::indent(&whole).len(), whole.trim());
        writer.put(&line.guess.text);
        chance *= line.guess.whole.unwrap_or(0.0);
        let more = &writer.site.document.text[first_end..writer.site.offset];
        let goes_on = || {
            let first_sign = writer.site.page.line.start + depth;
            tree(&writer.site).is_some_and(|tree| tree.is_one_statement(start..first_sign + 1))
        };
        let is_over = code.is_empty() || below == Some((depth, code)) || depth < indent || !(ends_block || goes_on());
        // With nothing left open, a closing bracket could only be the one that stands below.
        let closes_outer = code.starts_with(['}', ')', ']']);
        if (was_whole && (is_over || closes_outer)) || more.matches('\n').count() >= most_lines {
            break;
        }
        if is_whole(&writer.site) {
            publish(Sequel { first: first.into(), more: more.into(), chance });
        }
    }
    Ok(())
}
