//! The gate: a small network that corrects each candidate's log-probability, given all the evidence about it.

use nalgebra::DMatrix;

use super::evidence::{CandidateTable, feature_names};
use crate::model::log_sum_exp;
use crate::runtime::graph::{Graph, Value};

/// Seeded weights to start training from, which correct nothing yet.
pub(crate) fn untrained(random: &mut fastrand::Rng) -> Vec<DMatrix<f32>> {
    let layer = |sizes: &[usize]| {
        let spread = if sizes[1] == 1 { 0.0 } else { (12.0 / sizes[0] as f32).sqrt() };
        [DMatrix::from_fn(sizes[0], sizes[1], |_, _| (random.f32() - 0.5) * spread), DMatrix::zeros(sizes[1], 1)]
    };
    [feature_names().len(), 128, 64, 1].windows(2).flat_map(layer).collect()
}

/// The correction for each row of `features`, as a graph that can be trained.
pub(crate) fn graph(g: &Graph, weights: &[Value], features: Value) -> Value {
    weights.chunks(2).enumerate().fold(features, |x, (layer, pair)| {
        let product = g.dots(if layer == 0 { x } else { g.op("Relu", &[x]) }, pair[0]);
        g.add(product, g.expand(pair[1], 0, product))
    })
}

/// The probability of each row of `table`. This is [`graph`] without the runtime, so that the memory can answer before
/// the runtime is there.
pub(crate) fn forecast(weights: &[DMatrix<f32>], table: &CandidateTable) -> Vec<f32> {
    let mut logits = table.priors.clone();
    if !table.features.is_empty() {
        let features = DMatrix::from_row_slice(logits.len(), feature_names().len(), &table.features);
        let corrections = weights.chunks(2).enumerate().fold(features, |x, (layer, pair)| {
            let mut product = (if layer == 0 { x } else { x.map(|value| value.max(0.0)) }) * &pair[0];
            product.column_iter_mut().zip(&pair[1]).for_each(|(mut column, &bias)| column.add_scalar_mut(bias));
            product
        });
        logits.iter_mut().zip(&corrections).for_each(|(logit, correction)| *logit += correction);
    }
    let normaliser = log_sum_exp(logits.iter().copied());
    logits.into_iter().map(|logit| (logit - normaliser).exp()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Interrupt, Runtime};

    #[test]
    fn the_trained_graph_and_the_served_gate_agree() {
        let mut random = fastrand::Rng::with_seed(3);
        let weights: Vec<_> = untrained(&mut random).iter().map(|w| w.map(|_| (random.f32() - 0.5) * 0.4)).collect();
        let features: Vec<f32> = (0..3 * feature_names().len()).map(|_| random.f32()).collect();
        let g = Graph::new();
        let constants: Vec<Value> = weights.iter().map(|w| g.matrix(w)).collect();
        let corrections = graph(&g, &constants, g.constant(&[3, feature_names().len()], &features));
        g.output("p", g.op("Softmax", &[g.reshape(corrections, g.constant(&[1, 3], &[0f32; 3]))]));
        let mut session = Runtime::for_tests().session(g).unwrap();
        let [trained] = session.run(&mut session.binding().unwrap(), ["p"], &Interrupt::default()).unwrap();

        let served =
            forecast(&weights, &CandidateTable { units: vec![1, 2], priors: vec![0.0; 3], features, rest: 0.0 });
        assert!(served[0] != served[1] && served.iter().zip(trained.floats()).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}
