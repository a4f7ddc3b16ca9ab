//! Turns a Llama checkpoint into an ONNX graph with an in-place key/value cache.
//!
//! The fastest integer product rounds a whole activation with one scale, so a few large channels would drown the
//! rest. Three rewrites, none of which changes the function, even them out: the residual stream and each head's
//! values are rotated, the feed-forward channels are rescaled, and each token enters `down_proj` at unit size.

use std::fs;
use std::io::Write;
use std::path::Path;

use nalgebra::{DMatrix, DVector};

use super::checkpoint::{Checkpoint, Config, widen};
use crate::cache;
use crate::error::{AtPath, Result};
use crate::progress::{Report, tracked};
use crate::runtime::graph::{Attribute, Graph, Value};
use crate::settings::Precision;

/// What an export consists of.
pub(super) const FILES: [&str; 5] = ["model.onnx", "weights.bin", "embeddings.bin", "tokenizer.json", "config.json"];

/// The input and output names of a layer's keys, and of its values.
pub(super) fn cache_names(layer: usize) -> [[String; 2]; 2] {
    ["key", "value"].map(|kind| ["past", "present"].map(|time| format!("{time}.{layer}.{kind}")))
}

pub(super) fn export(source: &Path, target: &Path, precision: Precision, report: Report) -> Result<()> {
    let checkpoint = Checkpoint::open(source)?;
    let [model, weights, embeddings, ..] = FILES.map(|name| target.join(name));
    let graph = cache::write(&weights, |file| Builder::new(&checkpoint, precision).build(file, &weights, report))?;
    cache::write_bytes(&model, &graph.encode())?;
    cache::write_bytes(&embeddings, bytemuck::cast_slice(&checkpoint.raw("embed_tokens")?.0))?;
    FILES[3..]
        .iter()
        .try_for_each(|name| cache::write_bytes(&target.join(name), &fs::read(source.join(name)).at(source)?))
}

struct Builder<'a> {
    g: Graph,
    checkpoint: &'a Checkpoint,
    config: &'a Config,
    precision: Precision,
    /// Takes the residual stream to the basis that the graph works in.
    rotation: DMatrix<f32>,
    head_rotation: DMatrix<f32>,
}

/// A seeded random orthogonal matrix.
fn rotation(size: usize) -> DMatrix<f32> {
    let mut random = fastrand::Rng::with_seed(size as u64);
    DMatrix::from_fn(size, size, |_, _| random.f32() - 0.5).qr().q()
}

/// `diag(factors) · matrix`.
fn scale_rows(mut matrix: DMatrix<f32>, factors: &[f32]) -> DMatrix<f32> {
    let factors = DVector::from_column_slice(factors);
    matrix.column_iter_mut().for_each(|mut column| column.component_mul_assign(&factors));
    matrix
}

impl<'a> Builder<'a> {
    fn new(checkpoint: &'a Checkpoint, precision: Precision) -> Self {
        let config = &checkpoint.config;
        let (rotation, head_rotation) = (rotation(config.hidden_size), rotation(config.head_size()));
        Self { g: Graph::new(), checkpoint, config, precision, rotation, head_rotation }
    }

