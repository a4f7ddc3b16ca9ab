//! Tells the client what the engine is doing.

use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{
    LspNotificationMethod, MessageDirection, MessageType, Notification, ProgressToken,
};

use crate::engine::{Phase, Status};

enum StatusChanged {}

impl Notification for StatusChanged {
    type Params = serde_json::Value;
    const METHOD: LspNotificationMethod<'static> = LspNotificationMethod::Custom("attune/status");
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

/// Passes each change on as `attune/status`, loading also as progress if the client `shows_progress`, and each new
/// fault or warning once as a message.
pub(super) async fn relay(client: Client, mut changes: UnboundedReceiver<Status>, shows_progress: bool) {
    let (mut ongoing, mut loads, mut told, mut warned) = (None, 0, String::new(), String::new());
    while let Some(status) = changes.recv().await {
        client.send_notification::<StatusChanged>(serde_json::json!(status)).await;
        if status.phase == Phase::Loading && ongoing.is_none() && shows_progress && status.percent.is_some() {
            loads += 1;
            let token = ProgressToken::String(format!("attune/loading/{loads}"));
            if client.create_work_done_progress(token.clone()).await.is_ok() {
                ongoing = Some(client.progress(token, "attune").with_percentage(0).begin().await);
            }
        }
        if let Some(progress) = ongoing.take_if(|_| status.phase != Phase::Loading) {
            progress.finish().await;
        }
        if let Some(progress) = &ongoing {
            progress.report_with_message(status.message.as_str(), status.percent.unwrap_or(0)).await;
        }
        if std::mem::replace(&mut warned, status.warning.clone()) != status.warning && !status.warning.is_empty() {
            tracing::warn!("{}", status.warning);
            client.show_message(MessageType::Warning, format!("attune: {}", status.warning)).await;
        }
        match status.phase {
            Phase::Fault if told != status.message => {
                tracing::error!("{}", status.message);
                let message =
                    format!("attune answers from its memory alone: {}. `attune doctor` says more.", status.message);
                client.show_message(MessageType::Warning, message).await;
                told = status.message;
            }
            Phase::Ready => told.clear(),
            _ => {}
        }
    }
}
