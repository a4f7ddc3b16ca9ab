//! A quick measure of how alike two texts are.

use memchr::{memchr, memrchr};

/// A set of hashed three-byte pieces of text.
#[derive(Clone, Copy)]
pub(super) struct Sketch([u64; 8]);

impl Sketch {
    pub fn of(text: &[u8]) -> Self {
        let mut bits = [0; 8];
        for piece in text.windows(3) {
            let hash = u32::from_le_bytes([piece[0], piece[1], piece[2], 0]).wrapping_mul(0x9E37_79B1) >> 23;
            bits[hash as usize / 64] |= 1 << (hash % 64);
        }
        Self(bits)
    }

    /// The Jaccard index.
    pub fn overlap(&self, other: &Self) -> f32 {
        let count =
            |join: fn(u64, u64) -> u64| self.0.iter().zip(other.0).map(|(&a, b)| join(a, b).count_ones()).sum::<u32>();
        count(|a, b| a & b) as f32 / (count(|a, b| a | b) as f32 + 1.0)
    }

    /// The line before, the lines above and the lines below the line that starts at `start`.
    pub fn surroundings(text: &[u8], start: usize) -> [Self; 3] {
        let above = &text[start.saturating_sub(160)..start];
        let above = &above[memrchr(0, above).map_or(0, |at| at + 1)..];
        let previous = &above[memrchr(b'\n', &above[..above.len().saturating_sub(1)]).unwrap_or(0)..];
        let below = &text[start + memchr(b'\n', &text[start..]).unwrap_or(0)..];
        let below = &below[..below.len().min(56)];
        [previous, above, &below[..memchr(0, below).unwrap_or(below.len())]].map(Self::of)
    }
}
