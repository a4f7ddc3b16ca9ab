//! Where a suggestion of several lines should end.

use std::ops::Range;

use super::Tree;

/// Whether a node of this kind is only a list of statements or declarations.
fn is_list(node: tree_sitter::Node) -> bool {
    let lists = ["block", "body", "compound_statement", "statement_list", "declaration_list"];
    node.parent().is_none() || lists.iter().any(|list| node.kind().ends_with(list))
}

impl Tree {
    /// Whether the text at the two ends of `range` is part of one statement, as an `if` and its `else` are.
    pub fn is_one_statement(&self, range: Range<usize>) -> bool {
        let spanning = self.0.root_node().descendant_for_byte_range(range.start, range.end);
        spanning.is_some_and(|node| !is_list(node) && !node.is_error())
    }

    /// Whether a block has been opened at `end` and has nothing in it. Where no bracket ends a block, that is no error.
    pub fn awaits_block(&self, end: usize) -> bool {
        let last = self.0.root_node().descendant_for_byte_range(end.saturating_sub(1), end);
        let block = last.and_then(|last| last.next_sibling());
        block.is_some_and(|block| is_list(block) && block.byte_range().is_empty())
    }
}
