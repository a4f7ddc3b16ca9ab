//! The handlers that set a session up: `initialize`, the settings and the roots.

use std::path::PathBuf;

use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use super::commands::{RECORD, STATISTICS};
use super::documents::path_of;
use super::session::ClientFeatures;
use super::{Layers, Server};
use crate::base::Settings;
use crate::document::position::Encoding;
use crate::lsp::actions::{self, ACTIONS};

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
    pub(super) fn start(&self, params: InitializeParams) -> Result<InitializeResult> {
        let client = &params.capabilities;
        let offered = client.general.as_ref().and_then(|general| general.position_encodings.as_deref());
        let (encoding, encoding_name) = Encoding::negotiate(offered.unwrap_or_default());
        self.features.get_or_init(|| ClientFeatures {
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

    /// Null settings tell the server to ask for them.
    pub(super) async fn change_settings(&self, settings: Value) {
        if !settings.is_null() {
            self.configure(&settings);
        } else if self.features().gives_configuration {
            let section = ConfigurationItem { scope_uri: None, section: Some("attune".into()) };
            for settings in self.client.configuration(vec![section]).await.unwrap_or_default() {
                self.configure(&settings);
            }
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

    pub(super) fn change_roots(&self, event: &WorkspaceFoldersChangeEvent) {
        let paths =
            |folders: &[WorkspaceFolder]| folders.iter().filter_map(|folder| path_of(&folder.uri)).collect::<Vec<_>>();
        self.set_roots(|roots| {
            roots.retain(|root| !paths(&event.removed).contains(root));
            roots.extend(paths(&event.added));
        });
    }

    fn set_roots(&self, change: impl FnOnce(&mut Vec<PathBuf>)) {
        let mut session = self.session.lock();
        change(&mut session.roots);
        self.engine.set_roots(session.roots.clone());
    }
}
