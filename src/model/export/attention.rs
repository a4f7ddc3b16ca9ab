//! Attention over a cache, for tokens that form a tree: each has its own position and its own row of a mask.

use crate::model::config::Config;
use crate::runtime::graph::{Attribute, Graph, Value};

/// The input and output names of a layer's keys, and of its values.
pub(in crate::model) fn cache_names(layer: usize) -> [[String; 2]; 2] {
    ["key", "value"].map(|kind| ["past", "present"].map(|time| format!("{time}.{layer}.{kind}")))
}

/// Whether attention is one operator that updates the cache in place. Only the CPU's takes a mask and positions,
/// and only for some sizes of head. Otherwise it is plain operators, which cut the old cache and give a new one.
pub(in crate::model) fn is_fused(config: &Config, gpu: bool) -> bool {
    !gpu && config.head_size().is_multiple_of(16)
}

pub(super) struct Attention<'a> {
    g: &'a Graph,
    config: &'a Config,
    /// The cosines and the sines of each position.
    waves: [Value; 2],
    positions: Value,
    mask: Value,
    lengths: Lengths,
}

enum Lengths {
    /// The last slot that will be in use, and how many that makes.
    Fused([Value; 2]),
    /// How many slots of the old cache are kept.
    Plain(Value),
}

impl<'a> Attention<'a> {
    pub fn new(g: &'a Graph, config: &'a Config, gpu: bool) -> Self {
        let (rotary, slots) = (&config.rotary, config.positions());
        let waves = [f64::cos, f64::sin].map(|wave| {
            let at =
                |position: usize| rotary.frequencies.iter().map(move |frequency| wave(position as f64 * frequency));
            let table: Vec<f32> = (0..slots).flat_map(at).map(|value| (value * rotary.amplitude) as f32).collect();
            g.constant(&[slots, rotary.frequencies.len()], &table)
        });
        let lengths = match is_fused(config, gpu) {
            true => Lengths::Fused(["last", "total"].map(|name| g.input::<i32>(name))),
            false => Lengths::Plain(g.input::<i64>("kept")),
        };
        Self { g, config, waves, positions: g.input::<i64>("positions"), mask: g.input::<f32>("mask"), lengths }
    }

    /// Attends with the queries, keys and values that stand side by side in `joined`.
    pub fn mix(&self, layer: usize, joined: Value) -> Value {
        let (g, names) = (self.g, cache_names(layer));
        let past = names.each_ref().map(|[past, _]| g.input::<f32>(past));
        let [mixed, keys, values] = match self.lengths {
            Lengths::Fused([last, total]) => {
                let ([cos, sin], none) = (self.waves, Value::ABSENT);
                let inputs = [joined, none, none, past[0], past[1], last, total, cos, sin, self.positions, self.mask];
                let (heads, shared) = (self.config.num_attention_heads, self.config.key_value_heads());
                let counts = [("num_heads", heads), ("kv_num_heads", shared), ("do_rotary", 1)];
                let counts = counts.map(|(name, count)| (name, Attribute::Int(count as i64)));
                g.node("com.microsoft.GroupQueryAttention", &inputs, &counts)
            }
            Lengths::Plain(kept) => self.plain(joined, past, kept),
        };
        g.output(&names[0][1], keys);
        g.output(&names[1][1], values);
        mixed
    }

    /// The queries that share a key head are rows of one matrix, so the mask must have its rows once for each. Keys are
    /// kept transposed.
    fn plain(&self, joined: Value, past: [Value; 2], kept: Value) -> [Value; 3] {
        let g = self.g;
        let sizes = [self.config.num_attention_heads, self.config.key_value_heads(), self.config.head_size()];
        let [heads, shared, size] = sizes.map(|size| size as i64);
        let shaped = |x: Value, shape: &[i64]| g.op("Reshape", &[x, g.ints(shape)]);
        let widths = g.ints(&[heads * size, shared * size, shared * size]);
        let [queries, keys, values] = g.node("Split", &[joined, widths], &[("axis", Attribute::Int(2))]);
        let turned = |x: Value, heads: i64| {
            let inputs = [x, self.positions, self.waves[0], self.waves[1]];
            g.node::<1>("com.microsoft.RotaryEmbedding", &inputs, &[("num_heads", Attribute::Int(heads))])[0]
        };
        let queries = g.transpose(shaped(turned(queries, heads), &[-1, heads, size]), &[1, 0, 2]);
        let queries = g.scale(shaped(queries, &[shared, -1, size]), (size as f32).powf(-0.5));
        let extended = |old: Value, new: Value, order: &'static [i64], axis: i64| {
            let new = g.transpose(shaped(new, &[-1, shared, size]), order);
            g.concat(&[g.slice(old, axis, g.ints(&[0]), kept), new], axis)
        };
        let keys = extended(past[0], turned(keys, shared), &[1, 2, 0], 2);
        let values = extended(past[1], values, &[1, 0, 2], 1);
        let shares = g.op("Softmax", &[g.add(g.op("MatMul", &[queries, keys]), self.mask)]);
        let mixed = g.transpose(shaped(g.op("MatMul", &[shares, values]), &[heads, -1, size]), &[1, 0, 2]);
        [shaped(mixed, &[1, -1, heads * size]), keys, values]
    }
}
