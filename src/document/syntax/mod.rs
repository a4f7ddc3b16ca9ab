//! What tree-sitter can tell about a text.

mod definitions;
mod extent;
mod language;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

pub(crate) use definitions::Definition;
pub use definitions::Kind;
pub use language::Language;
use language::Nodes;
pub(crate) use language::{SHARED, extension};
use tree_sitter::{
    InputEdit, ParseOptions, ParseState, Parser, Point, Query, QueryCapture, QueryCursor, QueryCursorOptions,
    QueryCursorState, StreamingIterator,
};

use crate::base::{limits, text};

/// A syntax tree. Copies are cheap.
#[derive(Debug, Clone)]
pub(crate) struct Tree {
    inner: tree_sitter::Tree,
    nodes: &'static Nodes,
}

/// Why there is no tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unparsed {
    /// The language has no grammar, or the text is too long.
    PlainText,
    Stopped,
    TooSlow,
}

impl Tree {
    /// Parses `text`, reusing what it can of `old`, until `stop` says so or its time is up.
    pub fn parse(
        language: &'static Language,
        text: &str,
        old: Option<&Self>,
        stop: &dyn Fn() -> bool,
    ) -> Result<Self, Unparsed> {
        let grammar = language.grammar.as_ref().filter(|_| text.len() <= limits::PARSED_BYTES);
        let mut parser = Parser::new();
        parser.set_language(&grammar.ok_or(Unparsed::PlainText)?.parser).expect("a test loads every grammar");
        // The thread's own time is counted, so that a busy machine gives the same result.
        let (began, limit) = (cpu_time::ThreadTime::now(), limits::parse_time(text.len()));
        let mut poll = |_: &ParseState| {
            if stop() || began.elapsed() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut poll);
        // The grammars end no comment at a lone CR, so they are shown a line feed. The rows of an edited tree do not
        // count those, so it is not reused.
        let (mut bytes, mut old) = (Cow::Borrowed(text.as_bytes()), old);
        for at in memchr::memchr_iter(b'\r', text.as_bytes()).filter(|at| text.as_bytes().get(at + 1) != Some(&b'\n')) {
            (bytes.to_mut()[at], old) = (b'\n', None);
        }
        let mut read = |offset: usize, _: Point| bytes.get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, old.map(|old| &old.inner), Some(options));
        tree.map(|inner| Self { inner, nodes: &language.nodes })
            .ok_or_else(|| if began.elapsed() > limit { Unparsed::TooSlow } else { Unparsed::Stopped })
    }

    /// The tree to reuse once `range` of `old` has been replaced by `length` bytes, which gave `new`.
    pub fn edited(&self, old: &str, new: &str, range: &Range<usize>, length: usize) -> Self {
        let mut tree = self.inner.clone();
        tree.edit(&InputEdit {
            start_byte: range.start,
            old_end_byte: range.end,
            new_end_byte: range.start + length,
            start_position: point(old, range.start),
            old_end_position: point(old, range.end),
            new_end_position: point(new, range.start + length),
        });
        Self { inner: tree, nodes: self.nodes }
    }

    /// Passes the captures of each match that reaches into `range` to `each`. A query has as long as a parse, since it
    /// takes quadratic time over a long run of signs.
    fn query(&self, query: &Query, text: &str, range: Range<usize>, mut each: impl FnMut(&[QueryCapture])) {
        let limit = limits::parse_time(range.end.min(text.len()).saturating_sub(range.start));
        let began = cpu_time::ThreadTime::now();
        let mut poll = |_: &QueryCursorState| {
            if began.elapsed() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (mut cursor, options) = (QueryCursor::new(), QueryCursorOptions::new().progress_callback(&mut poll));
        cursor.set_byte_range(range).set_max_start_depth(Some(QUERY_DEPTH));
        cursor
            .matches_with_options(query, self.inner.root_node(), text.as_bytes(), options)
            .for_each(|found| each(found.captures()));
    }

    /// How many erroneous and missing nodes there are.
    pub fn errors(&self) -> usize {
        self.sum_over_errors(|_| 1)
    }

    /// The same, but with a node counted for each byte that it has not made sense of.
    fn errors_and_bytes(&self) -> usize {
        self.sum_over_errors(|node| {
            1 + node
                .children(&mut node.walk())
                .filter(|child| child.child_count() == 0)
                .map(|child| child.byte_range().len())
                .sum::<usize>()
        })
    }

    /// The places of the comments, in order.
    pub fn comments(&self) -> Vec<Range<usize>> {
        self.comments_within(0..usize::MAX)
    }

    /// Those of them that reach into `range`.
    pub fn comments_within(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut comments = Vec::new();
        self.walk(|node| {
            if node.end_byte() < range.start || node.start_byte() > range.end {
                return false;
            }
            let is_comment = node.is_extra() && !node.is_error() && !is_one_of(node, &self.nodes.extras);
            comments.extend(is_comment.then(|| node.byte_range()));
            !is_comment
        });
        comments
    }

    fn sum_over_errors(&self, weight: impl Fn(tree_sitter::Node) -> usize) -> usize {
        let mut count = 0;
        self.walk(|node| {
            count += if node.is_error() || node.is_missing() { weight(node) } else { 0 };
            node.has_error()
        });
        count
    }

    /// Visits nodes in the order of the text, and goes into those for which `enter` says so.
    fn walk(&self, mut enter: impl FnMut(tree_sitter::Node) -> bool) {
        let mut cursor = self.inner.walk();
        loop {
            if !(enter(cursor.node()) && cursor.goto_first_child()) {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return;
                    }
                }
            }
        }
    }

    #[cfg(test)]
    pub fn outline(&self) -> String {
        self.inner.root_node().to_sexp()
    }
}

