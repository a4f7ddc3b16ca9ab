//! Finds code by a description of it.

mod entry;
mod pairs;

pub(crate) use entry::Entry;
pub use pairs::Pair;
