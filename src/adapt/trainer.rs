//! The two ways to adapt, behind one interface: the output layer of a transformer, or all the weights of the GRU.

use std::sync::Arc;

use super::{Adapter, AdapterGraphs, Encoder, Tuner, Window, select};
use crate::base::Result;
use crate::memory::FileContext;
use crate::model::gru::Weights;
use crate::model::{FittedWeights, KvCache, Model};
use crate::runtime::Interrupt;

/// What adaptation made of a model.
pub(crate) enum Adapted {
    Output(Box<Adapter>),
    Whole { weights: Arc<Weights>, positions: usize },
}

impl Adapted {
    /// How many support positions it learned from.
    pub fn positions(&self) -> usize {
        match self {
            Self::Output(adapter) => adapter.positions(),
            Self::Whole { positions, .. } => *positions,
        }
    }
}

pub(crate) enum Trainer {
    Output(Box<Encoder>),
    Whole(Box<Tuner>),
}

impl Trainer {
    pub fn new(model: &mut Model, fitted: &FittedWeights) -> Result<Self> {
        Ok(match model.weights() {
            Some(weights) => Self::Whole(Box::new(Tuner::new(&model.runtime, weights.clone())?)),
            None => Self::Output(Box::new(Encoder::new(model, fitted)?)),
        })
    }

    /// Takes `steps` steps on `windows` from the base weights, all at once. `None` if they teach nothing.
    pub fn adapt(&mut self, model: &mut Model, windows: &[Window], steps: usize) -> Result<Option<Adapted>> {
        match self {
            Self::Output(encoder) => {
                let interrupt = Interrupt::default();
                encoder.sort(windows).1.into_iter().try_for_each(|window| encoder.encode(model, window, &interrupt))?;
                encoder.fit(&windows.iter().collect::<Vec<_>>(), steps, &interrupt)
            }
            Self::Whole(tuner) => {
                tuner.restart(None)?;
                tuner.plan(windows, &model.head.vocabulary, steps);
                tuner.finish()
            }
        }
    }

    /// Dynamic evaluation: one pass through the text above a file context's line. The last call, if there was one for this
    /// text, was for the line that starts at `since`.
    pub fn follow(
        &mut self,
        model: &mut Model,
        context: &FileContext,
        since: Option<usize>,
    ) -> Result<Option<Adapted>> {
        let Self::Whole(tuner) = self else {
            return self.adapt(model, &select::above(context), AdapterGraphs::STEPS_A_PASS);
        };
        if since.is_none() {
            tuner.restart(None)?;
        }
        let text = format!("\n{}", context.above(since.unwrap_or(context.reach().start)));
        tuner.plan_reading(&model.head.vocabulary.encode(&text));
        tuner.finish()
    }

    /// Puts `adapted` in force for passes over `cache`. An output layer is returned, to be applied to their results.
    pub fn apply<'a>(
        &'a mut self,
        adapted: Option<&'a mut Adapted>,
        cache: &mut KvCache,
    ) -> Option<(&'a mut Adapter, &'a mut AdapterGraphs)> {
        match (self, adapted) {
            (Self::Output(encoder), Some(Adapted::Output(adapter))) => return Some((adapter, &mut encoder.graphs)),
            (_, Some(Adapted::Whole { weights, .. })) => cache.read_with(Some(weights)),
            _ => cache.read_with(None),
        }
        None
    }
}
