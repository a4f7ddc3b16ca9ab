//! Training and benchmarks. Nothing that serves a user knows of them.

pub mod eval;
pub mod retype;
pub mod train;
