//! The GRU as graphs: fused for reading, and unrolled for its gradient.
//!
//! The output layer is the embeddings again, after a projection. So a step on a name moves both how it is read and how
//! it is predicted.

use nalgebra::DMatrix;

use crate::base::Result;
use crate::model::TokenId;
use crate::runtime::Binding;
use crate::runtime::graph::{Attribute, Graph, Value};

pub(super) const WIDTH: usize = 512;
const EMBEDDING: usize = 256;
/// How many tokens back a gradient reaches.
pub(crate) const SPAN: usize = 32;
/// The input that holds the state from which each run starts.
pub(crate) const STATE: &str = "state";

/// The weights, in their order. The three gates are stacked as ONNX has them: update, reset, candidate.
pub(super) const NAMES: [&str; 6] = ["embeddings", "input", "bias", "recurrent", "projection", "prior"];

/// The shape of each weight, with a row for each input.
pub(super) fn shapes(tokens: usize) -> [(usize, usize); 6] {
    [(EMBEDDING, tokens), (EMBEDDING, 3 * WIDTH), (3 * WIDTH, 1), (WIDTH, 3 * WIDTH), (WIDTH, EMBEDDING), (tokens, 1)]
}

/// Seeded weights that predict each token in proportion to its count.
pub(crate) fn untrained(counts: &[f32], random: &mut fastrand::Rng) -> Vec<DMatrix<f32>> {
    let noise = |((rows, columns), spread): ((usize, usize), f32)| {
        DMatrix::from_fn(rows, columns, |_, _| (2.0 * random.f32() - 1.0) * spread)
    };
    let spreads = [0.25, 0.25, 0.0, 0.044, 0.044];
    let prior = DMatrix::from_iterator(counts.len(), 1, counts.iter().map(|count| count.ln_1p()));
    shapes(counts.len()).into_iter().zip(spreads).map(noise).chain([prior]).collect()
}

/// The state after each of the input `tokens`, from the input `state`.
pub(super) fn states(g: &Graph, w: &[Value]) -> Value {
    let embedded = g.unsqueeze(g.op("Gather", &[w[0], g.input::<i64>("tokens")]), 1);
    let biases = g.concat(&[w[2], g.constant(&[1, 3 * WIDTH], &[0f32; 3 * WIDTH])], 1);
    let [input, recurrent, state] = [w[1], w[3], g.input::<f32>(STATE)].map(|value| g.unsqueeze(value, 0));
    let attributes = [("hidden_size", Attribute::Int(WIDTH as i64)), ("linear_before_reset", Attribute::Int(1))];
    let [states] = g.node("GRU", &[embedded, input, recurrent, biases, Value::ABSENT, state], &attributes);
    g.op("Reshape", &[states, g.constant(&[2], &[-1, WIDTH as i64])])
}

pub(super) fn logits(g: &Graph, w: &[Value], states: Value) -> Value {
    g.affine(g.dots(states, w[4]), w[0], w[5])
}

/// The mean cross entropy of the pieces that [`feed`] gives it. Training and adaptation both descend this.
pub(crate) fn loss(g: &Graph, w: &[Value]) -> Value {
    let inputs = g.affine(g.op("Gather", &[w[0], g.input::<i64>("tokens")]), w[1], w[2]);
    let mut state = g.input::<f32>(STATE);
    let step = |input: Value| {
        let [x, h] = [input, g.dots(state, w[3])].map(|gates| g.split(gates, 1, 3));
        let [update, reset] = [0, 1].map(|gate| g.op("Sigmoid", &[g.add(x[gate], h[gate])]));
        let candidate = g.op("Tanh", &[g.add(x[2], g.mul(reset, h[2]))]);
        state = g.add(candidate, g.mul(update, g.sub(state, candidate)));
        state
    };
    let states: Vec<Value> = g.split(inputs, 0, SPAN).into_iter().map(step).collect();
    g.output(&format!("next_{STATE}"), state);
    let learned = g.op("Gather", &[g.concat(&states, 0), g.input::<i64>("rows")]);
    g.mul(g.surprisal(logits(g, w, learned), g.input::<i64>("labels")), g.input::<f32>("share"))
}

