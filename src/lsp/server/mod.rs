//! Routes each standard method to its handler. A handler does its work on the documents before it first waits, so that work keeps the messages' order.

mod commands;
mod completion;
mod documents;
mod reports;
mod search;
mod session;
mod start;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};
use tower_lsp_server::{Client, LanguageServer};

use self::documents::path_of;
use self::search::typed;
use self::session::{ClientFeatures, Session};
use super::lifetime::Records;
use super::notebook::Notebook;
use crate::base::{Error, Settings};
use crate::engine::{Engine, Status};

/// The settings that lie under and over the editor's.
pub(super) struct Layers {
    /// The config file's, and what is wrong there.
    pub base: Settings,
    pub problem: Option<Error>,
    pub overrides: Vec<String>,
}

pub(super) struct Server {
    client: Client,
    engine: Arc<Engine>,
    layers: Layers,
    records: Arc<Records>,
    features: OnceLock<ClientFeatures>,
    session: Mutex<Session>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DocumentParams {
    text_document: TextDocumentIdentifier,
}

/// A problem as an error for the client, whose message is for the user.
fn refused(problem: Error) -> RpcError {
    RpcError { message: problem.to_string().into(), ..RpcError::internal_error() }
}

impl Server {
    pub fn new(
        client: Client,
        engine: Engine,
        layers: Layers,
        records: Arc<Records>,
        changes: UnboundedReceiver<Status>,
    ) -> Self {
        let session = Mutex::new(Session { changes: Some(changes), ..Session::default() });
        Self { client, engine: Arc::new(engine), layers, records, features: OnceLock::new(), session }
    }

    /// The code that the protocol asks the process to end with.
    pub fn exit_code(&self) -> i32 {
        i32::from(!self.session.lock().shut_down)
    }

    fn features(&self) -> &ClientFeatures {
        self.features.get_or_init(ClientFeatures::default)
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        self.start(params)
    }

    async fn initialized(&self, _: InitializedParams) {
        if let Some(problem) = &self.layers.problem {
            self.tell(problem);
        }
        if let Some(changes) = self.session.lock().changes.take() {
            tokio::spawn(super::status::relay(self.client.clone(), changes, self.features().shows_progress));
        }
    }

    async fn shutdown(&self) -> Result<()> {
        self.session.lock().shut_down = true;
        self.records.save();
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.open_document(params.text_document);
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.change_document(params);
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {}

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.close_document(&params.text_document.uri);
    }

    async fn notebook_did_open(&self, params: DidOpenNotebookDocumentParams) {
        let NotebookDocument { uri, cells, .. } = params.notebook_document;
        self.change_notebook(&uri, |notebook| {
            *notebook = Notebook::new(path_of(&uri), cells, params.cell_text_documents)
        });
    }

    async fn notebook_did_change(&self, params: DidChangeNotebookDocumentParams) {
        if let Some(changes) = params.change.cells {
            self.change_notebook(&params.notebook_document.uri, |notebook| {
                notebook.change(changes, self.features().encoding)
            });
        }
    }

    async fn notebook_did_close(&self, params: DidCloseNotebookDocumentParams) {
        self.change_notebook(&params.notebook_document.uri, |notebook| *notebook = Notebook::default());
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.change_settings(params.settings).await;
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.change_roots(&params.event);
    }

    async fn inline_completion(&self, params: InlineCompletionParams) -> Result<Option<InlineCompletionResponse>> {
        self.inline_items(params).await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.menu_items(params).await
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<WorkspaceSymbolResponse>> {
        typed(self.symbols(params.query).await?)
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<Vec<CodeActionResponse>>> {
        typed(self.code_actions(params).await?)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
        self.run_command(params).await
    }
}
