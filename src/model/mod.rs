//! The language models: fetching them, building their graphs, and running them.

mod checkpoint;
mod config;
mod export;
mod fitted;
pub(crate) mod gru;
mod hub;
mod kv_cache;
mod loaded;
mod manifest;
mod matrices;
mod network;
mod output;
mod source;
mod spelling;
mod store;
mod table;
mod transformer;
mod vocabulary;

pub(crate) use fitted::FittedWeights;
pub(crate) use kv_cache::{KvCache, Step};
pub use loaded::Model;
pub use manifest::Manifest;
pub(crate) use matrices::Matrices;
pub(crate) use output::{Head, ModelOutput, log_sum_exp};
pub use source::Source;
pub(crate) use spelling::{for_fragments, spellings};
pub(crate) use store::FORMAT as EXPORT_FORMAT;
pub(crate) use vocabulary::{Healed, PromptText, TokenId, Tokens, Units, Vocabulary};
