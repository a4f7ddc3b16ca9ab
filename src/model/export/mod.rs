//! Turns a checkpoint into an ONNX graph with a key/value cache.
//!
//! The CPU's fastest integer product rounds a whole activation with one scale, so a few large channels would drown
//! the rest. Three rewrites, none of which changes the function, even them out: the residual stream and each head's
//! values are rotated, the feed-forward channels are rescaled, and each token enters `down_proj` at unit size.

mod attention;
mod linear;

use std::fs;
use std::io::Write;
use std::path::Path;

use nalgebra::{DMatrix, DVector};

use self::attention::Attention;
pub(super) use self::attention::{cache_names, is_fused};
use self::linear::{Linear, Rounding};
use super::Vocabulary;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::table::Table;
use crate::base::progress::tracked;
use crate::base::read::read_model_text;
use crate::base::settings::Precision;
use crate::base::{AtPath, Report, Result, cache};
use crate::runtime::graph::{Attribute, Graph, Value};

/// What an export consists of. `embeddings.bin` has the input rows and then, unless they are the same, the output rows;
/// each after a byte that gives its place in [`Table::KINDS`].
pub(super) const FILES: [&str; 5] = ["model.onnx", "weights.bin", "embeddings.bin", "tokenizer.json", "config.json"];

/// What an export is made for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Target {
    pub precision: Precision,
    pub gpu: bool,
}

pub(super) fn export(source: &Path, folder: &Path, target: Target, report: Report) -> Result<()> {
    let checkpoint = Checkpoint::open(source)?;
    let [model, weights, embeddings, ..] = FILES.map(|name| folder.join(name));
    let tokens = Vocabulary::parse(&read_model_text(&source.join(FILES[3]))?)?.len();
    let names = ["model.embed_tokens.weight", "lm_head.weight"].into_iter();
    let names = names.take(if checkpoint.config.tie_word_embeddings { 1 } else { 2 });
    let tables = names.map(|name| checkpoint.table(name, tokens, checkpoint.config.hidden_size));
    let tables: Vec<Table> = tables.collect::<Result<_>>()?;
    let builder = Builder::new(&checkpoint, target);
    let graph = cache::write(&weights, |file| builder.build(&tables[tables.len() - 1], file, &weights, report))?;
    cache::write_bytes(&model, &graph.encode())?;
    cache::write(&embeddings, |file| {
        let kind = |table: &Table| Table::KINDS.iter().take_while(|&&kind| kind != table.kind).count() as u8;
        let mut write = |table: &Table| file.write_all(&[kind(table)]).and_then(|()| file.write_all(table.bytes()));
        tables.iter().try_for_each(&mut write).at(&embeddings)
    })?;
    let copy = |name: &&str| cache::write_bytes(&folder.join(name), &fs::read(source.join(name)).at(source)?);
    FILES[3..].iter().try_for_each(copy)
}

