//! An edit as a value.

use std::ops::Range;

use crate::base::text;

/// Text in place of a range of bytes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edit {
    pub range: Range<usize>,
    pub inserted: String,
}

impl Edit {
    /// The edit of `range` in `text`, without whatever it leaves as it was at either end.
    pub fn minimal(text: &str, range: Range<usize>, inserted: &str) -> Self {
        let (changed, inserted) = text::difference(&text[range.clone()], inserted);
        Self { range: range.start + changed.start..range.start + changed.end, inserted: inserted.into() }
    }

    /// Where the inserted text ends.
    pub fn end(&self) -> usize {
        self.range.start + self.inserted.len()
    }
}
