//! What the server keeps of its one client.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::gen_lsp_types::MessageType;

use super::Server;
use crate::base::Error;
use crate::completion::Spent;
use crate::document::position::Encoding;
use crate::engine::Status;
use crate::lsp::notebook::Notebook;

/// How many problems are remembered, so that the user is told of each once.
const TOLD: usize = 256;

/// What was agreed with the client.
#[derive(Default)]
pub(super) struct ClientFeatures {
    pub encoding: Encoding,
    pub shows_progress: bool,
    pub gives_configuration: bool,
    pub takes_snippets: bool,
    pub takes_versions: bool,
    /// Whether it says what it has shown and what was accepted.
    pub reports_use: bool,
}

/// What changes in the course of a session.
#[derive(Default)]
pub(super) struct Session {
    pub roots: Vec<PathBuf>,
    /// The document that was last opened, edited or asked about.
    pub current: Option<String>,
    /// The editor's number for each open document's text.
    pub versions: FxHashMap<String, i32>,
    pub notebooks: FxHashMap<String, Notebook>,
    /// Where the last answer's time went.
    pub spent: Spent,
    pub told: FxHashSet<String>,
    pub changes: Option<UnboundedReceiver<Status>>,
    pub shut_down: bool,
}

impl Server {
    /// Tells the user of a problem, unless they have been told of it.
    pub(super) fn tell(&self, problem: &Error) {
        let (problem, told) = (problem.to_string(), &mut self.session.lock().told);
        if told.len() >= TOLD {
            told.clear();
        }
        if told.insert(problem.clone()) {
            tracing::warn!("{problem}");
            let client = self.client.clone();
            tokio::spawn(async move { client.show_message(MessageType::Warning, format!("attune: {problem}")).await });
        }
    }
}
