//! Adam on any differentiable graph, with the whole step inside the graph.

use nalgebra::DMatrix;

use super::graph::{Graph, Value};
use super::{Binding, Interrupt, Runtime, Session};
use crate::error::Result;

const DECAYS: [f32; 2] = [0.9, 0.99];

/// Trains a list of matrices. A graph reads each by columns, so it sees one of `r × c` as `c × r`.
pub(crate) struct Adam {
    session: Session,
    /// The loss's own inputs are set here before each step.
    pub batch: Binding,
    weights: Vec<DMatrix<f32>>,
    /// Each weight and its two moments, as named among the graph's inputs.
    carried: Vec<String>,
    steps: i32,
}

impl Adam {
    /// `loss` builds the loss from the weights. Each step also shrinks them by `rate · decay`.
    pub fn new(
        runtime: &Runtime,
        weights: Vec<DMatrix<f32>>,
        decay: f32,
        loss: impl FnOnce(&Graph, &[Value]) -> Value,
    ) -> Result<Self> {
        let g = Graph::new();
        let carried: Vec<String> = (0..weights.len())
            .flat_map(|index| ["weight", "mean", "square"].map(|part| format!("{part}{index}")))
            .collect();
        let inputs: Vec<Value> = carried.iter().map(|name| g.input::<f32>(name)).collect();
        let current: Vec<Value> = inputs.iter().step_by(3).copied().collect();
        let loss = loss(&g, &current);
        let rate = g.input::<f32>("rate");
        let blend = |old: Value, new: Value, keep: f32| g.add(g.scale(old, keep), g.scale(new, 1.0 - keep));
        for ((gradient, old), names) in
            g.gradients(loss, &current).into_iter().zip(inputs.chunks(3)).zip(carried.chunks(3))
        {
            let mean = blend(old[1], gradient, DECAYS[0]);
            let square = blend(old[2], g.mul(gradient, gradient), DECAYS[1]);
            let direction = g.op("Div", &[mean, g.add(g.op("Sqrt", &[square]), g.scalar(1e-8))]);
            let weight = g.sub(old[0], g.mul(g.add(direction, g.scale(old[0], decay)), rate));
            for (name, value) in names.iter().zip([weight, mean, square]) {
                g.output(&format!("next_{name}"), value);
            }
        }
        g.output("loss", loss);

        let session = runtime.session(g)?;
        let mut batch = session.binding()?;
        for (weight, names) in weights.iter().zip(carried.chunks(3)) {
            let zeros = vec![0.0; weight.len()];
            for (name, data) in names.iter().zip([weight.as_slice(), &zeros, &zeros]) {
                batch.set(name, &[weight.ncols(), weight.nrows()], data.to_vec())?;
            }
        }
        Ok(Self { session, batch, weights, carried, steps: 0 })
    }

    /// Takes one step on the batch, and returns the loss before it.
    pub fn step(&mut self, rate: f32) -> Result<f32> {
        self.steps += 1;
        let unbiased = (1.0 - DECAYS[1].powi(self.steps)).sqrt() / (1.0 - DECAYS[0].powi(self.steps));
        self.batch.set("rate", &[1], vec![rate * unbiased])?;
        let names: Vec<String> =
            self.carried.iter().map(|name| format!("next_{name}")).chain(["loss".into()]).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let results = self.session.run_all(&mut self.batch, &names, &Interrupt::default())?;
        for (name, result) in self.carried.iter().zip(&results) {
            self.batch.bind(name, result)?;
        }
        for (weight, result) in self.weights.iter_mut().zip(results.iter().step_by(3)) {
            weight.copy_from_slice(result.floats());
        }
        Ok(results[self.carried.len()].floats()[0])
    }

    pub fn weights(&self) -> &[DMatrix<f32>] {
        &self.weights
    }
}
