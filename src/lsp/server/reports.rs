//! The handlers with which the server tells of itself: its status, the counts and explanations.

use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::TextDocumentPositionParams;
use tower_lsp_server::jsonrpc::Result;

use super::{DocumentParams, Server, refused};
use crate::base::Settings;
use crate::engine::{Engine, Refusal, Trigger};

#[derive(Deserialize)]
pub(in crate::lsp) struct ExplainParams {
    #[serde(flatten)]
    at: TextDocumentPositionParams,
    /// The suggestion on the screen, from the cursor on.
    text: Option<String>,
}

impl Server {
    pub async fn status(&self) -> Result<Value> {
        let mut status = json!(self.engine.status());
        status["indexedFiles"] = self.engine.indexed_files().into();
        (status["indexing"], status["busy"]) = (self.engine.is_indexing().into(), self.engine.is_busy().into());
        let current = self.session.lock().current.clone().and_then(|name| self.engine.text(&name));
        status["textHash"] = current.map(|text| crate::base::text::hash(&text)).into();
        Ok(status)
    }

    pub async fn document_status(&self, params: DocumentParams) -> Result<Value> {
        let name = self.name(&params.text_document.uri);
        let refusal = self.engine.refusal(&name);
        let off_in_file =
            self.engine.language(&name).ok().filter(|(id, _)| self.layers.base.disabled_languages.contains(id));
        let message = match (refusal, off_in_file, Settings::config_path()) {
            (Some(Refusal::Language), Some((id, _)), Some(file)) => {
                format!(
                    "No suggestions here: {id} is off in the config file. Take it out of `disabled_languages` in {}, and restart the server.",
                    file.display()
                )
            }
            (Some(refusal), ..) => format!("No suggestions here: {refusal}"),
            (None, ..) if self.engine.is_unlearned(&name) => {
                "This file is ignored, or lies outside its root, so nothing is learned from it.".into()
            }
            (None, ..) => String::new(),
        };
        Ok(json!({"suggests": refusal.is_none(), "reason": refusal, "message": message}))
    }

    pub async fn statistics(&self) -> Result<Value> {
        let (statistics, spent) = (&self.records.statistics, self.session.lock().spent);
        let total = statistics.total().unwrap_or_else(|problem| {
            self.tell(&problem);
            statistics.since_start()
        });
        Ok(json!({"sinceStart": statistics.since_start(), "total": total, "lastAnswer": spent}))
    }

    pub async fn explain(&self, ExplainParams { at, text }: ExplainParams) -> Result<Value> {
        let cursor = self.cursor(&at).map_err(refused)?;
        let explain = move |engine: &Engine| {
            let (name, place) = (&cursor.name, cursor.place());
            let mut suggestion = text.map(|text| json!({"text": text}));
            for trigger in [Trigger::Automatic, Trigger::Explicit] {
                if suggestion.is_none() {
                    suggestion = engine.complete(name, place, trigger)?.suggestions.first().map(|best| json!(best));
                }
            }
            let text = suggestion.as_ref().and_then(|suggestion| suggestion["text"].as_str()).unwrap_or_default();
            let explanation = engine.explain(name, place, text)?;
            let report = explanation.report(&format!("{}{text}", cursor.before()));
            Ok(json!({"suggestion": suggestion, "report": report, "explanation": explanation}))
        };
        self.spawn_blocking(explain).await
    }
}
