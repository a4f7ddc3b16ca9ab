//! The language models: fetching them, building their graphs, and running them.

mod checkpoint;
mod config;
mod context;
mod export;
mod fitted;
pub(crate) mod gru;
mod hub;
mod loaded;
mod manifest;
mod matrices;
mod reading;
mod source;
mod spelling;
mod store;
mod table;
mod transformer;
mod vocabulary;

pub(crate) use context::{Cache, Step};
pub(crate) use fitted::Fitted;
pub use loaded::Model;
pub use manifest::Manifest;
pub(crate) use matrices::Matrices;
pub(crate) use reading::{Head, Reading, log_sum_exp};
pub use source::Source;
pub(crate) use spelling::{for_fragments, spellings};
pub(crate) use store::FORMAT as EXPORT_FORMAT;
pub(crate) use vocabulary::{Healed, Passage, TokenId, Tokens, Vocabulary};
