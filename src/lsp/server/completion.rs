//! The handlers for suggestions, and for what became of them.

use serde::Deserialize;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};

use super::{DocumentParams, Server};
use crate::completion::Suggestion;
use crate::engine::Trigger;
use crate::lsp::items::Cursor;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::lsp) struct AcceptedParams {
    text_document: TextDocumentIdentifier,
    characters: u32,
}

impl Server {
    pub(super) async fn inline_items(
        &self,
        params: InlineCompletionParams,
    ) -> Result<Option<InlineCompletionResponse>> {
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

    pub(super) async fn menu_items(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let items = self.suggest(&params.text_document_position_params, Trigger::Menu, Cursor::menu_item).await?;
        Ok(Some(CompletionResponse::CompletionList(CompletionList {
            is_incomplete: true,
            item_defaults: None,
            apply_kind: None,
            items,
        })))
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
        if !self.features().reports_use && !answer.suggestions.is_empty() {
            self.records.statistics.shown(&cursor.name);
        }
        self.session.lock().spent = answer.spent;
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
}
