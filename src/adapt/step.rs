//! The graphs of the adapter: its feature map, its gradient step, and its use.
//!
//! The adapted logit of token `v` is `base + Wᵥ · φ(h)`. `φ` centres the hidden state, whitens it and scales it to
//! unit length, so that a plain step on `W` is a natural-gradient step on the output layer.

use crate::model::FittedWeights;
use crate::runtime::graph::{Graph, Value};

/// `φ` of each row of `centred`. `projection` has a row for each feature.
pub(crate) fn feature_map(g: &Graph, centred: Value, projection: Value) -> Value {
    let white = g.dots(centred, projection);
    let length = g.op("Sqrt", &[g.sum(g.mul(white, white), 1)]);
    g.mul(white, g.expand(g.op("Reciprocal", &[length]), 1, white))
}

fn fitted_features(g: &Graph, hidden: Value, fitted: &FittedWeights) -> Value {
    feature_map(g, g.sub(hidden, g.matrix(&fitted.centre)), g.matrix(&fitted.projection))
}

/// `hidden` → `features`.
pub(super) fn features(fitted: &FittedWeights) -> Graph {
    let g = Graph::new();
    g.output("features", fitted_features(&g, g.input::<f32>("hidden"), fitted));
    g
}

/// `states` and `rows` → `base`, the logits before adaptation, which no step changes.
pub(super) fn base() -> Graph {
    let g = Graph::new();
    g.output("base", g.dots(g.input::<f32>("states"), g.input::<f32>("rows")));
    g
}

/// One step on the support positions in `batch`: `next = W − rates · (∇L + pull · W)`. The base weights are `W = 0`.
pub(super) fn step() -> Graph {
    let g = Graph::new();
    let (weights, batch) = (g.input::<f32>("weights"), g.input::<i64>("batch"));
    let [features, base, targets] =
        ["features", "base", "targets"].map(|name| g.op("Gather", &[g.input::<f32>(name), batch]));
    let loss = g.cross_entropy(g.add(base, g.dots(features, weights)), targets);
    let direction = g.add(g.gradients(loss, &[weights])[0], g.mul(weights, g.input::<f32>("pull")));
    g.output("next", g.sub(weights, g.mul(direction, g.input::<f32>("rates"))));
    g.output("loss", loss);
    g
}

/// For each row of `hidden`, a column of each result: the `logits` of the adapter's tokens, their `shifts`, and the
/// `likeness` of every support position.
pub(super) fn apply(fitted: &FittedWeights, width: usize) -> Graph {
    let g = Graph::new();
    let hidden = g.input::<f32>("hidden");
    let features = fitted_features(&g, hidden, fitted);
    g.output("logits", g.dots(g.input::<f32>("rows"), g.slice(hidden, 1, g.ints(&[0]), g.ints(&[width as i64]))));
    g.output("shifts", g.dots(g.input::<f32>("weights"), features));
    g.output("likeness", g.dots(g.input::<f32>("features"), features));
    g
}

#[cfg(test)]
mod tests {
    use crate::runtime::{Interrupt, Runtime};

    #[test]
    fn the_step_follows_the_gradient_that_finite_differences_give() {
        let (positions, tokens, width, rate, pull) = (5, 4, 3, 0.5, 0.25);
        let mut random = fastrand::Rng::with_seed(2);
        let mut noise = |count: usize| (0..count).map(|_| random.f32() * 2.0 - 1.0).collect::<Vec<_>>();
        let mut session = Runtime::for_tests().session(super::step()).unwrap();
        let mut binding = session.binding().unwrap();
        let targets = (0..positions * tokens).map(|at| f32::from(at % tokens == at / tokens % tokens)).collect();
        binding.set("features", &[positions, width], noise(positions * width)).unwrap();
        binding.set("base", &[positions, tokens], noise(positions * tokens)).unwrap();
        binding.set("targets", &[positions, tokens], targets).unwrap();
        binding.set("batch", &[4], vec![0i64, 1, 3, 4]).unwrap();
        binding.set("rates", &[tokens, 1], vec![rate; tokens]).unwrap();
        binding.set("pull", &[1], vec![pull]).unwrap();
        let mut run = |weights: &[f32]| {
            binding.set("weights", &[tokens, width], weights.to_vec()).unwrap();
            let [loss, next] = session.run(&mut binding, ["loss", "next"], &Interrupt::default()).unwrap();
            (loss.floats()[0], next.floats().to_vec())
        };

        let weights = noise(tokens * width);
        for (index, next) in run(&weights).1.into_iter().enumerate() {
            let [above, below] = [1e-2, -1e-2].map(|nudge| {
                let mut moved = weights.clone();
                moved[index] += nudge;
                run(&moved).0
            });
            let gradient = (weights[index] - next) / rate - pull * weights[index];
            assert!((gradient - (above - below) / 2e-2).abs() < 1e-3, "weight {index}");
        }
    }
}
