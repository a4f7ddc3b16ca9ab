//! The language server. Only this module knows the protocol.

mod actions;
mod items;
pub(crate) mod position;
mod recorder;
mod server;
mod statistics;
mod status;
mod transport;
pub(crate) mod wire;

use std::process::ExitCode;

use tower_lsp_server::LspService;

use self::server::Server;
pub use self::statistics::Counts;
use crate::error::{AtPath, Result};
use crate::{Engine, Settings};

/// Serves on standard input and output until the client says `exit` or goes away.
///
/// The editor's settings are laid over `base`, and the `KEY=VALUE` `overrides` over those.
pub fn serve(base: Settings, overrides: Vec<String>) -> Result<ExitCode> {
    let (statuses, changes) = tokio::sync::mpsc::unbounded_channel();
    let engine = Engine::with_listener(base.assigned(&overrides)?, move |status| drop(statuses.send(status.clone())))?;
    let (service, socket) = LspService::build(|client| Server::new(client, engine, base, overrides, changes))
        .custom_method("attune/status", Server::status)
        .custom_method("attune/statistics", Server::statistics)
        .custom_method("attune/explain", Server::explain)
        .custom_method("attune/dismiss", Server::dismiss)
        .custom_method("attune/search", Server::search)
        .custom_method("attune/scaffold", Server::scaffold)
        .custom_method("attune/summary", Server::summary)
        .finish();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().at("tokio".as_ref())?;
    let service = runtime.block_on(transport::run(service, socket, std::io::stdin(), std::io::stdout()));
    Ok(service.inner().finish())
}

/// Where what the user has recorded is kept: `ATTUNE_DATA_DIR`, or `attune` in the system's data folder.
fn data_folder() -> Result<std::path::PathBuf> {
    crate::cache::user_folder("ATTUNE_DATA_DIR", dirs::data_local_dir())
}

/// What `attune/status` gives for a document's text, so that a client can check that they agree.
pub(crate) fn text_hash(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}
