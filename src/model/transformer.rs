//! Runs the exported transformer over keys and values that stay on the device.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::config::Config;
use super::gru::Weights;
use super::kv_cache::Store;
use super::network::{Batch, Network, PromptStyle};
use super::table::Table;
use super::{Head, Step, Vocabulary, export};
use crate::base::{AtPath, Error, Result};
use crate::runtime::{Buffer, Interrupt, Runtime, Session};

/// What the mask adds to the score of a slot that a token must not see.
const UNSEEN: f32 = -1e30;

const PROMPT_STYLE: PromptStyle =
    PromptStyle { max_tokens: usize::MAX, takes_snippets: true, reads_comments: true, learns_imports: false };

pub(super) struct Transformer {
    session: Session,
    config: Config,
    embeddings: Arc<Table>,
    /// The names of each part of the cache, as an input and as an output.
    cache_names: Vec<[String; 2]>,
    fused: bool,
}

impl Transformer {
    /// Opens the export in `folder`.
    pub fn open(runtime: &Runtime, folder: &Path) -> Result<(Self, Head)> {
        let [graph, _, tables, tokenizer, _] = export::FILES.map(|name| folder.join(name));
        let (session, config) = (runtime.open(&graph)?, Config::read(folder)?);
        let vocabulary = Vocabulary::parse(&crate::base::read::read_model_text(&tokenizer)?)?;
        if config.start as usize >= vocabulary.len() {
            return Err(Error::Model(format!("the tokenizer lacks the start token, {}", config.start)));
        }
        let (mut file, width) = (File::open(&tables).at(&tables)?, config.hidden_size);
        let mut table = || {
            let mut kind = [0];
            file.read_exact(&mut kind)?;
            Table::read(&mut file, Table::KINDS[usize::from(kind[0])], vocabulary.len(), width).map(Arc::new)
        };
        let embeddings = table().at(&tables)?;
        let rows = if config.tie_word_embeddings { embeddings.clone() } else { table().at(&tables)? };
        let head = Head {
            vocabulary,
            rows: Some(rows),
            width,
            state_width: width * (1 + config.tapped_layers().len()),
            prompt_style: PROMPT_STYLE,
        };
        let cache_names = (0..config.num_hidden_layers).flat_map(export::cache_names).collect();
        let fused = export::is_fused(&config, runtime.device().is_gpu());
        Ok((Self { session, config, embeddings, cache_names, fused }, head))
    }
}

impl Network for Transformer {
    fn max_tokens(&self) -> usize {
        self.config.positions() - 1
    }

    fn adaptable_weights(&self) -> Option<&Arc<Weights>> {
        None
    }

    fn new_store(&mut self, slots: usize) -> Result<Store> {
        let (mut binding, heads, size) =
            (self.session.binding()?, self.config.key_value_heads(), self.config.head_size());
        // The plain graph cuts its first cache down to nothing.
        let shapes = [[heads, size, 1], [heads, 1, size]].into_iter().cycle();
        for ([past, present], shape) in self.cache_names.iter().zip(shapes) {
            match self.fused {
                true => self.session.share(&mut binding, past, present, &[1, heads, slots, size])?,
                false => binding.set(past, &shape, vec![0f32; heads * size])?,
            }
        }
        // The first token's activations are huge. Alone in its pass, it spoils no other token's rounding.
        let start = [Step { token: self.config.start, parent: 0 }];
        let mut store = Store::Keys(binding.into());
        self.forward(&mut store, Batch { steps: &start, past: 0, trunk: 1, wanted: 1 }, &Interrupt::default())?;
        Ok(store)
    }

    fn forward(&mut self, store: &mut Store, batch: Batch, interrupt: &Interrupt) -> Result<(Option<Buffer>, Buffer)> {
        let Store::Keys(binding) = store else { unreachable!("a cache is used with the model that made it") };
        let Batch { steps, past, trunk, wanted } = batch;
        let (total, count) = (steps.len(), steps.len() - past);
        let (mut mask, mut positions) = (vec![UNSEEN; count * total], Vec::with_capacity(count));
        for (row, mut slot) in mask.chunks_mut(total).zip(past..) {
            let mut depth = 0;
            while slot >= trunk {
                (row[slot], slot, depth) = (0.0, steps[slot].parent, depth + 1);
            }
            row[..=slot].fill(0.0);
            positions.push((slot + depth) as i64);
        }

        let row = |step: &Step| self.embeddings.values(step.token as usize..step.token as usize + 1);
        binding.set("embeddings", &[1, count, self.embeddings.width], steps[past..].iter().flat_map(row).collect())?;
        binding.set("positions", &[1, count], positions)?;
        binding.set("wanted", &[wanted], (count - wanted..count).map(|row| row as i64).collect())?;
        if self.fused {
            binding.set("mask", &[1, 1, count, total], mask)?;
            binding.set("last", &[1], vec![total as i32 - 1])?;
            binding.set("total", &[1], vec![total as i32])?;
            let [hidden, logits] = self.session.run(binding, ["hidden", "logits"], interrupt)?;
            return Ok((Some(hidden), logits));
        }
        let group = self.config.num_attention_heads / self.config.key_value_heads();
        binding.set("mask", &[group * count, total], mask.repeat(group))?;
        binding.set("kept", &[1], vec![past as i64])?;
        let present: Vec<&str> = self.cache_names.iter().map(|[_, present]| present.as_str()).collect();
        let results = self.session.run_all(binding, &["hidden", "logits"], &present, interrupt)?;
        // A device that has been lost can leave its results unwritten, and report nothing.
        if !results[0].floats().iter().sum::<f32>().is_normal() {
            return Err(Error::Runtime("the model's results are not numbers".into()));
        }
        self.cache_names.iter().zip(&results[2..]).try_for_each(|([past, _], buffer)| binding.bind(past, buffer))?;
        Ok((Some(results[0].clone()), results[1].clone()))
    }
}
