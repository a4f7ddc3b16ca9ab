//! TSSA on all the weights of the GRU, one interruptible step of Adam at a time.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Adapted, Window};
use crate::base::Result;
use crate::model::gru::Weights;
use crate::model::gru::network::{self, Piece, SPAN};
use crate::model::{TokenId, Vocabulary};
use crate::runtime::optimiser::{Adam, Recipe};
use crate::runtime::{Interrupt, Runtime};

/// The rate of the first step. It falls to half of that by the last.
const RATE: f32 = 3e-3;
const DYNAMIC_RATE: f32 = 1.5e-3;
/// How many times the steps go through the support, if there are enough of them.
const PASSES: usize = 3;

/// The tokens at the start of a piece that only warm the state up.
const LEAD: usize = 5;
/// The fewest and the most pieces in a step. The most bounds a step's memory.
const BATCH: (usize, usize) = (4, 64);
/// The pieces in a step of dynamic evaluation.
const DYNAMIC_BATCH: usize = 4;

/// Cuts marked tokens into pieces that overlap by their leads.
fn pieces(tape: &[(TokenId, bool)]) -> Vec<Piece> {
    let piece = |start: usize| -> Piece {
        std::array::from_fn(|at| {
            let (token, learned) = tape.get(start + at).copied().unwrap_or_default();
            (token, learned && at > if start == 0 { 0 } else { LEAD })
        })
    };
    (0..tape.len()).step_by(SPAN - LEAD).map(piece).filter(|piece| piece.iter().any(|step| step.1)).collect()
}

/// Support windows as pieces, in their order.
fn support(windows: &[Window], vocabulary: &Vocabulary) -> Vec<Piece> {
    let marked = |window: &Window| {
        let (tokens, from) = window.tokens(vocabulary);
        tokens.into_iter().enumerate().map(move |(index, token)| (token, index > from))
    };
    pieces(&windows.iter().flat_map(marked).collect::<Vec<_>>())
}

pub(crate) struct Tuner {
    adam: Adam,
    base: Arc<Weights>,
    /// The batches that are still to be stepped on, each with its rate. The next is last.
    course: Vec<(Vec<Piece>, f32)>,
    /// How many tokens have been set to be learned since the start.
    positions: usize,
}

impl Tuner {
    pub fn new(runtime: &Runtime, base: Arc<Weights>) -> Result<Self> {
        let recipe = Recipe { clip: 0.25, epsilon: 1e-5, ..Recipe::default() };
        let adam = Adam::new(runtime, &runtime.download(&base.0)?, recipe, network::loss)?;
        Ok(Self { adam, base, course: Vec::new(), positions: 0 })
    }

    /// Goes back to `start`, or to the base weights, so that nothing learned before leaves a trace.
    pub fn restart(&mut self, start: Option<&[DMatrix<f32>]>) -> Result<()> {
        (self.course, self.positions) = (Vec::new(), 0);
        match start {
            Some(start) => self.adam.restart_at(start),
            None => self.adam.restart(&self.base.0),
        }
    }

    fn count(&mut self, pieces: &[Piece]) {
        self.positions += pieces.iter().flatten().filter(|step| step.1).count();
    }

    /// Sets `steps` steps on `windows`. If there are too many for so few steps, the first are used.
    pub fn plan(&mut self, windows: &[Window], vocabulary: &Vocabulary, steps: usize) {
        let mut pieces = support(windows, vocabulary);
        pieces.truncate(steps * BATCH.1);
        self.count(&pieces);
        let size = (pieces.len() * PASSES).div_ceil(steps).clamp(BATCH.0, BATCH.1).min(pieces.len());
        let mut random = fastrand::Rng::with_seed(0);
        let passes = std::iter::repeat_n((), (steps * size).div_ceil(pieces.len().max(1))).flat_map(|()| {
            random.shuffle(&mut pieces);
            pieces.clone()
        });
        let rate = |left: usize| RATE * (1.0 + (left + 1) as f32 / steps as f32) / 2.0;
        let order: Vec<Piece> = passes.collect();
        self.course = order
            .chunks(size.max(1))
            .take(steps)
            .enumerate()
            .map(|(left, batch)| (batch.to_vec(), rate(left)))
            .collect();
    }

    /// Sets the steps of dynamic evaluation: one pass through `tokens`, in their order.
    pub fn plan_reading(&mut self, tokens: &[TokenId]) {
        let pieces = pieces(&tokens.iter().map(|&token| (token, true)).collect::<Vec<_>>());
        self.count(&pieces);
        self.course = pieces.chunks(DYNAMIC_BATCH).rev().map(|batch| (batch.to_vec(), DYNAMIC_RATE)).collect();
    }

    /// Takes the next step, and says whether there was one. An interrupted step is taken again.
    pub fn proceed(&mut self, interrupt: &Interrupt) -> Result<bool> {
        let Some((batch, rate)) = self.course.last() else { return Ok(false) };
        network::feed(&mut self.adam.batch, batch, true)?;
        self.adam.step(*rate, interrupt)?;
        Ok(self.course.pop().is_some())
    }

    /// Takes the steps that are left. `None` if nothing has been learned.
    pub fn finish(&mut self) -> Result<Option<Adapted>> {
        while self.proceed(&Interrupt::default())? {}
        let weights = Arc::new(Weights(self.adam.buffers().to_vec()));
        Ok((self.positions > 0).then_some(Adapted::Whole { weights, positions: self.positions }))
    }

    pub fn weights(&self) -> Result<Vec<DMatrix<f32>>> {
        self.adam.weights()
    }

    /// The gradient on `windows`, at the present weights.
    pub fn gradient(&mut self, windows: &[Window], vocabulary: &Vocabulary) -> Result<Vec<DMatrix<f32>>> {
        let pieces = support(windows, vocabulary);
        network::feed(&mut self.adam.batch, &pieces[..pieces.len().min(BATCH.1)], true)?;
        self.adam.gradient()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_learn_each_marked_token_once_after_the_token_before_it() {
        let mut random = fastrand::Rng::with_seed(4);
        for length in 0..150 {
            let tape: Vec<(TokenId, bool)> = (0..length).map(|token| (token, random.u8(..4) > 0)).collect();
            let pieces = pieces(&tape);
            let pairs = pieces.iter().flat_map(|piece| piece.windows(2)).filter(|pair| pair[1].1);
            let wanted = tape.windows(2).filter(|pair| pair[1].1);
            let tokens = |pair: &[(TokenId, bool)]| (pair[0].0, pair[1].0);
            assert_eq!(pairs.map(tokens).collect::<Vec<_>>(), wanted.map(tokens).collect::<Vec<_>>());
        }
    }
}
