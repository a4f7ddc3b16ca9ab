//! Finishes the line at a cursor with a local model that has just been adapted to the open file.
//!
//! [`Engine`] is all that an embedding program needs. `examples/complete.rs` shows it at work.

#![warn(missing_docs)]

mod adapt;
mod base;
mod cli;
mod completion;
mod compose;
mod document;
mod engine;
mod lab;
mod lsp;
mod memory;
mod model;
pub mod runtime;
mod search;
mod workspace;

pub use base::error::{Error, Result};
pub use base::progress::{Progress, Report};
pub use base::settings::{Device, Precision, Selection, Settings};
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use completion::explain::{Explanation, Quote, TokenScore};
pub use completion::{Spent, Suggestion};
pub use compose::{Action, Insertion};
pub use document::syntax::Kind;
pub use engine::{Answer, CancelOnDrop, Engine, Origin, Pending, Phase, Refusal, Status, Trigger};
pub use search::{Found, Hit};