struct Builder<'a> {
    g: Graph,
    checkpoint: &'a Checkpoint,
    config: &'a Config,
    target: Target,
    rounding: Rounding,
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
    fn new(checkpoint: &'a Checkpoint, target: Target) -> Self {
        let config = &checkpoint.config;
        let (rotation, head_rotation) = (rotation(config.hidden_size), rotation(config.head_size()));
        Self { g: Graph::new(), checkpoint, config, target, rounding: Rounding::of(target), rotation, head_rotation }
    }

    fn build(self, output_rows: &Table, file: &mut dyn Write, path: &Path, report: Report) -> Result<Graph> {
        let (g, config, mut written) = (&self.g, self.config, 0);
        let attention = Attention::new(g, config, self.target.gpu);
        let mut stream = linear::exact(g, g.input::<f32>("embeddings"), &self.rotation);
        let [mut normed, unused] = self.norm(stream, config.hidden_size, config.rms_norm_eps);
        g.discard(unused);
        let mut states = Vec::new();
        for layer in tracked("Exporting the model", 0..config.num_hidden_layers, report) {
            [stream, normed] = self.add_and_norm(stream, self.attention(layer, normed, &attention)?);
            states.push(normed);
            [stream, normed] = self.add_and_norm(stream, self.feed_forward(layer, normed)?);
            g.spill(file, FILES[1], &mut written).at(path)?;
        }
        let rows = g.input::<i64>("wanted");
        let pick = |state: Value| g.node::<1>("Gather", &[state, rows], &[("axis", Attribute::Int(1))])[0];
        let (wanted, gains) = (pick(normed), self.checkpoint.matrix("model.norm.weight", config.hidden_size, 1)?);
        let unrotate = scale_rows(self.rotation.clone(), gains.as_slice()).transpose();
        let [first, second] = config.tapped_layers().map(|layer| pick(states[layer]));
        g.output("hidden", g.concat(&[linear::exact(g, wanted, &unrotate), first, second], 2));
        g.output("logits", self.output_layer(wanted, &unrotate, output_rows));
        g.spill(file, FILES[1], &mut written).at(path)?;
        Ok(self.g)
    }

    fn ones(&self, size: usize) -> Value {
        self.g.constant(&[size], &vec![1.0f32; size])
    }

    /// Each token at unit root mean square, and the factor that took it there. WebGPU gets the factor wrong.
    fn norm(&self, x: Value, size: usize, epsilon: f32) -> [Value; 2] {
        self.g.node("SimplifiedLayerNormalization", &[x, self.ones(size)], &[("epsilon", Attribute::Float(epsilon))])
    }

    /// The new residual stream and its norm. The norm's gains are folded into the layers that read it.
    fn add_and_norm(&self, stream: Value, update: Value) -> [Value; 2] {
        let inputs = [stream, update, self.ones(self.config.hidden_size)];
        let epsilon = [("epsilon", Attribute::Float(self.config.rms_norm_eps))];
        let [normed, mean, deviation, sum] =
            self.g.node("com.microsoft.SkipSimplifiedLayerNormalization", &inputs, &epsilon);
        for unused in [mean, deviation] {
            self.g.discard(unused);
        }
        [sum, normed]
    }

    fn layer(&self, layer: usize, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let [weights, bias] = ["weight", "bias"].map(|part| format!("model.layers.{layer}.{name}.{part}"));
        let bias = match self.checkpoint.has(&bias) {
            true => self.checkpoint.matrix(&bias, outputs, 1)?.transpose(),
            false => DMatrix::zeros(1, outputs),
        };
        Ok(Linear { weights: self.checkpoint.matrix(&weights, inputs, outputs)?, bias })
    }

    /// A layer that reads the stream through `norm`.
    fn reader(&self, layer: usize, norm: &str, name: &str, outputs: usize) -> Result<Linear> {
        let width = self.config.hidden_size;
        let gains = self.checkpoint.matrix(&format!("model.layers.{layer}.{norm}.weight"), width, 1)?;
        let Linear { weights, bias } = self.layer(layer, name, width, outputs)?;
        Ok(Linear { weights: self.rotation.transpose() * scale_rows(weights, gains.as_slice()), bias })
    }

    fn attention(&self, layer: usize, x: Value, attention: &Attention) -> Result<Value> {
        let (config, size) = (self.config, self.config.head_size());
        let (heads, shared) = (config.num_attention_heads, config.key_value_heads());
        let each_head = |heads: usize| DMatrix::<f32>::identity(heads, heads).kronecker(&self.head_rotation);
        let read = |name: &str, heads: usize| self.reader(layer, "input_layernorm", name, heads * size);
        let values = read("self_attn.v_proj", shared)?.then(&each_head(shared));
        let joined = Linear::join(&[read("self_attn.q_proj", heads)?, read("self_attn.k_proj", shared)?, values]);
        let mixed = attention.mix(layer, joined.apply(&self.g, x, self.rounding));
        let mut out = self.layer(layer, "self_attn.o_proj", heads * size, config.hidden_size)?;
        out.weights = each_head(heads).transpose() * out.weights;
        Ok(out.then(&self.rotation).apply(&self.g, mixed, self.rounding))
    }

    fn feed_forward(&self, layer: usize, x: Value) -> Result<Value> {
        let (g, channels) = (&self.g, self.config.intermediate_size);
        let gate = self.reader(layer, "post_attention_layernorm", "mlp.gate_proj", channels)?;
        let mut up = self.reader(layer, "post_attention_layernorm", "mlp.up_proj", channels)?;
        let mut down = self.layer(layer, "mlp.down_proj", channels, self.config.hidden_size)?.then(&self.rotation);
        // A channel's size is guessed from the weights that make it, and split evenly with the weights that read it.
        let size = |channel: usize| {
            let made = gate.weights.column(channel).norm() * up.weights.column(channel).norm();
            Some((made / down.weights.row(channel).norm()).sqrt()).filter(|size| size.is_normal()).unwrap_or(1.0)
        };
        let sizes: Vec<f32> = (0..channels).map(size).collect();
        for part in [&mut up.weights, &mut up.bias] {
            part.column_iter_mut().zip(&sizes).for_each(|(mut column, &size)| column /= size);
        }
        down.weights = scale_rows(down.weights, &sizes);

        let alpha = [("alpha", Attribute::Float(1.0))];
        let [opened] = g.node("com.microsoft.QuickGelu", &[gate.apply(g, x, self.rounding)], &alpha);
        let inner = g.mul(opened, up.apply(g, x, self.rounding));
        if self.target.gpu {
            return Ok(down.apply(g, inner, self.rounding));
        }
        let [unit, factor] = self.norm(inner, channels, 1e-9);
        Ok(down.add_bias(g, g.op("Div", &[down.multiply(g, unit, self.rounding), factor])))
    }

    fn output_layer(&self, x: Value, unrotate: &DMatrix<f32>, rows: &Table) -> Value {
        let blocks = || (0..rows.rows).step_by(1024).map(|start| rows.columns(start..rows.rows.min(start + 1024)));
        // The rows share a large mean. It shifts all logits alike, so it is left out rather than rounded.
        let mut mean = DVector::zeros(rows.width);
        if self.rounding != Rounding::None {
            blocks().for_each(|block| mean += block.column_sum() / rows.rows as f32);
        }
        let centred = blocks().map(|mut block| {
            block.column_iter_mut().for_each(|mut column| column -= &mean);
            unrotate * block
        });
        self.rounding.product(&self.g, x, (rows.width, rows.rows), centred)
    }
}
