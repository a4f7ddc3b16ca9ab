//! The two ways to adapt, behind one interface: the output layer of a transformer, or all the weights of the GRU.

use std::sync::Arc;

use super::{Adapter, Encoder, Learner, Tuner, Window, select};
use crate::error::Result;
use crate::model::gru::Weights;
use crate::model::{Cache, Fitted, Model};
use crate::page::Page;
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

pub(crate) enum Teacher {
    Output(Box<Encoder>),
    Whole(Box<Tuner>),
}

impl Teacher {
    pub fn new(model: &mut Model, fitted: &Fitted) -> Result<Self> {
        Ok(match model.weights() {
            Some(weights) => Self::Whole(Box::new(Tuner::new(&model.runtime, weights.clone())?)),
            None => Self::Output(Box::new(Encoder::new(model, fitted)?)),
        })
    }

    /// Takes `steps` steps on `windows` from the base weights, all at once. `None` if they teach nothing.
    pub fn teach(&mut self, model: &mut Model, windows: &[Window], steps: usize) -> Result<Option<Adapted>> {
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

    /// Dynamic evaluation: one pass through the text above a page's line. The last call, if there was one for this
    /// text, was for the line that starts at `since`.
    pub fn follow(&mut self, model: &mut Model, page: &Page, since: Option<usize>) -> Result<Option<Adapted>> {
        let Self::Whole(tuner) = self else { return self.teach(model, &select::above(page), Learner::STEPS_A_PASS) };
        if since.is_none() {
            tuner.restart(None)?;
        }
        let text = format!("\n{}", page.above(since.unwrap_or(page.reach().start)));
        tuner.plan_reading(&model.head.vocabulary.encode(&text));
        tuner.finish()
    }

    /// Puts `adapted` in force for passes over `cache`. An output layer is returned, to be applied to their results.
    pub fn apply<'a>(
        &'a mut self,
        adapted: Option<&'a mut Adapted>,
        cache: &mut Cache,
    ) -> Option<(&'a mut Adapter, &'a mut Learner)> {
        match (self, adapted) {
            (Self::Output(encoder), Some(Adapted::Output(adapter))) => return Some((adapter, &mut encoder.learner)),
            (_, Some(Adapted::Whole { weights, .. })) => cache.read_with(Some(weights)),
            _ => cache.read_with(None),
        }
        None
    }
}
