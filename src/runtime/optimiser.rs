//! Adam on any differentiable graph, with the whole step inside the graph.

use nalgebra::DMatrix;

use super::graph::{Attribute, Graph, Value};
use super::{Binding, Buffer, Interrupt, Runtime, Session};
use crate::base::Result;

const DECAYS: [f32; 2] = [0.9, 0.99];

/// How steps are taken.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recipe {
    /// Each step shrinks the weights by this times the rate.
    pub decay: f32,
    /// The longest gradient. A longer one is scaled down.
    pub clip: f32,
    /// A weight whose gradients are smaller than this takes smaller steps.
    pub epsilon: f32,
    /// An input of the loss that each run replaces with the output `next_NAME`, such as a recurrent state.
    pub carried: Option<&'static str>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { decay: 0.0, clip: f32::MAX, epsilon: 1e-8, carried: None }
    }
}

/// Trains a list of matrices. A graph reads each by columns, so it sees one of `r × c` as `c × r`.
pub(crate) struct Adam {
    runtime: Runtime,
    session: Session,
    recipe: Recipe,
    /// The loss's own inputs are set here before each step.
    pub batch: Binding,
    /// The weights, the decaying sums of their gradients, and those of the squares.
    state: Vec<Buffer>,
    steps: usize,
    /// A zero for each weight.
    zeros: Vec<Buffer>,
}

impl Adam {
    /// `loss` builds the loss from the weights.
    pub fn new(
        runtime: &Runtime,
        weights: &[DMatrix<f32>],
        recipe: Recipe,
        loss: impl FnOnce(&Graph, &[Value]) -> Value,
    ) -> Result<Self> {
        let (g, count) = (Graph::new(), weights.len());
        let old: Vec<Value> = (0..3 * count).map(|index| g.input::<f32>(&format!("adam{index}"))).collect();
        let loss = loss(&g, &old[..count]);
        let [rate, epsilon, shrink] = ["rate", "epsilon", "shrink"].map(|name| g.input::<f32>(name));
        let gradients = g.gradients(loss, &old[..count]);
        let square = |&a: &Value| g.node::<1>("ReduceSumSquare", &[a], &[("keepdims", Attribute::Int(0))])[0];
        let squares = gradients.iter().map(square).reduce(|sum, part| g.add(sum, part));
        let length = g.op("Sqrt", &[squares.expect("there are weights")]);
        let clipping = g.op("Div", &[g.scalar(recipe.clip), g.op("Max", &[length, g.scalar(recipe.clip)])]);
        for (index, gradient) in gradients.into_iter().enumerate() {
            let gradient = if recipe.clip < f32::MAX { g.mul(gradient, clipping) } else { gradient };
            let sum = g.add(g.scale(old[count + index], DECAYS[0]), gradient);
            let squares = g.add(g.scale(old[2 * count + index], DECAYS[1]), g.mul(gradient, gradient));
            let direction = g.op("Div", &[sum, g.add(g.op("Sqrt", &[squares]), epsilon)]);
            let kept = if recipe.decay > 0.0 { g.mul(old[index], shrink) } else { old[index] };
            for (part, value) in [g.sub(kept, g.mul(direction, rate)), sum, squares].into_iter().enumerate() {
                g.output(&format!("next_adam{}", part * count + index), value);
            }
        }
        g.output("loss", loss);

        let session = runtime.session(g)?;
        let zeros: Vec<_> = weights.iter().map(|weight| DMatrix::zeros(weight.nrows(), weight.ncols())).collect();
        let (batch, zeros) = (session.binding()?, runtime.upload(&zeros)?);
        let mut adam = Self { runtime: runtime.clone(), session, recipe, batch, state: Vec::new(), steps: 0, zeros };
        adam.restart_at(weights).map(|()| adam)
    }

    /// Starts again from `weights`, with no memory of earlier gradients.
    pub fn restart(&mut self, weights: &[Buffer]) -> Result<()> {
        self.adopt([weights, &self.zeros, &self.zeros].concat(), 0)
    }

    /// [`Self::restart`] from weights that are not on the device yet.
    pub fn restart_at(&mut self, weights: &[DMatrix<f32>]) -> Result<()> {
        self.restart(&self.runtime.upload(weights)?)
    }