    fn build(self, file: &mut dyn Write, path: &Path, report: Report) -> Result<Graph> {
        let (g, mut written) = (&self.g, 0);
        let [last, total] = ["last", "total"].map(|name| g.input::<i32>(name));
        let shared = [
            last,
            total,
            self.rotary(f64::cos),
            self.rotary(f64::sin),
            g.input::<i64>("positions"),
            g.input::<f32>("mask"),
        ];
        let mut stream = self.exact(g.input::<f32>("embeddings"), &self.rotation);
        let [mut normed, _] = self.norm(stream, self.config.hidden_size, self.config.rms_norm_eps);
        let mut tapped = Vec::new();
        for layer in tracked("Exporting the model", 0..self.config.num_hidden_layers, report) {
            [stream, normed] = self.add_and_norm(stream, self.attention(layer, normed, &shared)?);
            tapped.extend(self.config.tapped_layers().contains(&layer).then_some(normed));
            [stream, normed] = self.add_and_norm(stream, self.feed_forward(layer, normed)?);
            g.spill(file, FILES[1], &mut written).at(path)?;
        }
        let rows = g.input::<i64>("wanted");
        let pick = |state: Value| g.node::<1>("Gather", &[state, rows], &[("axis", Attribute::Int(1))])[0];
        let wanted = pick(normed);
        let unrotate = scale_rows(self.rotation.clone(), self.checkpoint.matrix("norm")?.as_slice()).transpose();
        let states: Vec<Value> =
            [self.exact(wanted, &unrotate)].into_iter().chain(tapped.into_iter().map(pick)).collect();
        g.output("hidden", g.node::<1>("Concat", &states, &[("axis", Attribute::Int(2))])[0]);
        g.output("logits", self.output_layer(wanted, &unrotate)?);
        g.spill(file, FILES[1], &mut written).at(path)?;
        Ok(self.g)
    }

    fn rotary(&self, wave: fn(f64) -> f64) -> Value {
        let (positions, pairs) = (self.config.max_position_embeddings, self.config.head_size() / 2);
        let angle =
            |at: usize| (at / pairs) as f64 * self.config.rope_theta.powf(-((at % pairs) as f64) / pairs as f64);
        let table: Vec<f32> = (0..positions * pairs).map(|at| wave(angle(at)) as f32).collect();
        self.g.constant(&[positions, pairs], &table)
    }

    fn ones(&self, size: usize) -> Value {
        self.g.constant(&[size], &vec![1.0f32; size])
    }

    /// Each token at unit root mean square, and the factor that took it there.
    fn norm(&self, x: Value, size: usize, epsilon: f32) -> [Value; 2] {
        self.g.node("SimplifiedLayerNormalization", &[x, self.ones(size)], &[("epsilon", Attribute::Float(epsilon))])
    }

    /// The new residual stream and its norm. The norm's gains are folded into the layers that read it.
    fn add_and_norm(&self, stream: Value, update: Value) -> [Value; 2] {
        let inputs = [stream, update, self.ones(self.config.hidden_size)];
        let epsilon = [("epsilon", Attribute::Float(self.config.rms_norm_eps))];
        let [normed, mean, deviation, sum] =
            self.g.node("com.microsoft.SkipSimplifiedLayerNormalization", &inputs, &epsilon);
        [mean, deviation].into_iter().for_each(|unused| self.g.discard(unused));
        [sum, normed]
    }

    /// The weights of a layer that reads the stream through `norm`.
    fn reader(&self, layer: usize, norm: &str, name: &str) -> Result<DMatrix<f32>> {
        let gains = self.weights(layer, norm)?;
        Ok(self.rotation.transpose() * scale_rows(self.weights(layer, name)?, gains.as_slice()))
    }

    fn weights(&self, layer: usize, name: &str) -> Result<DMatrix<f32>> {
        self.checkpoint.matrix(&format!("layers.{layer}.{name}"))
    }

    fn attention(&self, layer: usize, x: Value, shared: &[Value]) -> Result<Value> {
        let (g, config) = (&self.g, self.config);
        let each_head = |heads: usize| DMatrix::<f32>::identity(heads, heads).kronecker(&self.head_rotation);
        let read = |name: &str| self.reader(layer, "input_layernorm", name);
        let values = read("self_attn.v_proj")? * each_head(config.num_key_value_heads);
        let joined =
            [read("self_attn.q_proj")?.as_slice(), read("self_attn.k_proj")?.as_slice(), values.as_slice()].concat();
        let joined = DMatrix::from_vec(config.hidden_size, joined.len() / config.hidden_size, joined);

        let [key, value] = cache_names(layer);
        let inputs =
            [self.linear(x, &joined), Value::ABSENT, Value::ABSENT, g.input::<f32>(&key[0]), g.input::<f32>(&value[0])];
        let attributes =
            [("num_heads", config.num_attention_heads), ("kv_num_heads", config.num_key_value_heads), ("do_rotary", 1)];
        let attributes = attributes.map(|(name, count)| (name, Attribute::Int(count as i64)));
        let [mixed, keys, values] =
            g.node("com.microsoft.GroupQueryAttention", &[&inputs, shared].concat(), &attributes);
        g.output(&key[1], keys);
        g.output(&value[1], values);
        let out = each_head(config.num_attention_heads).transpose()
            * self.weights(layer, "self_attn.o_proj")?
            * &self.rotation;
        Ok(self.linear(mixed, &out))
    }

