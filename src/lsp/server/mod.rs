//! The handlers. Each does its work on the documents before it first waits, so that work keeps the messages' order.

mod extras;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};
use tower_lsp_server::{Client, LanguageServer};

use self::extras::typed;
use super::actions::{self, ACTIONS};
use super::items::Cursor;
use super::position::Encoding;
use super::recorder::Recorder;
use super::statistics::Statistics;
use crate::{Engine, Settings, Spent, Status, Suggestion, Trigger, workspace};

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
}

#[derive(Default)]
struct State {
    roots: Vec<PathBuf>,
    /// The document that was last opened, edited or asked about.
    current: Option<String>,
    /// The editor's number for each open document's text.
    versions: FxHashMap<String, i32>,
    statistics: Statistics,
    /// Where the last answer's time went.
    spent: Spent,
    recorder: Option<Recorder>,
    /// The last problem that the user was told of.
    told: String,
    changes: Option<UnboundedReceiver<Status>>,
    shut_down: bool,
}

pub(super) struct Server {
    client: Client,
    engine: Arc<Engine>,
    base: Settings,
    overrides: Vec<String>,
    terms: OnceLock<Terms>,
    state: Mutex<State>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DocumentParams {
    text_document: TextDocumentIdentifier,
}

/// The file that a URI names.
fn path_of(uri: &Uri) -> Option<PathBuf> {
    url::Url::parse(&uri.0).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// One name for all the ways in which a document's URI can be written.
fn name_of(uri: &Uri) -> String {
    path_of(uri).map_or_else(|| uri.0.clone(), |path| path.display().to_string())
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
        base: Settings,
        overrides: Vec<String>,
        changes: UnboundedReceiver<Status>,
    ) -> Self {
        let state = Mutex::new(State { changes: Some(changes), ..State::default() });
        Self { client, engine: Arc::new(engine), base, overrides, terms: OnceLock::new(), state }
    }

    /// Saves what is unsaved, and gives the exit code that the protocol asks for.
    pub fn finish(&self) -> ExitCode {
        let mut state = self.state.lock();
        state.statistics.save();
        if let Some(Err(error)) = state.recorder.take().map(|recorder| recorder.save()) {
            tracing::error!("the recording was not saved: {error}");
        }
        if state.shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn terms(&self) -> &Terms {
        self.terms.get_or_init(Terms::default)
    }

    /// Tells the user of a problem, unless it was the last that they were told of.
    fn tell(&self, problem: &crate::Error) {
        let problem = problem.to_string();
        if std::mem::replace(&mut self.state.lock().told, problem.clone()) != problem {
            tracing::warn!("{problem}");
            let client = self.client.clone();
            tokio::spawn(async move { client.show_message(MessageType::Warning, format!("attune: {problem}")).await });
        }
    }

    /// Applies the editor's settings. A wrong one is reported, and the others still count.
    fn configure(&self, editor: &Value) {
        let mut settings = self.base.clone();
        let merged = settings.merge(&ours(editor));
        let applied = settings.assigned(&self.overrides).and_then(|settings| self.engine.configure(settings));
        merged.and(applied).unwrap_or_else(|problem| self.tell(&problem));
    }

    fn cursor(&self, name: &str, position: Position) -> Option<Cursor> {
        let (text, encoding) = (self.engine.text(name)?, self.terms().encoding);
        Some(Cursor { offset: encoding.offset(&text, position), text, encoding })
    }

    async fn suggest<T>(
        &self,
        at: &TextDocumentPositionParams,
        trigger: Trigger,
        item: impl Fn(&Cursor, usize, &Suggestion) -> T,
    ) -> Result<Vec<T>> {
        let name = name_of(&at.text_document.uri);
        let Some(cursor) = self.cursor(&name, at.position) else { return Ok(Vec::new()) };
        let Ok(pending) = self.engine.request(&name, cursor.offset, trigger).inspect_err(|problem| self.tell(problem))
        else {
            return Ok(Vec::new());
        };
        // The library cancels a request by dropping this future.
        let guard = pending.cancel_on_drop();
        let answer = tokio::task::spawn_blocking(|| pending.wait()).await.map_err(|_| RpcError::internal_error())?;
        guard.disarm();
        let mut state = self.state.lock();
        state.statistics.answered(&name, &cursor, &answer);
        (state.spent, state.current) = (answer.spent, Some(name));
        Ok(answer.suggestions.iter().enumerate().map(|(rank, suggestion)| item(&cursor, rank, suggestion)).collect())
    }

    pub async fn status(&self) -> Result<Value> {
        let mut status = json!(self.engine.status());
        status["indexedFiles"] = self.engine.indexed_files().into();
        (status["indexing"], status["busy"]) = (self.engine.is_indexing().into(), self.engine.is_busy().into());
        let current = self.state.lock().current.clone().and_then(|name| self.engine.text(&name));
        status["textHash"] = current.map(|text| super::text_hash(&text)).into();
        Ok(status)
    }

    pub async fn statistics(&self) -> Result<Value> {
        let state = self.state.lock();
        Ok(
            json!({"sinceStart": state.statistics.since_start, "total": state.statistics.total(), "lastAnswer": state.spent}),
        )
    }

    pub async fn explain(&self, at: TextDocumentPositionParams) -> Result<Value> {
        let name = name_of(&at.text_document.uri);
        let cursor =
            self.cursor(&name, at.position).ok_or_else(|| RpcError::invalid_params(format!("{name} is not open")))?;
        let explain = move |engine: &Engine| {
            let mut suggestions = engine.complete(&name, cursor.offset, Trigger::Automatic)?.suggestions;
            if suggestions.is_empty() {
                suggestions = engine.complete(&name, cursor.offset, Trigger::Explicit)?.suggestions;
            }
            let text = suggestions.first().map_or("", |suggestion| &suggestion.text);
            let explanation = engine.explain(&name, cursor.offset, text)?;
            let report = format!("{}{text}\n\n{explanation}", cursor.before());
            Ok(json!({"suggestion": suggestions.first(), "report": report, "explanation": explanation}))
        };
        self.aside(explain).await
    }

    pub async fn dismiss(&self, params: DocumentParams) {
        // A document that has been closed has nothing to dismiss.
        self.engine.dismiss(&name_of(&params.text_document.uri)).ok();
    }

    /// Starts recording the current document, or stops and saves. Gives what to tell the user.
    fn record(&self) -> crate::Result<String> {
        let mut state = self.state.lock();
        if let Some(recorder) = &state.recorder {
            let path = recorder.save()?;
            state.recorder = None;
            return Ok(format!("the recording is in {}", path.display()));
        }
        let open = state.current.clone().and_then(|name| Some((self.engine.text(&name)?, name)));
        let open = open.filter(|(_, name)| !workspace::secrets::is_secret_file(&workspace::resolve(name.as_ref())));
        let (text, name) = open.ok_or_else(|| crate::Error::Input("no file that may be recorded is open".into()))?;
        state.recorder = Some(Recorder::start(&name, &text, &state.roots));
        Ok(format!("recording {name}; run the command again to stop"))
    }

    fn change(&self, name: &str, changes: Vec<TextDocumentContentChangeEvent>) -> crate::Result<()> {
        let (mut state, encoding) = (self.state.lock(), self.terms().encoding);
        let State { recorder, statistics, current, .. } = &mut *state;
        let mut recorder = recorder.as_mut().filter(|recorder| recorder.document == name);
        let Some(old) = self.engine.text(name) else { return Ok(()) };
        recorder.iter_mut().for_each(|recorder| recorder.begin());
        let mut text = old.clone();
        for change in changes {
            let (range, inserted) = match change {
                TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(whole) => {
                    (0..text.len(), whole.text)
                }
                TextDocumentContentChangeEvent::TextDocumentContentChangePartial(part) => {
                    let [start, end] =
                        [part.range.start, part.range.end].map(|position| encoding.offset(&text, position));
                    (start.min(end)..start.max(end), part.text)
                }
            };
            self.engine.edit(name, range.clone(), &inserted)?;
            recorder.iter_mut().for_each(|recorder| recorder.edit(range.clone(), &inserted));
            text = self.engine.text(name).unwrap_or(text);
        }
        statistics.changed(name, &old, &text);
        *current = Some(name.into());
        Ok(())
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
            gives_configuration: client.workspace.as_ref().and_then(|workspace| workspace.configuration) == Some(true),
        });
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
        if let Some(changes) = self.state.lock().changes.take() {
            tokio::spawn(super::status::relay(self.client.clone(), changes, self.terms().shows_progress));
        }
    }

