//! Linear layers, and how their weights are rounded for each device.

use nalgebra::DMatrix;

use super::Target;
use crate::base::settings::Precision;
use crate::runtime::graph::{Attribute, Graph, Value};

/// How many weights share a scale on a GPU.
const BLOCK: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    None,
    /// Seven bits with a scale for each output; the activations are rounded too.
    Columns,
    /// Eight bits with a scale for each [`BLOCK`]. A GPU waits for memory rather than arithmetic, so the activations
    /// stay in float32, where they cannot overflow as they do in float16.
    Blocks,
}

/// `x · weights`, unrounded.
pub(super) fn exact(g: &Graph, x: Value, weights: &DMatrix<f32>) -> Value {
    Rounding::None.product(g, x, weights.shape(), [weights.clone()])
}

impl Rounding {
    pub fn of(target: Target) -> Self {
        match (target.precision, target.gpu) {
            (Precision::F32, _) => Self::None,
            (Precision::Int8, false) => Self::Columns,
            (Precision::Int8, true) => Self::Blocks,
        }
    }

    /// The product of `x` with weights whose columns come in `parts`.
    pub fn product(
        self,
        g: &Graph,
        x: Value,
        (inputs, outputs): (usize, usize),
        parts: impl IntoIterator<Item = DMatrix<f32>>,
    ) -> Value {
        let each_column = |each: &mut dyn FnMut(usize, &[f32])| {
            let mut outputs = 0..;
            for part in parts {
                part.as_slice().chunks(inputs).zip(&mut outputs).for_each(|(column, output)| each(output, column));
            }
        };
        let step =
            |weights: &[f32], levels: f32| weights.iter().fold(f32::MIN_POSITIVE, |a, b| a.max(b.abs())) / levels;
        let mut scales = Vec::new();
        match self {
            Self::None => {
                let mut weights = vec![0f32; inputs * outputs];
                each_column(&mut |output, column| {
                    weights[output..].iter_mut().step_by(outputs).zip(column).for_each(|(to, from)| *to = *from);
                });
                g.op("MatMul", &[x, g.constant(&[inputs, outputs], &weights)])
            }
            Self::Columns => {
                let mut rounded = vec![0i8; inputs * outputs];
                each_column(&mut |output, column| {
                    // With more than seven bits, the AVX2 kernel's 16-bit sums would overflow.
                    let (scale, places) = (step(column, 64.0), rounded[output..].iter_mut().step_by(outputs));
                    places.zip(column).for_each(|(place, weight)| *place = (weight / scale).round() as i8);
                    scales.push(scale);
                });
                let (rounded, scales) = (g.constant(&[inputs, outputs], &rounded), g.constant(&[outputs], &scales));
                g.op("com.microsoft.DynamicQuantizeMatMul", &[x, rounded, scales])
            }
            Self::Blocks => {
                let mut rounded: Vec<u8> = Vec::new();
                each_column(&mut |_, column| {
                    for block in column.chunks(BLOCK) {
                        let scale = *scales.push_mut(step(block, 127.0));
                        rounded.extend(block.iter().map(|weight| (weight / scale + 128.0).round() as u8));
                        rounded.resize(scales.len() * BLOCK, 128);
                    }
                });
                let rounded = g.constant(&[outputs, inputs.div_ceil(BLOCK), BLOCK], &rounded);
                let sizes = [("K", inputs), ("N", outputs), ("bits", 8), ("block_size", BLOCK)];
                let sizes = sizes.map(|(name, size)| (name, Attribute::Int(size as i64)));
                g.node::<1>("com.microsoft.MatMulNBits", &[x, rounded, g.constant(&[scales.len()], &scales)], &sizes)[0]
            }
        }
    }
}

/// `x · weights + bias`.
pub(super) struct Linear {
    pub weights: DMatrix<f32>,
    /// One row; zeros if the layer has none.
    pub bias: DMatrix<f32>,
}

impl Linear {
    /// This layer, followed by a product with `matrix`.
    pub fn then(self, matrix: &DMatrix<f32>) -> Self {
        Self { weights: self.weights * matrix, bias: self.bias * matrix }
    }

    /// One layer with the outputs of all `parts`.
    pub fn join(parts: &[Self]) -> Self {
        let join = |pick: fn(&Self) -> &DMatrix<f32>| {
            let (rows, values) = (pick(&parts[0]).nrows(), parts.iter().flat_map(pick).copied().collect::<Vec<_>>());
            DMatrix::from_vec(rows, values.len() / rows, values)
        };
        Self { weights: join(|part| &part.weights), bias: join(|part| &part.bias) }
    }

    pub fn multiply(&self, g: &Graph, x: Value, rounding: Rounding) -> Value {
        rounding.product(g, x, self.weights.shape(), [self.weights.clone()])
    }

    pub fn add_bias(&self, g: &Graph, x: Value) -> Value {
        if self.bias.amax() == 0.0 { x } else { g.add(x, g.constant(&[self.bias.len()], self.bias.as_slice())) }
    }

    pub fn apply(&self, g: &Graph, x: Value, rounding: Rounding) -> Value {
        self.add_bias(g, self.multiply(g, x, rounding))
    }
}
