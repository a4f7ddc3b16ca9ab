//! ONNX Runtime, and the graphs that we build for it. No `ort` type leaves this module.

mod autodiff;
mod environment;
pub(crate) mod graph;
mod library;
pub(crate) mod optimiser;
mod proto;
mod session;

pub use environment::Runtime;
pub(crate) use session::{Binding, Buffer, Interrupt, Session};