    /// Goes on from what [`Self::state`] gave after `steps` steps.
    pub fn resume(&mut self, state: &[DMatrix<f32>], steps: usize) -> Result<()> {
        self.adopt(self.runtime.upload(state)?, steps)
    }

    fn adopt(&mut self, state: Vec<Buffer>, steps: usize) -> Result<()> {
        (self.state, self.steps) = (state, steps);
        self.state.iter().enumerate().try_for_each(|(index, buffer)| self.batch.bind(&format!("adam{index}"), buffer))
    }

    /// The loss on the batch, and the state that a step would lead to.
    fn run(&mut self, rate: f32, interrupt: &Interrupt) -> Result<(f32, Vec<Buffer>)> {
        // The sums become means here, on three numbers rather than on every weight.
        let [first, second] = DECAYS.map(|decay| (1.0 - decay.powi(self.steps as i32 + 1)) / (1.0 - decay));
        self.batch.set("rate", &[1], vec![rate * second.sqrt() / first])?;
        self.batch.set("epsilon", &[1], vec![self.recipe.epsilon * second.sqrt()])?;
        self.batch.set("shrink", &[1], vec![1.0 - rate * self.recipe.decay])?;
        let inputs =
            (0..self.state.len()).map(|index| format!("adam{index}")).chain(self.recipe.carried.map(Into::into));
        let names: Vec<String> = inputs.map(|name| format!("next_{name}")).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut state = self.session.run_all(&mut self.batch, &["loss"], &names, interrupt)?;
        let loss = state.remove(0).floats()[0];
        if let Some(name) = self.recipe.carried {
            self.batch.bind(name, &state.swap_remove(self.state.len()))?;
        }
        Ok((loss, state))
    }

    /// Takes one step on the batch, and returns the loss before it. An interrupted step changes nothing.
    pub fn step(&mut self, rate: f32, interrupt: &Interrupt) -> Result<f32> {
        let (loss, state) = self.run(rate, interrupt)?;
        self.adopt(state, self.steps + 1).map(|()| loss)
    }

    /// The loss on the batch.
    pub fn loss(&mut self) -> Result<f32> {
        Ok(self.run(0.0, &Interrupt::default())?.0)
    }

    /// The clipped gradient on the batch.
    pub fn gradient(&mut self) -> Result<Vec<DMatrix<f32>>> {
        let (next, count) = (self.run(0.0, &Interrupt::default())?.1, self.zeros.len());
        let [next, last] = [&next, &self.state].map(|state| self.runtime.download(&state[count..2 * count]));
        Ok(next?.into_iter().zip(last?).map(|(next, last)| next - last * DECAYS[0]).collect())
    }

    /// The weights, on the device.
    pub fn buffers(&self) -> &[Buffer] {
        &self.state[..self.zeros.len()]
    }

    pub fn weights(&self) -> Result<Vec<DMatrix<f32>>> {
        self.runtime.download(self.buffers())
    }

    /// All that is needed to [`Self::resume`].
    pub fn state(&self) -> Result<Vec<DMatrix<f32>>> {
        self.runtime.download(&self.state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_follow_the_textbook_rule_on_the_clipped_gradient() {
        let (mut weight, rate) = (DMatrix::from_column_slice(2, 1, &[0.6, -0.8]), 0.3);
        let recipe = Recipe { decay: 0.1, clip: 1.5, epsilon: 0.01, carried: None };
        let loss = |g: &Graph, w: &[Value]| g.total(g.mul(w[0], w[0]));
        let mut adam = Adam::new(&Runtime::for_tests(), &[weight.clone()], recipe, loss).unwrap();
        let (mut mean, mut square) = (&weight * 0.0, &weight * 0.0);
        for step in 1..=4 {
            let gradient = (&weight * 2.0).cap_magnitude(1.5);
            assert!((&adam.gradient().unwrap()[0] - &gradient).norm() < 1e-5);
            mean = mean * 0.9 + &gradient * 0.1;
            square = square * 0.99 + gradient.component_mul(&gradient) * 0.01;
            let spread = square.map(|value| (value / (1.0 - 0.99f32.powi(step))).sqrt() + 0.01);
            weight = &weight * (1.0 - rate * 0.1) - mean.component_div(&spread) * rate / (1.0 - 0.9f32.powi(step));
            adam.step(rate, &Interrupt::default()).unwrap();
            assert!((&adam.weights().unwrap()[0] - &weight).norm() < 1e-4, "step {step}");
        }
    }
}
