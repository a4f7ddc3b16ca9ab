//! A one-layer GRU over subwords, small enough to train on a laptop and to adapt in all its weights.

mod files;
pub(crate) mod network;

use std::sync::Arc;

pub(crate) use files::{Stored, WEIGHTS, rarity};
use nalgebra::DMatrix;

use self::network::{NAMES, WIDTH};
use super::kv_cache::Store;
use super::network::{Batch, Network, PromptStyle};
use crate::base::Result;
use crate::runtime::graph::Graph;
use crate::runtime::{Binding, Buffer, Interrupt, Runtime, Session};

/// Its state holds little of what came long before, and it has never seen a comment.
pub(super) const PROMPT_STYLE: PromptStyle =
    PromptStyle { max_tokens: 96, takes_snippets: false, reads_comments: false, learns_imports: true };

/// One set of the network's weights, on the device.
pub(crate) struct Weights(pub Vec<Buffer>);

impl Weights {
    fn bind(&self, session: &Session) -> Result<Binding> {
        let mut binding = session.binding()?;
        NAMES.iter().zip(&self.0).try_for_each(|(name, weight)| binding.bind(name, weight)).map(|()| binding)
    }
}

/// The state after each slot of a cache.
#[derive(Default)]
pub(super) struct States {
    values: Vec<f32>,
    /// The adapted weights that made them, if any.
    pub adapted: Option<Arc<Weights>>,
}

/// The graphs take the weights as inputs, so that each document can have its own.
pub(super) struct Gru {
    states: Session,
    logits: Session,
    base: Arc<Weights>,
}

impl Gru {
    pub fn new(runtime: &Runtime, weights: &[DMatrix<f32>]) -> Result<Self> {
        let [states, logits] = [Graph::new(), Graph::new()];
        let inputs = |g: &Graph| NAMES.map(|name| g.input::<f32>(name));
        states.output("states", network::states(&states, &inputs(&states)));
        logits.output("logits", network::logits(&logits, &inputs(&logits), logits.input::<f32>("states")));
        let base = Arc::new(Weights(runtime.upload(weights)?));
        Ok(Self { states: runtime.session(states)?, logits: runtime.session(logits)?, base })
    }
}

impl Network for Gru {
    fn max_tokens(&self) -> usize {
        usize::MAX
    }

    fn adaptable_weights(&self) -> Option<&Arc<Weights>> {
        Some(&self.base)
    }

    fn new_store(&mut self, _: usize) -> Result<Store> {
        Ok(Store::States(States::default()))
    }

    fn forward(&mut self, store: &mut Store, batch: Batch, interrupt: &Interrupt) -> Result<(Option<Buffer>, Buffer)> {
        let Store::States(states) = store else { unreachable!("a cache is used with the model that made it") };
        let Batch { steps, past, wanted, .. } = batch;
        let steps = &steps[past..];
        let (weights, values) = (states.adapted.as_ref().unwrap_or(&self.base), &mut states.values);
        // Slot 0 is all zeros.
        values.resize(past * WIDTH, 0.0);
        let (mut binding, slots) = (weights.bind(&self.states)?, steps.iter().zip(past..).collect::<Vec<_>>());
        for chain in slots.chunk_by(|&(_, slot), (next, _)| next.parent == slot) {
            binding.set("tokens", &[chain.len()], chain.iter().map(|(step, _)| i64::from(step.token)).collect())?;
            binding.set("state", &[1, WIDTH], values[chain[0].0.parent * WIDTH..][..WIDTH].to_vec())?;
            let [after] = self.states.run(&mut binding, ["states"], interrupt)?;
            values.extend(after.floats());
        }
        let mut binding = weights.bind(&self.logits)?;
        binding.set("states", &[wanted, WIDTH], values[values.len() - wanted * WIDTH..].to_vec())?;
        self.logits.run(&mut binding, ["logits"], interrupt).map(|[logits]| (None, logits))
    }
}
