//! Finishes the line at a cursor with a local model that has just been adapted to the open file.
//!
//! [`Engine`] is all that an embedding program needs. `examples/complete.rs` shows it at work.

#![warn(missing_docs)]

mod adapt;
pub mod cache;
mod compose;
mod corpus;
mod decode;
mod document;
mod engine;
mod error;
pub mod eval;
pub mod limits;
pub mod lsp;
mod memory;
pub mod model;
pub mod outfit;
mod overlap;
mod page;
pub mod progress;
pub mod runtime;
pub mod search;
pub mod settings;
pub mod syntax;
pub mod text;
mod threads;
pub mod train;
pub mod workspace;

pub use compose::{Action, Insertion};
pub use decode::{Spent, Suggestion};
pub use engine::{
    Answer, CancelOnDrop, Engine, Explanation, Origin, Pending, Phase, Quote, Refusal, Status, TokenScore, Trigger,
};
pub use error::{Error, Result};
pub use settings::Settings;
