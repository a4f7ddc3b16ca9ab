//! What search knows of one definition: its place, its code without comments, and what its doc comment says.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::document::Document;
use crate::document::syntax::{Definition, Kind, SHARED};
use crate::memory::learnable;
use crate::workspace::secrets::{self, WITHHELD};

/// How much of a definition's code is kept. What a long one does shows near its start.
const CODE_BYTES: usize = 2_500;
const SENTENCE_BYTES: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub name: String,
    /// The line of its name, from 0, and that line up to the name.
    pub line: u32,
    pub before_name: String,
    /// Its lines, less their common indent, with no comments, blank lines or private values.
    pub code: String,
    /// Whether `code` is all of a definition that has a body.
    pub whole: bool,
    pub has_body: bool,
    /// The first sentence of its doc comment, or nothing.
    pub summary: String,
    /// The tag that this sentence came after, such as `@notice `.
    pub tag: String,
}

/// The first sentence of a doc comment, without markup, and the tag that it came after.
pub(crate) fn first_sentence(comment: &str) -> (String, String) {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let marks = &*format!("{}|{}", SHARED.comment_marks, SHARED.docstring_marks);
        let markup = r"\{@\w+\s+#?([^}]*)\}|</?(?:p|code|b|i|em|tt|br|a|strong)\b[^>]*>|:\w+:`|`";
        [marks, r"^[@\\](notice|dev|brief)\s+", markup, r"[.!?](\s+[^a-z]|$)"].map(text::pattern)
    });
    let [marks, lead, markup, stop] = &*PATTERNS;
    let is_title = |line: &String| line.starts_with("@title") || line.starts_with("@author");
    let is_prose = |line: &String| line.contains(char::is_alphabetic);
    let mut lines = learnable(comment).flatten().map(|line| marks.replace_all(line, "").trim().to_owned());
    let first = lines.find(|line| is_prose(line) && !is_title(line)).unwrap_or_default();
    let tag = lead.find(&first).map_or("", |tag| tag.as_str());
    let paragraph = std::iter::once(first[tag.len()..].to_owned()).chain(lines.take(6));
    let paragraph: Vec<String> = paragraph.take_while(|line| is_prose(line) && !line.starts_with(['@', ':'])).collect();
    let plain = markup.replace_all(&paragraph.join(" "), "$1").split_whitespace().collect::<Vec<_>>().join(" ");
    let end = stop.find(&plain).map_or(plain.len(), |stop| stop.start() + 1);
    (plain[..plain.floor_char_boundary(end.min(SENTENCE_BYTES))].into(), tag.into())
}

/// The code of `definition` as [`Entry::code`] has it, and whether that is all of it.
fn bare_code(source: &str, definition: &Definition, comments: &[Range<usize>]) -> (String, bool) {
    let Range { start, end } = definition.range;
    let end = source.floor_char_boundary(end.min(start + 8 * CODE_BYTES));
    let inside = comments[comments.partition_point(|comment| comment.start < start)..].iter();
    let mut cuts: Vec<&Range<usize>> = inside.take_while(|comment| comment.start < end).collect();
    cuts.extend(definition.doc.iter().filter(|doc| doc.start > start));
    cuts.sort_by_key(|cut| cut.start);
    let (mut bare, mut at) = (String::new(), start);
    for cut in cuts {
        bare += &source[at.min(end)..cut.start.max(at).min(end)];
        at = cut.start + source[cut.clone()].trim_end().len();
    }
    bare += &source[at.min(end)..end];
    let indent = text::indent(&source[text::line_at(source, start).start..start]);
    let (mut code, mut whole) = (String::new(), end == definition.range.end);
    for line in learnable(&bare.replace(WITHHELD, "")).filter(|line| *line != Some("")) {
        let line = line.map(|line| line.strip_prefix(indent).unwrap_or(line));
        match line.filter(|line| code.len() + line.len() < CODE_BYTES) {
            Some(line) => code.extend([if code.is_empty() { "" } else { "\n" }, line]),
            None if line.is_some() => return (code, false),
            None => whole = false,
        }
    }
    (code, whole)
}

