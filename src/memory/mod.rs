//! The project memory: what followed each context in this file and in the workspace.
//!
//! It is keyed on text, so it serves any model, and answers with none.

mod analogy;
mod dialect;
mod index;
mod indexer;
mod lines;
mod names;
mod parallel;
mod project;
pub(crate) mod recall;
mod shelf;
mod similar;
mod sketch;
mod stored;

pub(crate) use dialect::Dialect;
pub(crate) use indexer::Indexer;
pub(crate) use lines::{Lines, learnable};
pub(crate) use names::Names;
pub(crate) use project::Origin;
pub(crate) use shelf::Shelf;
pub(crate) use similar::{Excerpt, Place, similar};
