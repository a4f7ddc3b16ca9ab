//! Targeted support set adaptation (TSSA): a few gradient steps on windows of one document.

mod adapter;
mod encoder;
mod learner;
pub(crate) mod meta;
mod select;
mod step;
mod teacher;
mod tuner;

pub(crate) use adapter::{Adapter, Hint, Hints};
pub(crate) use encoder::Encoder;
pub(crate) use learner::{Encoded, Learner};
pub(crate) use select::{Window, support};
pub(crate) use step::feature_map;
pub(crate) use teacher::{Adapted, Teacher};
pub(crate) use tuner::Tuner;