/// The deepest node that a query starts from. Real code stays far above it, and it bounds the time on generated code.
const QUERY_DEPTH: u32 = 256;

/// The places of the identifiers within `range` of `text`. With no tree, every word that could be a name is one.
pub(crate) fn identifiers(
    language: &Language,
    tree: Option<&Tree>,
    text: &str,
    range: Range<usize>,
) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    if let (Some(grammar), Some(tree)) = (&language.grammar, tree) {
        tree.query(grammar.identifiers(), text, range.clone(), |captures| {
            spans.extend(captures.iter().map(|capture| capture.node.byte_range()));
        });
    } else {
        spans.push(range.clone());
    }
    let mut found: Vec<Range<usize>> = spans
        .into_iter()
        .flat_map(|span| {
            text::words(&text.as_bytes()[span.clone()]).map(move |w| span.start + w.start..span.start + w.end)
        })
        .filter(|word| range.contains(&word.start) && !text.as_bytes()[word.start].is_ascii_digit())
        .collect();
    found.sort_by_key(|word| word.start);
    found.dedup();
    found
}

fn is_one_of(node: tree_sitter::Node, kinds: &[String]) -> bool {
    kinds.iter().any(|kind| kind == node.kind())
}

fn point(text: &str, offset: usize) -> Point {
    let before = &text.as_bytes()[..offset];
    let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    Point { row: memchr::memchr_iter(b'\n', before).count(), column: offset - start }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    #[test]
    fn each_language_finds_identifiers_and_skips_comments_and_keywords() {
        let samples = [
            ("A.JAVA", "class alpha { int beta; } // gamma"),
            ("a.sol", "contract alpha { uint beta; } // gamma"),
            ("a.py", "def alpha(beta): pass # gamma"),
            ("a.rs", "struct alpha { beta: u8 } // gamma"),
            ("a.ts", "class alpha { beta: number } // gamma"),
            ("a.jsx", "const alpha = <beta/>; // gamma"),
            ("a.go", "package alpha\nvar beta = 1 // gamma\n"),
            ("a.c", "struct alpha { int beta; }; // gamma"),
            ("a.sql", "SELECT alpha FROM beta; -- gamma"),
            ("a.txt", "alpha, 12 beta"),
        ];
        assert_eq!(samples.len(), Language::all().len() + 1);
        for (name, text) in samples {
            let language = Language::detect("", Path::new(name));
            let tree = Tree::parse(language, text, None, &|| false).ok();
            assert_eq!(tree.as_ref().map_or(0, Tree::errors), 0, "{name}");
            let found = identifiers(language, tree.as_ref(), text, 0..text.len());
            assert_eq!(found.into_iter().map(|word| &text[word]).collect::<Vec<_>>(), ["alpha", "beta"], "{name}");
        }
    }
}
