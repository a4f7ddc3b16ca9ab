//! The project memory: what followed each context in this file and in the workspace.
//!
//! It is keyed on text, so it serves any model, and answers with none.

mod analogy;
pub mod context;
mod dialect;
mod index;
mod indexer;
mod lines;
mod names;
mod parallel;
mod project;
mod project_view;
pub(crate) mod recall;
mod similar;
mod sketch;
mod stored;

pub(crate) use context::{CursorContext, FileContext};
pub(crate) use dialect::Dialect;
pub(crate) use indexer::{Indexer, index_projects};
pub(crate) use lines::{Lines, learnable};
pub(crate) use names::Names;
pub(crate) use project::Origin;
pub(crate) use project_view::ProjectView;
pub(crate) use similar::{Excerpt, Place, similar};
