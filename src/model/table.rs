//! Rows of weights, kept in the format that their checkpoint has them in.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use nalgebra::DMatrix;
use safetensors::Dtype;

/// A matrix of bfloat16, float16 or float32.
pub(super) struct Table {
    pub kind: Dtype,
    pub width: usize,
    pub rows: usize,
    /// Words rather than bytes, for their alignment.
    words: Vec<u32>,
}

/// `bf16::to_f32` without its care for NaN, which keeps loops from being vectorised.
fn widen(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

fn dot<T: Copy>(row: &[T], state: &[f32], widen: impl Fn(T) -> f32) -> f32 {
    let ((row, row_end), (state, state_end)) = (row.as_chunks::<16>(), state[..row.len()].as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (row, state) in row.iter().zip(state) {
        (0..16).for_each(|lane| lanes[lane] += widen(row[lane]) * state[lane]);
    }
    lanes.into_iter().chain(row_end.iter().zip(state_end).map(|(&weight, value)| widen(weight) * value)).sum()
}

impl Table {
    pub const KINDS: [Dtype; 3] = [Dtype::BF16, Dtype::F16, Dtype::F32];

    /// Reads `rows` rows of one of [`Self::KINDS`].
    pub fn read(mut source: impl std::io::Read, kind: Dtype, rows: usize, width: usize) -> std::io::Result<Self> {
        let length = rows * width * kind.bitsize() / 8;
        let mut words = vec![0u32; length.div_ceil(4)];
        source.read_exact(&mut bytemuck::cast_slice_mut(&mut words)[..length])?;
        Ok(Self { kind, width, rows, words })
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.rows * self.width * self.kind.bitsize() / 8]
    }

    fn span<T: bytemuck::Pod>(&self, rows: std::ops::Range<usize>) -> &[T] {
        &bytemuck::cast_slice(&self.words)[rows.start * self.width..rows.end * self.width]
    }

    /// Some rows, one after another.
    pub fn values(&self, rows: std::ops::Range<usize>) -> Vec<f32> {
        match self.kind {
            Dtype::BF16 => self.span(rows).iter().copied().map(widen).collect(),
            Dtype::F16 => self.span::<f16>(rows).to_f32_vec(),
            _ => self.span(rows).to_vec(),
        }
    }

    /// Some rows, as the columns of a matrix.
    pub fn columns(&self, rows: std::ops::Range<usize>) -> DMatrix<f32> {
        DMatrix::from_vec(self.width, rows.len(), self.values(rows))
    }

    /// The product of a row with the start of `state`.
    pub fn dot(&self, row: usize, state: &[f32]) -> f32 {
        match self.kind {
            Dtype::BF16 => dot(self.span(row..row + 1), state, widen),
            _ => dot(&self.values(row..row + 1), state, std::convert::identity),
        }
    }
}
