//! The language model: fetching it, exporting it to ONNX, and running it.

mod checkpoint;
mod export;
mod fitted;
mod manifest;
mod reading;
mod store;
mod transformer;
mod vocabulary;

pub(crate) use fitted::Fitted;
pub use manifest::Manifest;
pub(crate) use reading::{Head, Reading, log_sum_exp};
pub(crate) use store::FORMAT as EXPORT_FORMAT;
pub use transformer::Transformer;
pub(crate) use transformer::{Cache, Step};
pub(crate) use vocabulary::{Healed, TokenId, Tokens, Vocabulary};
