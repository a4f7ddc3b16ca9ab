//! What the transformer and the GRU have in common. Nothing outside `model` tells them apart.

use std::sync::Arc;

use super::Step;
use super::gru::Weights;
use super::kv_cache::Store;
use crate::base::Result;
use crate::runtime::{Buffer, Interrupt};

/// What a network can make use of in a prompt.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PromptStyle {
    pub max_tokens: usize,
    /// Whether it can copy from code that is retrieved into the prompt.
    pub takes_snippets: bool,
    /// Whether it was trained on comments.
    pub reads_comments: bool,
    /// Whether import lines are worth a place in its support windows.
    pub learns_imports: bool,
}

/// The tokens of one forward pass.
pub(super) struct Batch<'a> {
    /// All that the cache will hold. The first `past` are in it already, and the first `trunk` form one chain.
    pub steps: &'a [Step],
    pub past: usize,
    pub trunk: usize,
    /// How many of the last steps need results.
    pub wanted: usize,
}

pub(super) trait Network: Send {
    /// The most tokens that it can read.
    fn max_tokens(&self) -> usize;

    /// Its weights, if adaptation changes them all. Otherwise only its output layer is adapted.
    fn adaptable_weights(&self) -> Option<&Arc<Weights>>;

    /// Room for `slots` tokens, with the start in the first.
    fn new_store(&mut self, slots: usize) -> Result<Store>;

    /// The hidden states, if it has any to show, and the logits. `store` is one that it made.
    fn forward(&mut self, store: &mut Store, batch: Batch, interrupt: &Interrupt) -> Result<(Option<Buffer>, Buffer)>;
}
