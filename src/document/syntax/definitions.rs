//! The functions, contracts and SQL statements of a text, with their doc comments.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::{Language, Nodes, Tree, is_one_of};
use crate::base::text;

/// The longest name of a statement that has none of its own.
const TITLE_BYTES: usize = 60;

/// How far above a definition its doc comment may start.
const DOC_BYTES: usize = 8 << 10;

/// What a definition is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A function, method, constructor or modifier.
    Function,
    /// A Solidity contract, interface or library.
    Contract,
    /// An SQL statement.
    Statement,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Definition {
    pub kind: Kind,
    pub name: Range<usize>,
    /// With its decorators, attributes and `export`, and without its doc comment.
    pub range: Range<usize>,
    /// `None` if it is only declared.
    pub body: Option<Range<usize>>,
    /// The comments just above it, or its docstring.
    pub doc: Option<Range<usize>>,
}

/// A definition's whole text: with what wraps it, the attributes before it, and a statement's semicolon.
fn extent<'tree>(mut node: Node<'tree>, kind: Kind, nodes: &Nodes) -> Range<usize> {
    while let Some(parent) = node.parent().filter(|&parent| is_one_of(parent, &nodes.wrappers)) {
        node = parent;
    }
    let attribute_before =
        |node: &Node<'tree>| node.prev_sibling().filter(|&before| is_one_of(before, &nodes.attributes));
    let first = std::iter::successors(Some(node), attribute_before).last();
    let end = node.next_sibling().filter(|next| kind == Kind::Statement && next.kind() == ";");
    first.unwrap_or(node).start_byte()..end.unwrap_or(node).end_byte()
}

/// The run of `comments` on the lines just above `start`, each with its line to itself.
fn comments_above(source: &str, comments: &[Range<usize>], mut start: usize) -> Option<Range<usize>> {
    let above = &comments[..comments.partition_point(|comment| comment.start < start)];
    let run = above.iter().rev().take_while(|comment| {
        let end = comment.start + source[(*comment).clone()].trim_end().len();
        let gap = source.get(end..std::mem::replace(&mut start, comment.start)).unwrap_or("x");
        gap.len() < 200
            && gap.trim().is_empty()
            && text::lines(gap).count() <= 2
            && text::without_bom(&source[text::line_at(source, comment.start).start..comment.start]).trim().is_empty()
    });
    run.cloned().reduce(|below, above| above.start..below.end)
}

fn docstring(body: Node, nodes: &Nodes) -> Option<Range<usize>> {
    let string =
        nodes.docstring.iter().try_fold(body, |node, kind| node.named_child(0).filter(|first| first.kind() == kind));
    string.map(|string| string.byte_range())
}

impl Tree {
    /// The definitions that reach into `within`, in the order of the text. A statement inside another is part of that one.
    pub fn definitions(&self, language: &Language, source: &str, within: Range<usize>) -> Vec<Definition> {
        let Some(query) = language.grammar.as_ref().map(|grammar| grammar.definitions()) else { return Vec::new() };
        let mut found = Vec::<Definition>::new();
        self.query(query, source, within.clone(), |captures| {
            let captured = |name: &str| {
                let index = query.capture_index_for_name(name)?;
                captures.iter().find(|capture| capture.index == index).map(|capture| capture.node)
            };
            let kinds = [("function", Kind::Function), ("contract", Kind::Contract), ("statement", Kind::Statement)];
            let Some((kind, node)) = kinds.into_iter().find_map(|(name, kind)| Some((kind, captured(name)?))) else {
                return;
            };
            let range = extent(node, kind, self.nodes);
            if kind == Kind::Statement && found.last().is_some_and(|last| last.range.end > range.start) {
                return;
            }
            let title = &source[range.start..source.floor_char_boundary(range.end.min(range.start + TITLE_BYTES))];
            let title = range.start..range.start + title[text::line_at(title, 0)].trim_end().len();
            let body = node.child_by_field_name("value").unwrap_or(node).child_by_field_name("body");
            let doc = body.filter(|_| language.docstrings).and_then(|body| docstring(body, self.nodes));
            let body = if kind == Kind::Statement { Some(range.clone()) } else { body.map(|body| body.byte_range()) };
            found.push(Definition {
                kind,
                name: captured("name").map_or(title, |name| name.byte_range()),
                range,
                body,
                doc,
            });
        });
        found.sort_by_key(|definition| definition.range.start);
        if !language.docstrings {
            let near = found.iter().map(|found| found.range.start.saturating_sub(DOC_BYTES)..found.range.start);
            let near = near.reduce(|first, next| first.start.max(within.start.saturating_sub(4 * DOC_BYTES))..next.end);
            let comments = self.comments_within(near.unwrap_or_default());
            for found in found.iter_mut() {
                found.doc = comments_above(source, &comments, found.range.start);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_finds_its_definitions_with_their_docs() {
        let samples = [
            (
                "a.java",
                "class A {\n  int x; // no\n  /** Doc. */\n  @Deprecated\n  int alpha() { return 1; }\n  // no\n\n  A() {} }",
                "A",
            ),
            ("a.sol", "contract beta {\n  /// Doc.\n  function alpha() public {} }", "beta"),
            ("a.py", "@cache\ndef alpha():\n    'Doc.'\n    return 1\n# no\ndef beta(): pass\n", "beta"),
            ("a.rs", "/// Doc.\n/// More.\n#[inline]\nfn alpha() {}\nfn beta() {}", "beta"),
            ("a.ts", "/** Doc. */\nexport const alpha = () => { f(); };\nclass A { beta() {} }", "beta"),
            ("a.jsx", "// Doc.\nexport default function alpha() {}\nfunction* beta() {}", "beta"),
            ("a.go", "package a\n\n// Doc.\nfunc (r R) alpha() {}\nfunc beta() {}\n", "beta"),
            ("a.c", "/* Doc. */\nstatic char *alpha(void) { return 0; }\nint beta() {}", "beta"),
            ("a.sql", "-- Doc.\nSELECT alpha\nFROM t;\nWITH b AS (SELECT 1)\nSELECT 2;", "WITH b AS (SELECT 1)"),
        ];
        assert_eq!(samples.len(), Language::all().len());
        for (file, sample, undocumented) in samples {
            for source in [sample.to_owned(), sample.replace('\n', "\r\n"), sample.replace('\n', "\r")] {
                let language = Language::detect("", file.as_ref());
                let found = Tree::parse(language, &source, None, &|| false).unwrap().definitions(
                    language,
                    &source,
                    0..source.len(),
                );
                let (with, without): (Vec<_>, Vec<_>) = found.iter().partition(|found| found.doc.is_some());
                assert_eq!((with.len(), without.len()), (1, 1), "{file}");
                assert!(source[with[0].name.clone()].ends_with("alpha"), "{file}");
                assert!(source[with[0].doc.clone().unwrap()].contains("Doc."), "{file}");
                assert_eq!(&source[without[0].name.clone()], undocumented);
            }
        }
    }
}
