//! Turns the changes of one `didChange` into one edit, in time that grows with their number and not with its square.

use std::ops::Range;

use ropey::Rope;
use tower_lsp_server::gen_lsp_types::{Position, TextDocumentContentChangeEvent as Change};

use crate::document::position::Encoding;
use crate::document::trace::Patch;

/// All that some changes did to a text.
pub(super) struct Edit {
    /// The bytes of the old text that they replaced, and what with.
    pub range: Range<usize>,
    pub inserted: String,
    /// The changes one by one.
    pub patches: Vec<Patch>,
}

/// The character at a position, by the rules of [`Encoding::offset`].
fn character(text: &Rope, position: Position, encoding: Encoding) -> usize {
    let Some(line) = text.get_line(position.line as usize) else { return text.len_chars() };
    let line_end =
        line.chars_at(line.len_chars()).reversed().take_while(|letter| matches!(letter, '\n' | '\r')).count();
    let (line, units) = (line.slice(..line.len_chars() - line_end), position.character as usize);
    let column = match encoding {
        Encoding::Utf8 => line.byte_to_char(units.min(line.len_bytes())),
        Encoding::Utf16 => line.utf16_cu_to_char(units.min(line.len_utf16_cu())),
        Encoding::Utf32 => units.min(line.len_chars()),
    };
    text.line_to_char(position.line as usize) + column
}

impl Edit {
    pub fn of(old: &str, changes: Vec<Change>, encoding: Encoding) -> Self {
        let (mut text, mut patches) = (Rope::from_str(old), Vec::new());
        // How many bytes at each end no change has touched.
        let (mut head, mut tail) = (old.len(), old.len());
        for change in changes {
            let (range, inserted) = match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => (0..text.len_chars(), whole.text),
                Change::TextDocumentContentChangePartial(part) => {
                    let [start, end] = [part.range.start, part.range.end].map(|end| character(&text, end, encoding));
                    (start.min(end)..start.max(end), part.text)
                }
            };
            head = head.min(text.char_to_byte(range.start));
            tail = tail.min(text.len_bytes() - text.char_to_byte(range.end));
            text.remove(range.clone());
            text.insert(range.start, &inserted);
            patches.push(Patch(range.start, range.len(), inserted));
        }
        let tail = tail.min(old.len() - head);
        Self { range: head..old.len() - tail, inserted: text.byte_slice(head..text.len_bytes() - tail).into(), patches }
    }

    /// The smallest edit that turns `old` into `new`.
    pub fn between(old: &str, new: &str) -> Self {
        let (range, inserted) = crate::base::text::difference(old, new);
        let patch = Patch(old[..range.start].chars().count(), old[range.clone()].chars().count(), inserted.into());
        Self { range, inserted: inserted.into(), patches: vec![patch] }
    }
}