/// A run of tokens, each with whether it is learned or only read. The first is only read.
pub(crate) type Piece = [(TokenId, bool); SPAN + 1];

/// Sets the inputs of [`loss`]. Unless `fresh`, each piece goes on from the state that the last in its place left.
pub(crate) fn feed(batch: &mut Binding, pieces: &[Piece], fresh: bool) -> Result<()> {
    let pairs = (0..SPAN).flat_map(|time| pieces.iter().map(move |piece| (piece[time].0, piece[time + 1])));
    let learned = pairs.clone().zip(0i64..).filter(|((_, (_, learned)), _)| *learned);
    let (labels, rows): (Vec<i64>, Vec<i64>) = learned.map(|((_, (label, _)), row)| (i64::from(label), row)).unzip();
    if fresh {
        batch.set(STATE, &[pieces.len(), WIDTH], vec![0f32; pieces.len() * WIDTH])?;
    }
    batch.set("tokens", &[SPAN * pieces.len()], pairs.map(|(token, _)| i64::from(token)).collect())?;
    batch.set("share", &[1], vec![1.0 / rows.len() as f32])?;
    batch.set("labels", &[rows.len(), 1], labels)?;
    batch.set("rows", &[rows.len()], rows)
}

/// The network with `weights` built in, as an ONNX file: `tokens` and `state` → `states` and `logits`.
pub(super) fn export(weights: &[DMatrix<f32>]) -> Vec<u8> {
    let g = Graph::new();
    let w: Vec<Value> = weights.iter().map(|weight| g.matrix(weight)).collect();
    let states = states(&g, &w);
    g.output("logits", logits(&g, &w, states));
    g.output("states", states);
    g.encode()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::log_sum_exp;
    use crate::runtime::optimiser::{Adam, Recipe};
    use crate::runtime::{Interrupt, Runtime};

    #[test]
    fn the_unrolled_loss_is_the_exported_networks_and_its_gradient_matches_finite_differences() {
        let (runtime, mut random) = (Runtime::for_tests(), fastrand::Rng::with_seed(1));
        let mut weights = untrained(&[3.0; 9], &mut random);
        weights[2] = weights[2].map(|_| random.f32() - 0.5);
        let pieces: [Piece; 2] = [(); 2].map(|()| std::array::from_fn(|_| (random.u32(..9), random.bool())));
        let mut adam = Adam::new(&runtime, &weights, Recipe::default(), loss).unwrap();
        feed(&mut adam.batch, &pieces, true).unwrap();

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, export(&weights)).unwrap();
        let (mut session, mut losses) = (runtime.open(file.path()).unwrap(), Vec::new());
        for piece in pieces {
            let mut binding = session.binding().unwrap();
            binding.set("tokens", &[SPAN], piece[..SPAN].iter().map(|step| i64::from(step.0)).collect()).unwrap();
            binding.set(STATE, &[1, WIDTH], vec![0f32; WIDTH]).unwrap();
            let [logits] = session.run(&mut binding, ["logits"], &Interrupt::default()).unwrap();
            let learned = logits.floats().chunks(9).zip(&piece[1..]).filter(|(_, next)| next.1);
            losses.extend(learned.map(|(row, next)| log_sum_exp(row.iter().copied()) - row[next.0 as usize]));
        }
        assert!((adam.loss().unwrap() - losses.iter().sum::<f32>() / losses.len() as f32).abs() < 1e-4);

        for (index, gradient) in adam.gradient().unwrap().into_iter().enumerate() {
            let direction = gradient.map(|value| value * random.f32()).normalize();
            let [above, below] = [0.02, -0.02].map(|step| {
                let mut moved = weights.clone();
                moved[index] += &direction * step;
                adam.restart_at(&moved).and_then(|()| adam.loss()).unwrap()
            });
            assert!(((above - below) / 0.04 / gradient.dot(&direction) - 1.0).abs() < 0.01, "{}", NAMES[index]);
        }
    }
}
