//! Has the transformer read support windows, and keeps what it made of them for the output layer's steps.

use rustc_hash::FxHashMap;

use super::{Adapted, Encoded, Learner, Window};
use crate::error::Result;
use crate::model::{Cache, Fitted, Model};
use crate::runtime::Interrupt;

/// How many encoded positions are kept for reuse, at about 5 kB each.
const KEPT_POSITIONS: usize = 12_000;

pub(crate) struct Encoder {
    pub(super) learner: Learner,
    /// Apart from the prompts' caches, so that learning never costs a prompt.
    cache: Cache,
    /// Windows by their content, so that an edit re-encodes only what it touched; each with when it was last wanted.
    encoded: FxHashMap<u64, (Encoded, u64)>,
    clock: u64,
}

impl Encoder {
    pub fn new(model: &mut Model, fitted: &Fitted) -> Result<Self> {
        let (learner, cache) =
            (Learner::new(&model.runtime, model.head.clone(), fitted)?, model.cache(Learner::WINDOW_TOKENS)?);
        Ok(Self { learner, cache, encoded: FxHashMap::default(), clock: 0 })
    }

    /// Parts the windows that are now `wanted` into those at hand and those that have yet to be encoded.
    pub fn sort<'a>(&mut self, wanted: &'a [Window]) -> (Vec<&'a Window>, Vec<&'a Window>) {
        self.clock += 1;
        wanted.iter().partition(|window| self.encoded.get_mut(&window.id).map(|known| known.1 = self.clock).is_some())
    }

    /// Encodes a wanted window, and drops those that were wanted longest ago.
    pub fn encode(&mut self, model: &mut Model, window: &Window, interrupt: &Interrupt) -> Result<()> {
        let (tokens, from) = window.tokens(&model.head.vocabulary);
        let readings = model.read_all(&mut self.cache, &tokens[..tokens.len() - 1], from, interrupt)?;
        let lessons = Learner::lessons(&model.head, readings, &tokens[from + 1..]);
        self.encoded.insert(window.id, (self.learner.encode(lessons)?, self.clock));
        while self.encoded.values().map(|(encoded, _)| encoded.positions.len() + 1).sum::<usize>() > KEPT_POSITIONS {
            let spare = self.encoded.iter().filter(|(_, (_, wanted))| *wanted < self.clock);
            let Some((&oldest, _)) = spare.min_by_key(|(_, (_, wanted))| *wanted) else { break };
            self.encoded.remove(&oldest);
        }
        Ok(())
    }

    /// Takes `steps` steps on windows that are at hand.
    pub fn fit(&mut self, windows: &[&Window], steps: usize, interrupt: &Interrupt) -> Result<Option<Adapted>> {
        let encoded: Vec<&Encoded> = windows.iter().map(|window| &self.encoded[&window.id].0).collect();
        Ok(self.learner.fit(&encoded, steps, interrupt)?.map(|adapter| Adapted::Output(adapter.into())))
    }
}
