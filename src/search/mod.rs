//! Finds code by a description of it (CDCS): a sentence encoder and BM25, joined by an adapter that is meta-learned and
//! then fine-tuned.

pub(crate) mod adapter;
mod catalogue;
mod encoder;
mod entry;
mod hit;
mod index;
mod indexer;
mod pairs;
pub(crate) mod pool;
pub(crate) mod transfer;
pub(crate) mod words;

pub(crate) use catalogue::Match;
pub(crate) use encoder::Encoder;
pub(crate) use entry::{Entry, first_sentence};
pub use hit::{Found, Hit};
pub(crate) use index::{SearchIndex, SearchQuery, Stage};
pub(crate) use indexer::forget;
pub use pairs::Pair;
