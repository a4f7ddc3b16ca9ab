//! From the model, the adapter and the memory to a line.

mod alone;
mod brackets;
mod constants;
pub(crate) mod evidence;
mod fit;
pub(crate) mod gate;
mod guess;
mod repeats;
mod search;
mod show;
mod vetoes;

pub(crate) use alone::from_memory;
pub(crate) use guess::Guess;
pub use search::Spent;
pub(crate) use search::{Goal, Search};
pub use show::Suggestion;
pub(crate) use show::{Screen, is_made_up};
pub(crate) use vetoes::Vetoes;
