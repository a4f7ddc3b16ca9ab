//! Takes the gradient steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Adapter, step};
use crate::base::Result;
use crate::model::{FittedWeights, Head, ModelOutput, TokenId};
use crate::runtime::{Interrupt, Runtime, Session};

/// A support token that the base model gives more than this teaches too little to be worth its time.
const KNOWN: f32 = 0.9;
/// The most support positions, which bounds an adapter's size and time.
const POSITIONS: usize = 3072;
/// The steps take this many parts of the support in turn.
const BATCHES: usize = 4;
/// The step size for a token that the support has once.
const RATE: f32 = 1.0;
/// The strength of the pull back to the base weights, over one pass through the support.
const PULL: f32 = 0.01;

/// What the model made of one support window. The body is frozen, so this is computed once.
#[derive(Debug)]
pub(crate) struct Encoded {
    /// Each position's output, and the token that came next.
    pub positions: Vec<(ModelOutput, TokenId)>,
    /// `φ` of each position, one after another.
    features: Vec<f32>,
}

/// The adapter's graphs, for one model.
pub(crate) struct AdapterGraphs {
    head: Arc<Head>,
    width: usize,
    features: Session,
    base: Session,
    step: Session,
    pub(super) apply: Session,
}

impl AdapterGraphs {
    /// The most tokens that the model must read for one window.
    pub const WINDOW_TOKENS: usize = super::select::WINDOW_TOKENS;

    /// How many steps make one pass through the support.
    pub const STEPS_A_PASS: usize = BATCHES;

    pub fn new(runtime: &Runtime, head: Arc<Head>, fitted: &FittedWeights) -> Result<Self> {
        Ok(Self {
            width: fitted.projection.ncols(),
            features: runtime.session(step::features(fitted))?,
            base: runtime.session(step::base())?,
            step: runtime.session(step::step())?,
            apply: runtime.session(step::apply(fitted, head.width))?,
            head,
        })
    }

    /// Pairs `outputs` with the tokens that came `next`, and keeps those that have something to teach.
    pub fn surprises(head: &Head, outputs: Vec<ModelOutput>, next: &[TokenId]) -> Vec<(ModelOutput, TokenId)> {
        let pairs = outputs.into_iter().zip(next.iter().map(|&token| head.vocabulary.canonical(token)));
        let known = KNOWN.ln();
        pairs.filter(|(output, token)| head.log_prob(output, *token) < known).collect()
    }

    /// Prepares a window's [`Self::surprises`] for the steps.
    pub fn encode(&mut self, mut positions: Vec<(ModelOutput, TokenId)>) -> Result<Encoded> {
        if positions.is_empty() {
            return Ok(Encoded { positions, features: Vec::new() });
        }
        let mut binding = self.features.binding()?;
        let hidden = ModelOutput::states(positions.iter().map(|(output, _)| output));
        binding.set("hidden", &[positions.len(), self.head.state_width], hidden)?;
        for (output, _) in positions.iter_mut() {
            output.hidden = output.hidden[..self.head.width].to_vec();
        }
        let [features] = self.features.run(&mut binding, ["features"], &Interrupt::default())?;
        Ok(Encoded { positions, features: features.floats().to_vec() })
    }

    /// Takes `steps` steps from the base weights, so that nothing but `windows` leaves a trace.
    /// `None` if they teach nothing.
    pub fn fit(&mut self, windows: &[&Encoded], steps: usize, interrupt: &Interrupt) -> Result<Option<Adapter>> {
        let positions: Vec<&(ModelOutput, TokenId)> =
            windows.iter().flat_map(|window| &window.positions).take(POSITIONS).collect();
        if positions.is_empty() {
            return Ok(None);
        }
        // The adapter has a row for the line end and for each token in the support. A last column stands for all others.
        let (mut tokens, mut counts) = (vec![self.head.vocabulary.line_end], vec![0.0f32]);
        let mut places = FxHashMap::from_iter([(tokens[0], 0)]);
        let mut labels = Vec::new();
        for &&(_, token) in &positions {
            let place = *places.entry(token).or_insert(tokens.len());
            if place == tokens.len() {
                tokens.push(token);
                counts.push(0.0);
            }
            counts[place] += 1.0;
            labels.push(place);
        }
        let (count, columns, hidden) = (positions.len(), tokens.len() + 1, self.head.width);

        // Three more dimensions let one product subtract the normaliser and fill the first and last columns.
        let mut states = Vec::with_capacity(count * (hidden + 3));
        for (output, _) in &positions {
            let others =
                output.top.iter().filter(|(token, _)| !places.contains_key(token)).map(|(_, log_prob)| log_prob.exp());
            states.extend(&output.hidden);
            states.extend([-output.normaliser, output.end, (others.sum::<f32>() + output.tail).max(1e-9).ln()]);
        }
        let exact: Vec<f32> = tokens.iter().flat_map(|&token| self.head.row(token)).collect();
        let special = |extra: [f32; 3]| std::iter::repeat_n(0.0, hidden).chain(extra);
        let ordinary = exact.chunks(hidden).skip(1).flat_map(|row| row.iter().copied().chain([1.0, 0.0, 0.0]));
        let mut binding = self.base.binding()?;
        binding.set("states", &[count, hidden + 3], states)?;
        binding.set(
            "rows",
            &[columns, hidden + 3],
            special([0.0, 1.0, 0.0]).chain(ordinary).chain(special([0.0, 0.0, 1.0])).collect(),
        )?;
        let base = self.base.run_all(&mut binding, &[], &["base"], interrupt)?.swap_remove(0);

        let features: Vec<f32> = windows.iter().map(|window| &window.features[..]).collect::<Vec<_>>().concat();
        let features = &features[..count * self.width];
        let mut targets = vec![0.0f32; count * columns];
        labels.iter().enumerate().for_each(|(position, label)| targets[position * columns + label] = 1.0);
        let batches = steps.min(BATCHES).min(count);
        // A token's share of the Fisher information grows with its count, so rare tokens take the larger steps.
        let rates = counts.iter().map(|count| RATE / count.max(1.0).sqrt()).chain([0.0]).collect();
        let mut binding = self.step.binding()?;
        binding.bind("base", &base)?;
        binding.set("features", &[count, self.width], features.to_vec())?;
        binding.set("targets", &[count, columns], targets)?;
        binding.set("rates", &[columns, 1], rates)?;
        binding.set("pull", &[1], vec![PULL / batches as f32])?;
        binding.set("weights", &[columns, self.width], vec![0.0f32; columns * self.width])?;
        let mut applied = self.apply.binding()?;
        for step in 0..steps {
            let batch: Vec<i64> = (step % batches..count).step_by(batches).map(|position| position as i64).collect();
            binding.set("batch", &[batch.len()], batch)?;
            let next = self.step.run_all(&mut binding, &[], &["next"], interrupt)?.swap_remove(0);
            binding.bind("weights", &next)?;
            applied.bind("weights", &next)?;
        }
        applied.set("features", &[count, self.width], features.to_vec())?;
        applied.set("rows", &[tokens.len(), hidden], exact)?;
        Ok(Some(Adapter { head: self.head.clone(), binding: applied, tokens, counts, labels }))
    }
}