    async fn shutdown(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.shut_down = true;
        state.statistics.save();
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, language_id, text, version } = params.text_document;
        let (name, language_id) = (name_of(&uri), String::from(language_id));
        self.engine
            .open(&name, path_of(&uri).as_deref(), &language_id, &text)
            .unwrap_or_else(|problem| self.tell(&problem));
        let mut state = self.state.lock();
        if let Some(recorder) = state.recorder.as_mut().filter(|recorder| recorder.document == name) {
            recorder.reload(&text);
        }
        state.versions.insert(name.clone(), version);
        state.current = Some(name);
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let name = name_of(&params.text_document.text_document_identifier.uri);
        self.state.lock().versions.entry(name.clone()).and_modify(|version| *version = params.text_document.version);
        self.change(&name, params.content_changes).unwrap_or_else(|problem| self.tell(&problem));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {}

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        let name = name_of(&params.text_document.uri);
        self.state.lock().versions.remove(&name);
        self.engine.close(&name);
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
        typed(self.symbols(params.query).await)
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<Vec<CodeActionResponse>>> {
        typed(self.code_actions(params).await?)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
        if let Some((action, ..)) = ACTIONS.into_iter().find(|known| known.1 == params.command) {
            return self.perform(action, params.arguments.unwrap_or_default()).await.map(|()| None);
        }
        let message = match params.command.as_str() {
            RECORD => self.record().map_err(|problem| RpcError::invalid_params(problem.to_string()))?,
            STATISTICS => self.state.lock().statistics.total().to_string(),
            other => return Err(RpcError::invalid_params(format!("unknown command `{other}`"))),
        };
        self.client.show_message(MessageType::Info, format!("attune: {message}")).await;
        Ok(Some(message.into()))
    }
}
