//! The handlers for search, scaffolds and summaries.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::{CodeActionParams, MessageType, TextDocumentPositionParams};
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};

use super::{Server, name_of};
use crate::lsp::actions;
use crate::{Action, Engine};

const RESULTS: usize = 30;

#[derive(Deserialize)]
pub(in crate::lsp) struct SearchParams {
    pub query: String,
    pub limit: Option<usize>,
}

/// JSON of ours as the protocol's own type.
pub(super) fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|_| RpcError::internal_error())
}

impl Server {
    /// Does slow work with the engine, away from the thread that reads messages.
    pub(super) async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> crate::Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.engine.clone();
        let outcome =
            tokio::task::spawn_blocking(move || work(&engine)).await.map_err(|_| RpcError::internal_error())?;
        outcome.map_err(|problem| RpcError { message: problem.to_string().into(), ..RpcError::internal_error() })
    }

    pub async fn search(&self, SearchParams { query, limit }: SearchParams) -> Result<Value> {
        let found = self.aside(move |engine| engine.search(&query, limit.unwrap_or(RESULTS))).await?;
        if let Some(cause) = &found.fault {
            let loss = if found.semantic { "the search adapter is not tuned" } else { "search matches only words" };
            self.tell(&crate::Error::Unavailable(format!("{loss}: {cause}")));
        }
        let hits: Vec<Value> =
            found.hits.iter().filter_map(|hit| actions::symbol(hit, self.terms().encoding)).collect();
        Ok(json!({"hits": hits, "semantic": found.semantic, "indexed": found.indexed}))
    }

    /// One word is a name, which the language's own server finds better, and it starts no index.
    pub(super) async fn symbols(&self, query: String) -> Value {
        let is_description = query.split_whitespace().nth(1).is_some();
        let found = if is_description { self.search(SearchParams { query, limit: None }).await.ok() } else { None };
        found.map_or(json!([]), |mut found| found["hits"].take())
    }

    pub(super) async fn code_actions(&self, params: CodeActionParams) -> Result<Value> {
        let (name, position) = (name_of(&params.text_document.uri), params.range.start);
        let wanted = params
            .context
            .only
            .iter()
            .flatten()
            .any(|kind| json!(kind).as_str().is_some_and(|kind| actions::KIND.starts_with(kind)));
        let Some(cursor) = self.cursor(&name, position).filter(|_| wanted || params.context.only.is_none()) else {
            return Ok(json!([]));
        };
        let at = json!({"textDocument": params.text_document, "position": position});
        // The document may have been edited or closed since, and then the editor asks again.
        let found = self.aside(move |engine| Ok(engine.actions(&name, cursor.offset).unwrap_or_default())).await?;
        Ok(found.into_iter().map(|action| actions::code_action(action, &at)).collect())
    }

    /// What `action` writes, and whether it has tab stops. The error is for the user to read.
    async fn compose(&self, at: &TextDocumentPositionParams, action: Action) -> Result<(Value, bool)> {
        let name = name_of(&at.text_document.uri);
        let cursor =
            self.cursor(&name, at.position).ok_or_else(|| RpcError::invalid_params(format!("{name} is not open")))?;
        self.aside(move |engine| {
            let written = engine.compose(&name, cursor.offset, action)?;
            let refused = |why: &str| crate::Error::Input(format!("{why}, so nothing was inserted"));
            if engine.text(&name) != Some(cursor.text.clone()) {
                return Err(refused("the document has changed"));
            }
            let written = written.ok_or_else(|| refused("nothing fits here"))?;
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
        let (uri, terms) = (&at.text_document.uri, self.terms());
        let version = self.state.lock().versions.get(&name_of(uri)).copied().filter(|_| terms.takes_versions);
        match self.compose(&at, action).await {
            Ok((insertion, has_stops)) => {
                let edit = actions::edit(&uri.0, version, &insertion, has_stops && terms.takes_snippets);
                self.client.apply_edit(typed(edit)?).await.map(drop)
            }
            Err(problem) => {
                self.client.show_message(MessageType::Info, format!("attune: {}", problem.message)).await;
                Ok(())
            }
        }
    }
}
