//! Targeted support set adaptation (TSSA): a few gradient steps on the output layer, for one document.

mod adapter;
mod learner;
mod select;
mod step;

pub(crate) use adapter::{Adapter, Hint, Hints};
pub(crate) use learner::{Encoded, Learner};
pub(crate) use select::{Window, support};
pub(crate) use step::feature_map;