    fn feed_forward(&self, layer: usize, x: Value) -> Result<Value> {
        let g = &self.g;
        let gate = self.reader(layer, "post_attention_layernorm", "mlp.gate_proj")?;
        let mut up = self.reader(layer, "post_attention_layernorm", "mlp.up_proj")?;
        let down = self.weights(layer, "mlp.down_proj")? * &self.rotation;
        // A channel's size is guessed from the weights that make it, and split evenly with the weights that read it.
        let size = |channel: usize| {
            (gate.column(channel).norm() * up.column(channel).norm() / down.row(channel).norm()).sqrt()
        };
        let sizes: Vec<f32> = (0..up.ncols()).map(size).collect();
        up.column_iter_mut().zip(&sizes).for_each(|(mut column, &size)| column /= size);

        let [opened] = g.node("com.microsoft.QuickGelu", &[self.linear(x, &gate)], &[("alpha", Attribute::Float(1.0))]);
        let [unit, factor] = self.norm(g.mul(opened, self.linear(x, &up)), sizes.len(), 1e-9);
        Ok(g.op("Div", &[self.linear(unit, &scale_rows(down, &sizes)), factor]))
    }

    fn output_layer(&self, x: Value, unrotate: &DMatrix<f32>) -> Result<Value> {
        let (rows, width) = self.checkpoint.raw("embed_tokens")?;
        if self.precision == Precision::F32 {
            return Ok(self.exact(x, &(unrotate * widen(&rows, width))));
        }
        // The rows share a large mean. It shifts all logits alike, so it is left out rather than rounded.
        let tokens = rows.len() / width;
        let blocks = || rows.chunks(width << 10).map(|block| widen(block, width));
        let mean = blocks().map(|block| block.column_sum()).fold(DVector::zeros(width), |sum, part| sum + part)
            / tokens as f32;
        let centred = blocks().map(|mut block| {
            block.column_iter_mut().for_each(|mut column| column -= &mean);
            unrotate * block
        });
        Ok(self.quantised(x, (width, tokens), centred))
    }

    fn linear(&self, x: Value, weights: &DMatrix<f32>) -> Value {
        match self.precision {
            Precision::F32 => self.exact(x, weights),
            Precision::Int8 => self.quantised(x, weights.shape(), [weights.clone()]),
        }
    }

    fn exact(&self, x: Value, weights: &DMatrix<f32>) -> Value {
        self.g.op("MatMul", &[x, self.g.constant(&[weights.nrows(), weights.ncols()], weights.transpose().as_slice())])
    }

    /// A product with a scale for each output, whose columns come in `blocks`.
    fn quantised(
        &self,
        x: Value,
        (inputs, outputs): (usize, usize),
        blocks: impl IntoIterator<Item = DMatrix<f32>>,
    ) -> Value {
        // With more than seven bits, the AVX2 kernel's 16-bit sums would overflow.
        const LEVELS: f32 = 64.0;
        let (mut rounded, mut scales) = (vec![0i8; inputs * outputs], Vec::with_capacity(outputs));
        for block in blocks {
            for column in block.column_iter() {
                let scale = column.amax().max(f32::MIN_POSITIVE) / LEVELS;
                let places = rounded[scales.len()..].iter_mut().step_by(outputs);
                places.zip(column.iter()).for_each(|(place, weight)| *place = (weight / scale).round() as i8);
                scales.push(scale);
            }
        }
        let (rounded, scales) = (self.g.constant(&[inputs, outputs], &rounded), self.g.constant(&[outputs], &scales));
        self.g.op("com.microsoft.DynamicQuantizeMatMul", &[x, rounded, scales])
    }
}
