//! Turns suggestions into the protocol's completion items.

use tower_lsp_server::gen_lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemTextEdit, InlineCompletionItem, InsertText, InsertTextFormat,
    Range, TextEdit,
};

use crate::base::text;
use crate::completion::Suggestion;
use crate::document::position::Encoding;

/// The cursor in the text as it was when a request came.
pub(super) struct Cursor {
    /// The engine's name for the document, and where `text` starts in that. Only a notebook's cell is less than all of it.
    pub name: String,
    pub start: usize,
    pub text: std::sync::Arc<str>,
    pub offset: usize,
    pub encoding: Encoding,
}

impl Cursor {
    /// The offset in the engine's document.
    pub fn place(&self) -> usize {
        self.start + self.offset
    }

    pub fn before(&self) -> &str {
        &self.text[text::line_at(&self.text, self.offset).start..self.offset]
    }

    pub fn after(&self) -> &str {
        self.text[self.offset..text::line_at(&self.text, self.offset).end].trim_end()
    }

    /// The word that the cursor stands at the end of.
    fn word(&self) -> &str {
        let before = text::without_bom(self.before());
        &before[text::word_start(before.as_bytes())..]
    }

    /// An edit that starts with `lead`, the end of what is typed. It covers what the suggestion types over, so that the
    /// cursor ends where typing would leave it.
    fn edit(&self, lead: &str, suggestion: &Suggestion) -> TextEdit {
        let (inserted, covered) = (suggestion.typed(), self.after().len() - suggestion.kept);
        let [start, end] =
            [self.offset - lead.len(), self.offset + covered].map(|offset| self.encoding.position(&self.text, offset));
        TextEdit { range: Range { start, end }, new_text: format!("{lead}{inserted}") }
    }

    pub fn inline_item(&self, suggestion: &Suggestion) -> InlineCompletionItem {
        // Neovim previews a range that has only the closing bracket as if that were doubled.
        let before = self.before();
        let covers = suggestion.kept < self.after().len() && self.word().is_empty();
        let lead =
            if covers { &before[before.floor_char_boundary(before.len().saturating_sub(1))..] } else { self.word() };
        let TextEdit { range, new_text } = self.edit(lead, suggestion);
        InlineCompletionItem {
            insert_text: InsertText::String(new_text),
            filter_text: None,
            range: Some(range),
            command: None,
        }
    }

    pub fn menu_item(&self, rank: usize, suggestion: &Suggestion) -> CompletionItem {
        let edit = self.edit(self.word(), suggestion);
        CompletionItem {
            label: edit.new_text.trim_start().lines().map(str::trim_start).collect::<Vec<_>>().join(" ⏎ "),
            kind: Some(CompletionItemKind::Text),
            detail: Some(format!("attune, {:.0}% sure", suggestion.confidence * 100.0)),
            sort_text: Some(rank.to_string()),
            // With just the typed word, the editor's fuzzy matching ranks every line alike and keeps our order.
            filter_text: Some(if self.word().is_empty() { edit.new_text.clone() } else { self.word().into() }),
            insert_text_format: Some(InsertTextFormat::PlainText),
            text_edit: Some(CompletionItemTextEdit::TextEdit(edit)),
            ..CompletionItem::default()
        }
    }
}
