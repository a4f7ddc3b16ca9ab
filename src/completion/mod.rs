//! From a cursor to the rest of its line: the prompt, the evidence, the gate, the beam search and what is shown.

mod beam;
mod brackets;
pub mod calibration;
mod constants;
pub mod continuation;
pub mod device_check;
pub mod evidence;
pub mod explain;
mod filter;
mod fit;
pub mod gate;
mod hypothesis;
pub mod loading;
mod memory_only;
pub mod prompt;
mod rejections;
mod repeats;
mod snapshot;
pub mod writer;

pub use beam::Spent;
pub(crate) use beam::{Goal, Search};
pub use filter::Suggestion;
pub(crate) use filter::{Filter, is_made_up};
pub(crate) use fit::fit;
pub(crate) use hypothesis::Hypothesis;
pub(crate) use loading::LoadedModel;
pub(crate) use memory_only::from_memory;
pub(crate) use rejections::Rejections;
pub(crate) use snapshot::{DocumentHandle, Snapshot};
pub(crate) use writer::Writer;
