//! The handlers. Each does its work on the documents before it first waits, so that work keeps the messages' order.

mod documents;
mod extras;
mod reports;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};
use tower_lsp_server::{Client, LanguageServer};

use self::documents::path_of;
use self::extras::typed;
use super::actions::{self, ACTIONS};
use super::items::Cursor;
use super::lifetime::Records;
use super::notebook::Notebook;
use super::position::Encoding;
use crate::{Engine, Error, Settings, Spent, Status, Suggestion, Trigger};

/// How many problems are remembered, so that the user is told of each once.
const TOLD: usize = 256;
const RECORD: &str = "attune.record";
const STATISTICS: &str = "attune.statistics";

/// What was agreed with the client.
#[derive(Default)]
struct Terms {
    encoding: Encoding,
    shows_progress: bool,
    gives_configuration: bool,
    takes_snippets: bool,
    takes_versions: bool,
    /// Whether it says what it has shown and what was accepted.
    reports_use: bool,
}

#[derive(Default)]
struct State {
    roots: Vec<PathBuf>,
    /// The document that was last opened, edited or asked about.
    current: Option<String>,
    /// The editor's number for each open document's text.
    versions: FxHashMap<String, i32>,
    notebooks: FxHashMap<String, Notebook>,
    /// Where the last answer's time went.
    spent: Spent,
    told: FxHashSet<String>,
    changes: Option<UnboundedReceiver<Status>>,
    shut_down: bool,
}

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
    terms: OnceLock<Terms>,
    state: Mutex<State>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DocumentParams {
    text_document: TextDocumentIdentifier,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AcceptedParams {
    text_document: TextDocumentIdentifier,
    characters: u32,
}

/// A problem as an error for the client, whose message is for the user.
fn refused(problem: Error) -> RpcError {
    RpcError { message: problem.to_string().into(), ..RpcError::internal_error() }
}

/// Our part of what an editor sends as settings: the `attune` section, or else all but other programs' sections.
fn ours(settings: &Value) -> Value {
    let is_ours = |(key, value): &(&String, &Value)| {
        !value.is_object() || Settings::schema()["properties"].get(key.as_str()).is_some()
    };
    let flat = || {
        settings
            .as_object()
            .into_iter()
            .flatten()
            .filter(is_ours)
            .map(|(key, value)| (key.trim_start_matches("attune."), value.clone()))
            .collect()
    };
    settings.get("attune").cloned().unwrap_or_else(flat)
}

impl Server {
    pub fn new(
        client: Client,
        engine: Engine,
        layers: Layers,
        records: Arc<Records>,
        changes: UnboundedReceiver<Status>,
    ) -> Self {
        let state = Mutex::new(State { changes: Some(changes), ..State::default() });
        Self { client, engine: Arc::new(engine), layers, records, terms: OnceLock::new(), state }
    }

    /// The code that the protocol asks the process to end with.
    pub fn exit_code(&self) -> i32 {
        i32::from(!self.state.lock().shut_down)
    }

    fn terms(&self) -> &Terms {
        self.terms.get_or_init(Terms::default)
    }

    /// Tells the user of a problem, unless they have been told of it.
    fn tell(&self, problem: &Error) {
        let (problem, told) = (problem.to_string(), &mut self.state.lock().told);
        if told.len() >= TOLD {
            told.clear();
        }
        if told.insert(problem.clone()) {
            tracing::warn!("{problem}");
            let client = self.client.clone();
            tokio::spawn(async move { client.show_message(MessageType::Warning, format!("attune: {problem}")).await });
        }
    }

    /// Applies the editor's settings. A wrong one is reported, and the others still count.
    fn configure(&self, editor: &Value) {
        let Layers { base, overrides, .. } = &self.layers;
        let mut settings = base.clone();
        let merged = settings.merge(&ours(editor));
        // An editor that turns one language off knows nothing of those that the config file does.
        settings.disabled_languages.retain(|id| !base.disabled_languages.contains(id));
        settings.disabled_languages.extend(base.disabled_languages.clone());
        let applied = settings.assigned(overrides).and_then(|settings| self.engine.configure(settings));
        merged.and(applied).unwrap_or_else(|problem| self.tell(&problem));
        self.engine.repeat_status();
    }

    async fn suggest<T>(
        &self,
        at: &TextDocumentPositionParams,
        trigger: Trigger,
        item: impl Fn(&Cursor, usize, &Suggestion) -> T,
    ) -> Result<Vec<T>> {
        let Ok(cursor) = self.cursor(at) else { return Ok(Vec::new()) };
        let Ok(pending) =
            self.engine.request(&cursor.name, cursor.place(), trigger).inspect_err(|problem| self.tell(problem))
        else {
            return Ok(Vec::new());
        };
        // The library cancels a request by dropping this future.
        let guard = pending.cancel_on_drop();
        let answer = tokio::task::spawn_blocking(|| pending.wait()).await.map_err(|_| RpcError::internal_error())?;
        guard.disarm();
        self.records.statistics.answered(&cursor, &answer);
        if !self.terms().reports_use && !answer.suggestions.is_empty() {
            self.records.statistics.shown(&cursor.name);
        }
        self.state.lock().spent = answer.spent;
        Ok(answer.suggestions.iter().enumerate().map(|(rank, suggestion)| item(&cursor, rank, suggestion)).collect())
    }

    // These three may come for a document that has just been closed, and then there is nothing to note.

    pub async fn dismiss(&self, params: DocumentParams) {
        self.engine.dismiss(&self.name(&params.text_document.uri)).ok();
    }

    pub async fn shown(&self, params: DocumentParams) {
        self.records.statistics.shown(&self.name(&params.text_document.uri));
    }

    pub async fn accepted(&self, params: AcceptedParams) {
        let name = self.name(&params.text_document.uri);
        self.engine.accept(&name).ok();
        self.records.statistics.accepted(&name, params.characters.into());
    }

    fn set_roots(&self, change: impl FnOnce(&mut Vec<PathBuf>)) {
        let mut state = self.state.lock();
        change(&mut state.roots);
        self.engine.set_roots(state.roots.clone());
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let client = &params.capabilities;
        let offered = client.general.as_ref().and_then(|general| general.position_encodings.as_deref());
        let (encoding, encoding_name) = Encoding::negotiate(offered.unwrap_or_default());
        self.terms.get_or_init(|| Terms {
            encoding,
            shows_progress: client.window.as_ref().and_then(|window| window.work_done_progress) == Some(true),
            takes_snippets: json!(client.workspace)["workspaceEdit"]["snippetEditSupport"] == true,
            takes_versions: json!(client.workspace)["workspaceEdit"]["documentChanges"] == true,
            reports_use: json!(client.experimental)["attuneReportsUse"] == true,
            gives_configuration: client.workspace.as_ref().and_then(|workspace| workspace.configuration) == Some(true),
        });
        if let Some(editor) = params.process_id.and_then(|id| u32::try_from(id).ok()) {
            self.records.clone().exit_with(editor);
        }
        #[expect(deprecated, reason = "clients with one root may send only `rootUri`")]
        let uris = match params.workspace_folders_initialize_params.workspace_folders {
            Some(WorkspaceFolders::WorkspaceFolderList(folders)) if !folders.is_empty() => {
                folders.into_iter().map(|folder| folder.uri).collect()
            }
            _ => Vec::from_iter(params.root_uri),
        };
        self.set_roots(|roots| roots.extend(uris.iter().filter_map(path_of)));
        self.configure(&params.initialization_options.unwrap_or_default());

        // An open menu hides ghost text and takes Tab, so a client is offered only one of the two.
        let inline = client.text_document.as_ref().is_some_and(|document| document.inline_completion.is_some());
        let capabilities = json!({
            "positionEncoding": encoding_name,
            "textDocumentSync": {"openClose": true, "change": TextDocumentSyncKind::Incremental},
            "notebookDocumentSync": {"notebookSelector": [{"notebook": "*"}]},
            "inlineCompletionProvider": true,
            "completionProvider": (!inline).then(|| json!({"triggerCharacters": [" ", "(", "."]})),
            "workspaceSymbolProvider": true,
            "codeActionProvider": {"codeActionKinds": [actions::KIND]},
            "executeCommandProvider": {"commands": [RECORD, STATISTICS, ACTIONS[0].1, ACTIONS[1].1]},
            "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
        });
        Ok(InitializeResult {
            capabilities: serde_json::from_value(capabilities).expect("valid capabilities"),
            server_info: Some(ServerInfo { name: "attune".into(), version: Some(env!("CARGO_PKG_VERSION").into()) }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if let Some(problem) = &self.layers.problem {
            self.tell(problem);
        }
        if let Some(changes) = self.state.lock().changes.take() {
            tokio::spawn(super::status::relay(self.client.clone(), changes, self.terms().shows_progress));
        }
    }

    async fn shutdown(&self) -> Result<()> {
        self.state.lock().shut_down = true;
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
                notebook.change(changes, self.terms().encoding)
            });
        }
    }

    async fn notebook_did_close(&self, params: DidCloseNotebookDocumentParams) {
        self.change_notebook(&params.notebook_document.uri, |notebook| *notebook = Notebook::default());
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        if !params.settings.is_null() {
            self.configure(&params.settings);
        } else if self.terms().gives_configuration {
            let section = ConfigurationItem { scope_uri: None, section: Some("attune".into()) };
            self.client
                .configuration(vec![section])
                .await
                .iter()
                .flatten()
                .for_each(|settings| self.configure(settings));
        }
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let paths =
            |folders: &[WorkspaceFolder]| folders.iter().filter_map(|folder| path_of(&folder.uri)).collect::<Vec<_>>();
        self.set_roots(|roots| {
            roots.retain(|root| !paths(&params.event.removed).contains(root));
            roots.extend(paths(&params.event.added));
        });
    }

    async fn inline_completion(&self, params: InlineCompletionParams) -> Result<Option<InlineCompletionResponse>> {
        let trigger = if params.context.trigger_kind == InlineCompletionTriggerKind::Invoked {
            Trigger::Explicit
        } else {
            Trigger::Automatic
        };
        let items = self
            .suggest(&params.text_document_position_params, trigger, |cursor, _, suggestion| {
                cursor.inline_item(suggestion)
            })
            .await?;
        Ok(Some(InlineCompletionResponse::InlineCompletionList(InlineCompletionList { items })))
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let items = self.suggest(&params.text_document_position_params, Trigger::Menu, Cursor::menu_item).await?;
        Ok(Some(CompletionResponse::CompletionList(CompletionList {
            is_incomplete: true,
            item_defaults: None,
            apply_kind: None,
            items,
        })))
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<WorkspaceSymbolResponse>> {
        typed(self.symbols(params.query).await?)
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<Vec<CodeActionResponse>>> {
        typed(self.code_actions(params).await?)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
        if let Some((action, ..)) = ACTIONS.into_iter().find(|known| known.1 == params.command) {
            return self.perform(action, params.arguments.unwrap_or_default()).await.map(|()| None);
        }
        let message = match params.command.as_str() {
            RECORD => self.record(params.arguments.unwrap_or_default()).map_err(refused)?,
            STATISTICS => self.records.statistics.total().map_err(refused)?.to_string(),
            other => return Err(RpcError::invalid_params(format!("unknown command `{other}`"))),
        };
        self.client.show_message(MessageType::Info, format!("attune: {message}")).await;
        Ok(Some(message.into()))
    }
}
