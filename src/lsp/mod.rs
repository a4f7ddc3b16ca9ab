//! The language server. Only this module knows the protocol.

mod actions;
mod changes;
mod items;
mod lifetime;
mod masking;
mod notebook;
mod recorder;
mod server;
mod statistics;
mod status;
mod transport;

use tower_lsp_server::LspService;

use self::lifetime::Records;
use self::server::Server;
pub use self::statistics::Counts;
use crate::base::{AtPath, Error, Result, Settings, threads};
use crate::engine::Engine;
use crate::workspace;

/// Serves on standard input and output, and ends the process when the client says `exit` or goes away.
///
/// The editor's settings are laid over `base`, and the `KEY=VALUE` `overrides` over those. The user is told of a `problem`
/// with their config file.
pub fn serve(base: Settings, problem: Option<Error>, overrides: Vec<String>) -> Result<std::convert::Infallible> {
    let (statuses, changes) = tokio::sync::mpsc::unbounded_channel();
    let engine = Engine::with_listener(base.assigned(&overrides)?, move |status| drop(statuses.send(status.clone())))?;
    threads::spawn("sweep", threads::Priority::Background, workspace::stored::sweep);
    let (records, layers) = (Records::kept(), server::Layers { base, problem, overrides });
    let (service, socket) = LspService::build(|client| Server::new(client, engine, layers, records.clone(), changes))
        .custom_method("attune/documentStatus", Server::document_status)
        .custom_method("attune/shown", Server::shown)
        .custom_method("attune/accepted", Server::accepted)
        .custom_method("attune/status", Server::status)
        .custom_method("attune/statistics", Server::statistics)
        .custom_method("attune/explain", Server::explain)
        .custom_method("attune/dismiss", Server::dismiss)
        .custom_method("attune/search", Server::search)
        .custom_method("attune/scaffold", Server::scaffold)
        .custom_method("attune/summary", Server::summary)
        .finish();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().at("tokio".as_ref())?;
    let ending = |server: &Server| records.clone().exit_soon(server.exit_code());
    let service = runtime.block_on(transport::run(service, socket, std::io::stdin(), std::io::stdout(), ending));
    let code = service.inner().exit_code();
    runtime.shutdown_background();
    // Search stores its index as it ends.
    drop(service);
    records.save_and_exit(code)
}

/// Where what the user has recorded is kept: `ATTUNE_DATA_DIR`, or `attune` in the system's data folder.
fn data_folder() -> Result<std::path::PathBuf> {
    crate::base::cache::user_folder("ATTUNE_DATA_DIR", dirs::data_local_dir())
}
