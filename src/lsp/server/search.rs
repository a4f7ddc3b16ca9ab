//! The handlers for search, scaffolds and summaries.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::{CodeActionKind, CodeActionParams, MessageType, TextDocumentPositionParams};
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};

use super::documents::name_of;
use super::{Server, refused};
use crate::base::limits;
use crate::compose::Action;
use crate::engine::Engine;
use crate::lsp::actions;
use crate::runtime::Interrupt;

const RESULTS: usize = 30;

#[derive(Deserialize)]
pub(in crate::lsp) struct SearchParams {
    pub query: String,
    pub limit: Option<usize>,
}

struct RaiseOnDrop(Interrupt);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// JSON of ours as the protocol's own type.
pub(super) fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|_| RpcError::internal_error())
}

impl Server {
    /// Does slow work with the engine, away from the thread that reads messages.
    pub(super) async fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> crate::base::error::Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.engine.clone();
        let outcome =
            tokio::task::spawn_blocking(move || work(&engine)).await.map_err(|_| RpcError::internal_error())?;
        outcome.map_err(refused)
    }

    pub async fn search(&self, SearchParams { query, limit }: SearchParams) -> Result<Value> {
        let found = self.spawn_blocking(move |engine| engine.search(&query, limit.unwrap_or(RESULTS))).await?;
        if let Some(cause) = &found.fault {
            let loss = if found.semantic { "the search adapter is not tuned" } else { "search matches only words" };
            self.tell(&crate::base::error::Error::Unavailable(format!("{loss}: {cause}")));
        }
        let hits: Vec<Value> =
            found.hits.iter().filter_map(|hit| actions::symbol(hit, self.features().encoding)).collect();
        Ok(json!({"hits": hits, "semantic": found.semantic, "indexed": found.indexed}))
    }

    /// One word is a name, which the language's own server finds better, and it starts no index.
    pub(super) async fn symbols(&self, query: String) -> Result<Value> {
        let is_description = query.split_whitespace().nth(1).is_some() && query.contains(char::is_alphanumeric);
        let settings = self.engine.settings();
        // An editor sends its own symbol picker's queries to every server, so one that is off just has no symbols.
        if (is_description && settings.enabled && settings.memory.enabled) || query.len() > limits::QUERY_BYTES {
            return Ok(self.search(SearchParams { query, limit: None }).await?["hits"].take());
        }
        Ok(json!([]))
    }

    pub(super) async fn code_actions(&self, params: CodeActionParams) -> Result<Value> {
        let at = TextDocumentPositionParams { text_document: params.text_document, position: params.range.start };
        let is_ours = |kind: &CodeActionKind| json!(kind).as_str().is_some_and(|kind| actions::KIND.starts_with(kind));
        let is_wanted = params.context.only.is_none_or(|kinds| kinds.iter().any(is_ours));
        let Some(cursor) = self.cursor(&at).ok().filter(|_| is_wanted) else { return Ok(json!([])) };
        // The library cancels a request by dropping this future.
        let guard = RaiseOnDrop(Interrupt::default());
        let interrupt = guard.0.clone();
        // The document may have been edited or closed since, and then the editor asks again.
        let find = move |engine: &Engine| {
            Ok(engine.actions_until(&cursor.name, cursor.place(), &interrupt).unwrap_or_default())
        };
        Ok(self
            .spawn_blocking(find)
            .await?
            .into_iter()
            .map(|action| actions::code_action(action, &json!(at)))
            .collect())
    }

    /// What `action` writes, and whether it has tab stops. The error is for the user to read.
    async fn compose(&self, at: &TextDocumentPositionParams, action: Action) -> Result<(Value, bool)> {
        let cursor = self.cursor(at).map_err(refused)?;
        let before = self.engine.text(&cursor.name);
        self.spawn_blocking(move |engine| {
            let written = engine.compose(&cursor.name, cursor.place(), action)?;
            let refused = |why: &str| crate::base::error::Error::Input(format!("{why}, so nothing was inserted"));
            if engine.text(&cursor.name) != before {
                return Err(refused("the document has changed"));
            }
            let cell = cursor.start..=cursor.start + cursor.text.len();
            let mut written =
                written.filter(|written| cell.contains(&written.offset)).ok_or_else(|| refused("nothing fits here"))?;
            written.offset -= cursor.start;
            Ok((
                actions::insertion(&written, &cursor.text, cursor.encoding),
                !written.stops.is_empty() && written.snippet().is_some(),
            ))
        })
        .await
    }

    pub async fn scaffold(&self, at: TextDocumentPositionParams) -> Result<Value> {
        Ok(self.compose(&at, Action::Scaffold).await?.0)
    }

    pub async fn summary(&self, at: TextDocumentPositionParams) -> Result<Value> {
        Ok(self.compose(&at, Action::Summary).await?.0)
    }

    /// Runs a code action's command: has the client insert what is written, or tells the user why there is nothing.
    pub(super) async fn perform(&self, action: Action, arguments: Vec<Value>) -> Result<()> {
        let at = arguments.into_iter().next().and_then(|at| typed::<TextDocumentPositionParams>(at).ok());
        let at = at.ok_or_else(|| RpcError::invalid_params("the command takes {textDocument, position}"))?;
        let (uri, features) = (&at.text_document.uri, self.features());
        let version = self.session.lock().versions.get(&name_of(uri)).copied().filter(|_| features.takes_versions);
        match self.compose(&at, action).await {
            Ok((insertion, has_stops)) => {
                let edit = actions::edit(&uri.0, version, &insertion, has_stops && features.takes_snippets);
                self.client.apply_edit(typed(edit)?).await.map(drop)
            }
            Err(problem) => {
                self.client.show_message(MessageType::Info, format!("attune: {}", problem.message)).await;
                Ok(())
            }
        }
    }
}
