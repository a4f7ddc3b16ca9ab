//! Runs the exported transformer over keys and values that stay on the device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use half::bf16;

use super::checkpoint::Config;
use super::context::Store;
use super::{Head, Step, Vocabulary, export};
use crate::error::{AtPath, Result};
use crate::runtime::{Binding, Buffer, Interrupt, Runtime, Session};

pub(super) struct Transformer {
    session: Session,
    config: Config,
}

impl Transformer {
    /// Opens the export in `folder`.
    pub fn open(runtime: &Runtime, folder: &Path) -> Result<(Self, Head)> {
        let [graph, _, embeddings, tokenizer, _] = export::FILES.map(|name| folder.join(name));
        let (session, config) = (runtime.open(&graph)?, Config::read(folder)?);
        let vocabulary = Vocabulary::parse(&crate::workspace::read_text(&tokenizer)?)?;
        let mut rows = vec![bf16::ZERO; vocabulary.len() * config.hidden_size];
        File::open(&embeddings)
            .and_then(|mut file| file.read_exact(bytemuck::cast_slice_mut(&mut rows)))
            .at(&embeddings)?;
        let head = Head {
            vocabulary,
            embeddings: rows,
            width: config.hidden_size,
            state_width: config.hidden_size * (1 + config.tapped_layers().len()),
        };
        Ok((Self { session, config }, head))
    }

    /// Keys and values with the start token in them, and how many of the wanted `slots` they have.
    pub fn start(&mut self, head: &Head, slots: usize) -> Result<(Store, usize)> {
        let (slots, mut binding) = (slots.min(self.config.max_position_embeddings), self.session.binding()?);
        let shape = [1, self.config.num_key_value_heads, slots, self.config.head_size()];
        for [past, present] in (0..self.config.num_hidden_layers).flat_map(export::cache_names) {
            self.session.share(&mut binding, &past, &present, &shape)?;
        }
        // The first token's activations are huge. Alone in its pass, it spoils no other token's rounding.
        let start = [Step { token: self.config.bos_token_id, parent: 0 }];
        self.run(&mut binding, head, (&start, 0, 1), 1, &Interrupt::default())?;
        Ok((Store::Keys(binding.into()), slots))
    }

    /// Reads the `steps` after the first `past`, where the first `trunk` form one chain. Gives the hidden states and the
    /// logits of the last `wanted`.
    pub fn run(
        &mut self,
        binding: &mut Binding,
        head: &Head,
        (steps, past, trunk): (&[Step], usize, usize),
        wanted: usize,
        interrupt: &Interrupt,
    ) -> Result<[Buffer; 2]> {
        let (total, count) = (steps.len(), steps.len() - past);
        let (mut mask, mut positions) = (vec![f32::MIN; count * total], Vec::with_capacity(count));
        for (row, mut slot) in mask.chunks_mut(total).zip(past..) {
            let mut depth = 0;
            while slot >= trunk {
                (row[slot], slot, depth) = (0.0, steps[slot].parent, depth + 1);
            }
            row[..=slot].fill(0.0);
            positions.push((slot + depth) as i64);
        }

        let embeddings = steps[past..].iter().flat_map(|step| head.row(step.token)).collect();
        binding.set("embeddings", &[1, count, head.width], embeddings)?;
        binding.set("positions", &[1, count], positions)?;
        binding.set("mask", &[1, 1, count, total], mask)?;
        binding.set("last", &[1], vec![total as i32 - 1])?;
        binding.set("total", &[1], vec![total as i32])?;
        binding.set("wanted", &[wanted], (count - wanted..count).map(|row| row as i64).collect())?;
        self.session.run(binding, ["hidden", "logits"], interrupt)
    }
}
