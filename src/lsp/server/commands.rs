//! The commands of `workspace/executeCommand`.

use std::sync::Arc;

use serde_json::Value;
use tower_lsp_server::gen_lsp_types::{ExecuteCommandParams, LspAny, MessageType};
use tower_lsp_server::jsonrpc::{Error as RpcError, Result};

use super::{DocumentParams, Server, refused};
use crate::base::Error;
use crate::engine::Refusal;
use crate::lsp::actions::ACTIONS;
use crate::lsp::recorder::Recorder;

pub(super) const RECORD: &str = "attune.record";
pub(super) const STATISTICS: &str = "attune.statistics";

impl Server {
    pub(super) async fn run_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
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

    /// Starts recording the document that `arguments` name, or else the current one; or stops. Gives what to tell the user.
    fn record(&self, arguments: Vec<Value>) -> crate::base::error::Result<String> {
        let mut running = self.records.recorder.lock();
        if let Some(recorder) = running.clone() {
            recorder.save()?;
            *running = None;
            return Ok(format!("the recording is in {}", recorder.path.display()));
        }
        let named = arguments.into_iter().find_map(|argument| serde_json::from_value::<DocumentParams>(argument).ok());
        let name =
            named.map(|named| self.name(&named.text_document.uri)).or_else(|| self.session.lock().current.clone());
        let name = name.ok_or_else(|| Error::Input("no file is open to record".into()))?;
        let refusal = self.engine.refusal(&name);
        let Some(text) = self.engine.text(&name).filter(|_| refusal != Some(Refusal::Secret)) else {
            return Err(Error::Input(format!("{name} cannot be recorded: {}", refusal.unwrap_or(Refusal::NotOpen))));
        };
        let (roots, (_, language)) = (self.session.lock().roots.clone(), self.engine.language(&name)?);
        *running = Some(Arc::new(Recorder::start(&name, &text, language, &roots)?));
        Ok(format!("recording {name}; run the command again to stop"))
    }
}
