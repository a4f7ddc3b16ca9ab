//! Targeted support set adaptation (TSSA): a few gradient steps on windows of one document.

mod adapter;
mod cache;
mod encoder;
pub(crate) mod meta;
mod output_layer;
mod select;
mod step;
mod trainer;
mod tuner;

pub(crate) use adapter::{AdaptedToken, Adapter, AdapterOutput};
pub(crate) use cache::{AdaptRequest, AdapterCache};
pub(crate) use encoder::Encoder;
pub(crate) use output_layer::{AdapterGraphs, Encoded};
pub(crate) use select::{Window, support};
pub(crate) use step::feature_map;
pub(crate) use trainer::{Adapted, Trainer};
pub(crate) use tuner::Tuner;
