//! Keeps the engine's documents in step with the editor's files and notebooks.

use std::path::PathBuf;
use std::sync::Arc;

use tower_lsp_server::gen_lsp_types::{DidChangeTextDocumentParams, TextDocumentItem, TextDocumentPositionParams, Uri};

use super::Server;
use crate::base::{Error, limits};
use crate::engine::Refusal;
use crate::lsp::changes::Edit;
use crate::lsp::items::Cursor;
use crate::lsp::notebook::Notebook;
use crate::lsp::recorder::Recorder;

/// VS Code's scheme for a cell. A client that does not sync notebooks opens each cell under it, like a file.
const CELL_SCHEME: &str = "vscode-notebook-cell";

/// The file that a URI names.
pub(super) fn path_of(uri: &Uri) -> Option<PathBuf> {
    url::Url::parse(&uri.0).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// One name for all the ways in which a URI can be written.
pub(super) fn name_of(uri: &Uri) -> String {
    path_of(uri).map_or_else(|| uri.0.clone(), |path| path.display().to_string())
}

/// The notebook that a cell's URI names.
fn notebook_of(cell: &Uri) -> Option<Uri> {
    let url = url::Url::parse(&cell.0).ok().filter(|url| url.scheme() == CELL_SCHEME)?;
    Some(Uri(format!("file://{}", url.path())))
}

/// The engine's name for a notebook's cells in one language.
fn cells_name(notebook: &str, language: &str) -> String {
    format!("{notebook}#{language}")
}

impl Server {
    /// The engine's name for the document that `uri` is or is part of, where it starts there, and its own text if it is a cell.
    fn locate(&self, uri: &Uri) -> (String, usize, Option<Arc<str>>) {
        let session = self.session.lock();
        let cell = session.notebooks.iter().find_map(|(name, notebook)| Some((name, notebook.part(&uri.0)?)));
        match cell {
            Some((notebook, part)) => (cells_name(notebook, part.language), part.start, Some(part.text.into())),
            None => (name_of(uri), 0, None),
        }
    }

    pub(super) fn name(&self, uri: &Uri) -> String {
        self.locate(uri).0
    }

    /// The cursor of a request, which shows too that the user is in that document. The error is for them to read.
    pub(super) fn cursor(&self, at: &TextDocumentPositionParams) -> crate::base::error::Result<Cursor> {
        let (name, start, cell) = self.locate(&at.text_document.uri);
        let Some(whole) = self.engine.text(&name) else {
            return Err(self.engine.refusal(&name).unwrap_or(Refusal::NotOpen).of(&name));
        };
        let (text, encoding) = (cell.unwrap_or(whole), self.features().encoding);
        self.session.lock().current = Some(name.clone());
        Ok(Cursor { offset: encoding.offset(&text, at.position), name, start, text, encoding })
    }

    fn recorder_of(&self, name: &str) -> Option<Arc<Recorder>> {
        self.records.recorder.lock().clone().filter(|recorder| recorder.document == name)
    }

    fn open(&self, name: &str, path: Option<PathBuf>, language: &str, text: &str) {
        match self.engine.open(name, path.as_deref(), language, text) {
            // One message stands for all of them.
            Err(_) if self.engine.refusal(name) == Some(Refusal::TooMany) => {
                let most = limits::OPEN_DOCUMENTS;
                self.tell(&Error::Input(format!(
                    "more than {most} documents are open, and the further ones get no completions"
                )));
            }
            Err(problem) => self.tell(&problem),
            Ok(()) if let Some(recorder) = self.recorder_of(name) => recorder.reload(text),
            Ok(()) => {}
        }
        self.session.lock().current = Some(name.into());
    }

    fn edit(&self, name: &str, old: &str, edit: Edit) {
        if let Err(problem) = self.engine.edit(name, edit.range.clone(), &edit.inserted) {
            return self.tell(&problem);
        }
        if let Some(new) = self.engine.text(name).filter(|_| !self.features().reports_use) {
            self.records.statistics.infer_accept(name, old, &new, !edit.range.is_empty());
        }
        if let Some(recorder) = self.recorder_of(name) {
            recorder.record(edit.patches);
        }
        self.session.lock().current = Some(name.into());
    }

    /// Has `change` change a notebook, and the engine's documents follow.
    pub(super) fn change_notebook(&self, uri: &Uri, change: impl FnOnce(&mut Notebook)) {
        let (name, mut session) = (name_of(uri), self.session.lock());
        let notebook =
            session.notebooks.entry(name.clone()).or_insert_with(|| Notebook::new(path_of(uri), vec![], vec![]));
        let before = notebook.documents();
        change(notebook);
        let (path, after) = (notebook.path.clone(), notebook.documents());
        if after.is_empty() {
            session.notebooks.remove(&name);
        }
        drop(session);
        for language in before.keys().filter(|language| !after.contains_key(*language)) {
            self.engine.close(&cells_name(&name, language));
        }
        for (language, text) in after.iter().filter(|(language, text)| before.get(*language) != Some(text)) {
            let name = cells_name(&name, language);
            match self.engine.text(&name) {
                Some(old) => self.edit(&name, &old, Edit::between(&old, text)),
                None => self.open(&name, path.clone(), language, text),
            }
        }
    }

    pub(super) fn open_document(&self, item: TextDocumentItem) {
        if let Some(notebook) = notebook_of(&item.uri) {
            return self.change_notebook(&notebook, |notebook| notebook.open(item));
        }
        let name = name_of(&item.uri);
        self.open(&name, path_of(&item.uri), &String::from(item.language_id), &item.text);
        self.session.lock().versions.insert(name, item.version);
    }

    pub(super) fn change_document(&self, params: DidChangeTextDocumentParams) {
        let (uri, encoding) = (&params.text_document.text_document_identifier.uri, self.features().encoding);
        if let Some(notebook) = notebook_of(uri) {
            return self.change_notebook(&notebook, |notebook| notebook.edit(&uri.0, params.content_changes, encoding));
        }
        let name = name_of(uri);
        if let Some(old) = self.engine.text(&name) {
            self.session.lock().versions.insert(name.clone(), params.text_document.version);
            self.edit(&name, &old, Edit::of(&old, params.content_changes, encoding));
        }
    }

    pub(super) fn close_document(&self, uri: &Uri) {
        if let Some(notebook) = notebook_of(uri) {
            return self.change_notebook(&notebook, |notebook| notebook.close(&uri.0));
        }
        let name = name_of(uri);
        self.session.lock().versions.remove(&name);
        self.engine.close(&name);
    }
}
