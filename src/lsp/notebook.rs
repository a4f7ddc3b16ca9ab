//! A notebook's cells. Those of one language are one document to the engine, so that each sees the others.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tower_lsp_server::gen_lsp_types::{
    NotebookCell, NotebookDocumentCellChanges, TextDocumentContentChangeEvent, TextDocumentItem,
};

use super::changes::Edit;
use crate::document::position::Encoding;

/// What stands between two cells in their document.
const BETWEEN: &str = "\n\n";

struct Cell {
    language: String,
    text: String,
}

#[derive(Default)]
pub(super) struct Notebook {
    pub path: Option<PathBuf>,
    /// The URI of each cell, from the top.
    order: Vec<String>,
    cells: BTreeMap<String, Cell>,
}

/// Where a cell is in its document.
pub(super) struct Part<'a> {
    pub language: &'a str,
    pub start: usize,
    pub text: &'a str,
}

impl Notebook {
    pub fn new(path: Option<PathBuf>, cells: Vec<NotebookCell>, texts: Vec<TextDocumentItem>) -> Self {
        let order = cells.into_iter().map(|cell| cell.document.0).collect();
        let mut notebook = Self { path, order, cells: BTreeMap::new() };
        for text in texts {
            notebook.open(text);
        }
        notebook
    }

    /// Takes a cell's text. A cell that has no place yet goes last.
    pub fn open(&mut self, item: TextDocumentItem) {
        if !self.order.contains(&item.uri.0) {
            self.order.push(item.uri.0.clone());
        }
        self.cells.insert(item.uri.0, Cell { language: item.language_id.into(), text: item.text });
    }

    pub fn close(&mut self, uri: &str) {
        self.cells.remove(uri);
        self.order.retain(|other| other != uri);
    }

    pub fn edit(&mut self, uri: &str, changes: Vec<TextDocumentContentChangeEvent>, encoding: Encoding) {
        if let Some(cell) = self.cells.get_mut(uri) {
            let edit = Edit::of(&cell.text, changes, encoding);
            cell.text.replace_range(edit.range, &edit.inserted);
        }
    }

    pub fn change(&mut self, changes: NotebookDocumentCellChanges, encoding: Encoding) {
        if let Some(structure) = changes.structure {
            let (array, count) = (structure.array, self.order.len());
            let replaced =
                (array.start as usize).min(count)..(array.start as usize + array.delete_count as usize).min(count);
            self.order.splice(replaced, array.cells.into_iter().flatten().map(|cell| cell.document.0));
            // A cell whose language changes is closed and opened again, and keeps its place.
            for closed in structure.did_close.into_iter().flatten() {
                self.cells.remove(&closed.uri.0);
            }
            structure.did_open.into_iter().flatten().for_each(|text| self.open(text));
        }
        for cell in changes.text_content.into_iter().flatten() {
            self.edit(&cell.document.text_document_identifier.uri.0, cell.changes, encoding);
        }
    }

    fn in_order(&self) -> impl Iterator<Item = (&String, &Cell)> {
        self.order.iter().filter_map(|uri| self.cells.get_key_value(uri))
    }

    /// The text of each language's document.
    pub fn documents(&self) -> BTreeMap<String, String> {
        let mut texts: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (_, cell) in self.in_order() {
            texts.entry(cell.language.clone()).or_default().push(&cell.text);
        }
        texts.into_iter().map(|(language, texts)| (language, texts.join(BETWEEN))).collect()
    }

    pub fn part(&self, uri: &str) -> Option<Part<'_>> {
        let Cell { language, text } = self.cells.get(uri)?;
        let above =
            self.in_order().take_while(|(other, _)| *other != uri).filter(|(_, cell)| cell.language == *language);
        Some(Part { language, text, start: above.map(|(_, cell)| cell.text.len() + BETWEEN.len()).sum() })
    }
}