impl Entry {
    /// The entries of a document, each with the definition that it was made from.
    pub fn all(document: &Document) -> Vec<(Self, Definition)> {
        Self::within(document, 0..document.text.len())
    }

    /// Those whose definitions reach into `range`.
    pub fn within(document: &Document, range: Range<usize>) -> Vec<(Self, Definition)> {
        let Some(tree) = document.tree(&|| false) else { return Vec::new() };
        let definitions = tree.definitions(document.language, &document.text, range);
        let reach = definitions.iter().map(|found| found.range.clone()).reduce(|a, b| a.start..a.end.max(b.end));
        let Some(comments) = reach.map(|reach| tree.comments_within(reach)) else { return Vec::new() };
        let source = &*secrets::blanked(&document.text, document.language);
        let starts: Vec<usize> = text::lines(source).map(|line| line.start).collect();
        let entry = |definition: Definition| {
            let line = starts.partition_point(|&start| start <= definition.name.start) - 1;
            // A name on a line that may not be learned from, such as minified code, is left out with it.
            let end = starts.get(line + 1).copied().unwrap_or(source.len());
            (end - starts[line] <= crate::base::limits::LEARNED_LINE_BYTES).then_some(())?;
            let (code, whole) = bare_code(source, &definition, &comments);
            let (summary, tag) = definition
                .doc
                .clone()
                .map(|doc| first_sentence(&source[doc].replace(WITHHELD, "")))
                .unwrap_or_default();
            let (name, has_body) = (source[definition.name.clone()].replace(WITHHELD, " "), definition.body.is_some());
            let before_name = text::without_bom(&source[starts[line]..definition.name.start]).replace(WITHHELD, " ");
            let (kind, line, whole) = (definition.kind, line as u32, whole && has_body);
            Some((Self { kind, name, line, before_name, code, whole, has_body, summary, tag }, definition))
        };
        definitions.into_iter().filter_map(entry).collect()
    }

    /// Whether its summary says what it does, so that the two can be learned from.
    pub fn is_described(&self) -> bool {
        let summary = self.summary.to_lowercase();
        let empty = [
            "see ",
            "todo",
            "fixme",
            "inheritdoc",
            "copyright",
            "spdx-",
            "(non-javadoc",
            "deprecated",
            "solhint",
            "args:",
        ];
        summary.split(' ').count() >= 3 && !empty.iter().any(|start| summary.starts_with(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Language;

    #[test]
    fn the_first_sentence_has_no_markup() {
        for (comment, sentence) in [
            (
                "/**\n * Adds a {@link Node} to\n * the <code>tree</code>. Then more.\n * @param a b\n */",
                "Adds a Node to the tree.",
            ),
            ("/// @title T\n/// @notice Pays out, e.g. the fee\n/// @param to x", "Pays out, e.g. the fee"),
            ("r\"\"\"Parse a :class:`URL`.\r\n\r\n    More.\"\"\"", "Parse a URL."),
            ("/** {@inheritDoc} */", "{@inheritDoc}"),
            ("// ------\n// @param a b", ""),
        ] {
            assert_eq!(first_sentence(comment).0, sentence);
        }
    }

    #[test]
    fn code_has_no_comments_and_no_secrets() {
        let text = "class A:\n    def f(self):\n        '''Does a thing.'''\n        # why\n\n        password = 'hunter22'\n        return 1  # so\n";
        let (entry, _) = &Entry::all(&Document::new(text, Language::detect("python", "".as_ref())))[0];
        assert_eq!(
            (&*entry.code, &*entry.summary, entry.line, entry.whole),
            ("def f(self):\n    password = ''\n    return 1", "Does a thing.", 1, true)
        );
    }
}
