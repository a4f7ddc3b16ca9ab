//! Tests of the built binary, with the real model and runtime.

mod cli;
mod completion;
mod compose;
mod downloads;
mod editor;
mod faults;
mod gru;
mod hub;
mod layers;
mod lifetime;
mod limits;
mod measuring;
mod models;
mod privacy;
mod protocol;
mod reports;
mod roots;
mod search;
mod secrets;
mod stored;
mod wrong_lines;
