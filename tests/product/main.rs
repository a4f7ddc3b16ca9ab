//! Tests of the built binary, with the real model and runtime.

mod cli;
mod completion;
mod compose;
mod editor;
mod faults;
mod gru;
mod limits;
mod measuring;
mod models;
mod privacy;
mod protocol;
mod search;
