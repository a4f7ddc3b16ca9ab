//! What a model keeps of the tokens that it has read: a prompt, and a tree of guesses after it.

use std::sync::Arc;

use super::TokenId;
use super::gru::{States, Weights};
use crate::base::text::shared_prefix;
use crate::runtime::Binding;

/// A token in a [`KvCache`], and the slot of the token before it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    pub token: TokenId,
    pub parent: usize,
}

pub(super) enum Store {
    /// A transformer's keys and values, on the device.
    Keys(Box<Binding>),
    States(States),
}

/// Slot 0 is the start. A token sees only its own ancestors, so rival continuations share the prompt and run in one pass.
pub(crate) struct KvCache {
    pub(super) store: Store,
    pub(super) steps: Vec<Step>,
    /// How many slots from the first form one chain.
    pub(super) trunk: usize,
    pub capacity: usize,
}

impl KvCache {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// How many of `tokens` need not be run again.
    pub fn shared(&self, tokens: &[TokenId]) -> usize {
        shared_prefix(self.steps[1..self.trunk].iter().map(|step| step.token), tokens.iter().copied())
    }

    /// Forgets all but the longest start of `tokens`, and returns the steps that would add the rest.
    pub fn rewind(&mut self, tokens: &[TokenId]) -> Vec<Step> {
        let shared = self.shared(tokens);
        self.trunk = shared + 1;
        self.steps.truncate(self.trunk);
        tokens[shared..].iter().zip(shared..).map(|(&token, parent)| Step { token, parent }).collect()
    }

    /// Has a GRU read with `adapted` weights from now on, or with its own. What other weights read is forgotten.
    pub fn read_with(&mut self, adapted: Option<&Arc<Weights>>) {
        if let Store::States(states) = &mut self.store
            && states.adapted.as_ref().map(Arc::as_ptr) != adapted.map(Arc::as_ptr)
        {
            states.adapted = adapted.cloned();
            self.rewind(&[]);
        }
    }
}
