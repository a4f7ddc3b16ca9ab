//! Where a suggestion of several lines should end.

use std::ops::Range;

use super::Tree;

impl Tree {
    /// Whether a node is only a list of statements or declarations.
    fn is_list(&self, node: tree_sitter::Node) -> bool {
        node.parent().is_none() || self.nodes.lists.iter().any(|list| node.kind().ends_with(list))
    }

    /// Whether the text at the two ends of `range` is part of one statement, as an `if` and its `else` are.
    pub fn is_one_statement(&self, range: Range<usize>) -> bool {
        let spanning = self.inner.root_node().descendant_for_byte_range(range.start, range.end);
        spanning.is_some_and(|node| !self.is_list(node) && !node.is_error())
    }

    /// Whether a block has been opened at `end` and has nothing in it. Where no bracket ends a block, that is no error.
    pub fn awaits_block(&self, end: usize) -> bool {
        let last = self.inner.root_node().descendant_for_byte_range(end.saturating_sub(1), end);
        let block = last.and_then(|last| last.next_sibling());
        block.is_some_and(|block| self.is_list(block) && block.byte_range().is_empty())
    }
}
