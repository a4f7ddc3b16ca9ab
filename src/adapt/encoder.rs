//! Has the transformer read support windows, and keeps what it made of them for the output layer's steps.

use lru::LruCache;

use super::{Adapted, AdapterGraphs, Encoded, Window};
use crate::base::Result;
use crate::model::{FittedWeights, KvCache, Model};
use crate::runtime::Interrupt;

/// How many encoded positions are kept for reuse, at about 5 kB each.
const KEPT_POSITIONS: usize = 12_000;

pub(crate) struct Encoder {
    pub(super) graphs: AdapterGraphs,
    /// Apart from the prompts' caches, so that learning never costs a prompt.
    cache: KvCache,
    /// Windows by their content, so that an edit re-encodes only what it touched.
    encoded: LruCache<u64, Encoded>,
    /// How many of the most recently used are wanted now, and so may not be dropped.
    wanted: usize,
}

impl Encoder {
    pub fn new(model: &mut Model, fitted: &FittedWeights) -> Result<Self> {
        let (graphs, cache) = (
            AdapterGraphs::new(&model.runtime, model.head.clone(), fitted)?,
            model.cache(AdapterGraphs::WINDOW_TOKENS)?,
        );
        Ok(Self { graphs, cache, encoded: LruCache::unbounded(), wanted: 0 })
    }

    /// Parts the windows that are now `wanted` into those at hand and those that have yet to be encoded.
    pub fn sort<'a>(&mut self, wanted: &'a [Window]) -> (Vec<&'a Window>, Vec<&'a Window>) {
        self.wanted = wanted.len();
        wanted.iter().partition(|window| self.encoded.get(&window.id).is_some())
    }

    /// Encodes a wanted window, and drops those that were wanted longest ago.
    pub fn encode(&mut self, model: &mut Model, window: &Window, interrupt: &Interrupt) -> Result<()> {
        let (tokens, from) = window.tokens(&model.head.vocabulary);
        let outputs = model.read_all(&mut self.cache, &tokens[..tokens.len() - 1], from, interrupt)?;
        let surprises = AdapterGraphs::surprises(&model.head, outputs, &tokens[from + 1..]);
        self.encoded.put(window.id, self.graphs.encode(surprises)?);
        let positions =
            |all: &LruCache<u64, Encoded>| all.iter().map(|(_, one)| one.positions.len() + 1).sum::<usize>();
        while self.encoded.len() > self.wanted && positions(&self.encoded) > KEPT_POSITIONS {
            self.encoded.pop_lru();
        }
        Ok(())
    }

    /// Takes `steps` steps on windows that are at hand.
    pub fn fit(&mut self, windows: &[&Window], steps: usize, interrupt: &Interrupt) -> Result<Option<Adapted>> {
        let encoded: Vec<&Encoded> =
            windows.iter().map(|window| self.encoded.peek(&window.id).expect("it is at hand")).collect();
        Ok(self.graphs.fit(&encoded, steps, interrupt)?.map(|adapter| Adapted::Output(adapter.into())))
    }
}
