//! ONNX Runtime, and the graphs that we build for it. No `ort` type leaves this module.

mod autodiff;
pub(crate) mod graph;
pub mod library;
pub(crate) mod optimiser;
mod proto;
mod session;

pub(crate) use session::{Binding, Buffer, Session};
pub use session::{Interrupt, Runtime};
