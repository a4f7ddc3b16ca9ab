//! Runs the exported graph over a key/value cache that holds a prompt and a tree of guesses.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use half::bf16;

use super::checkpoint::Config;
use super::{Head, Reading, TokenId, Vocabulary, export, store};
use crate::error::{AtPath, Result};
use crate::progress::Report;
use crate::runtime::{Binding, Buffer, Interrupt, Runtime, Session, library};
use crate::settings::Settings;
use crate::text::shared_prefix;

/// The most tokens in one pass over a prompt. More is no faster, and more is lost to an interrupt.
const CHUNK: usize = 64;

/// A loaded model.
pub struct Transformer {
    session: Session,
    config: Config,
    pub(crate) runtime: Runtime,
    pub(crate) head: Arc<Head>,
}

/// A token in a [`Cache`], and the slot of the token before it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    pub token: TokenId,
    pub parent: usize,
}

/// Keys and values on the device. Slot 0 is the start token. A token sees only its own ancestors, so rival
/// continuations share the prompt and run in one pass.
pub(crate) struct Cache {
    binding: Binding,
    steps: Vec<Step>,
    /// How many slots from the first form one chain.
    trunk: usize,
    pub capacity: usize,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// How many of `tokens` need not be run again.
    pub fn shared(&self, tokens: &[TokenId]) -> usize {
        shared_prefix(self.steps[1..self.trunk].iter().map(|step| step.token), tokens.iter().copied())
    }

    /// Forgets all but the longest start of `tokens`, and returns the steps that would add the rest.
    pub fn rewind(&mut self, tokens: &[TokenId]) -> Vec<Step> {
        let shared = self.shared(tokens);
        self.trunk = shared + 1;
        self.steps.truncate(self.trunk);
        tokens[shared..].iter().zip(shared..).map(|(&token, parent)| Step { token, parent }).collect()
    }
}

/// The results for the last steps of a pass.
pub(crate) struct Pass {
    hidden: Buffer,
    logits: Buffer,
    head: Arc<Head>,
}

impl Pass {
    /// The hidden states, one after another.
    pub fn hidden(&self) -> &[f32] {
        self.hidden.floats()
    }

    pub fn read(&self, row: usize, pending: &[u8]) -> Reading {
        let (width, tokens) = (self.head.state_width, self.head.vocabulary.len());
        self.head.read(&self.hidden()[row * width..][..width], &self.logits.floats()[row * tokens..][..tokens], pending)
    }
}

impl Transformer {
    /// Fetches and exports whatever is not cached.
    pub fn prepare(settings: &Settings, report: Report) -> Result<()> {
        library::ensure(settings.is_offline(), report).and_then(|_| store::ensure(settings, report)).map(drop)
    }

    /// Loads the runtime and the model, fetching and exporting whatever is not cached.
    pub fn load(settings: &Settings, report: Report) -> Result<Self> {
        let runtime = Runtime::load(&library::ensure(settings.is_offline(), report)?, settings.thread_count())?;
        let folder = store::ensure(settings, report)?;
        let [graph, _, embeddings, tokenizer, _] = export::FILES.map(|name| folder.join(name));
        let (session, config) = (runtime.open(&graph)?, Config::read(&folder)?);
        let vocabulary = Vocabulary::read(&tokenizer)?;
        let mut rows = vec![bf16::ZERO; vocabulary.len() * config.hidden_size];
        File::open(&embeddings)
            .and_then(|mut file| file.read_exact(bytemuck::cast_slice_mut(&mut rows)))
            .at(&embeddings)?;
        let head = Arc::new(Head {
            vocabulary,
            embeddings: rows,
            width: config.hidden_size,
            state_width: config.hidden_size * (1 + config.tapped_layers().len()),
        });
        Ok(Self { session, config, runtime, head })
    }

    /// The mean cross entropy of `text`, in nats a token, with every kind of line end counted as one token.
    pub fn cross_entropy(&mut self, text: &str) -> Result<f64> {
        let (head, mut tokens) = (self.head.clone(), self.head.vocabulary.encode(text));
        tokens.truncate(self.config.max_position_embeddings - 1);
        let mut cache = self.cache(tokens.len())?;
        let readings = self.read_all(&mut cache, &tokens, 0, &Interrupt::default())?;
        let losses = readings
            .iter()
            .zip(tokens.iter().skip(1))
            .map(|(reading, &next)| -head.log_prob(reading, head.vocabulary.canonical(next)));
        Ok(losses.map(f64::from).sum::<f64>() / (tokens.len().max(2) - 1) as f64)
    }

    /// A cache with room for `tokens` tokens after the start token.
    pub(crate) fn cache(&mut self, tokens: usize) -> Result<Cache> {
        let (capacity, mut binding) = ((tokens + 1).min(self.config.max_position_embeddings), self.session.binding()?);
        let shape = [1, self.config.num_key_value_heads, capacity, self.config.head_size()];
        for [past, present] in (0..self.config.num_hidden_layers).flat_map(export::cache_names) {
            self.session.share(&mut binding, &past, &present, &shape)?;
        }
        let mut cache = Cache { binding, steps: Vec::new(), trunk: 0, capacity };
        // The first token's activations are huge. Alone in its pass, it spoils no other token's rounding.
        self.pass(&mut cache, &[Step { token: self.config.bos_token_id, parent: 0 }], 0, &Interrupt::default())?;
        Ok(cache)
    }

    /// Adds `steps` to the cache, and gives the results for the last `wanted` of them. On failure the cache is as it was.
    pub(crate) fn pass(
        &mut self,
        cache: &mut Cache,
        steps: &[Step],
        wanted: usize,
        interrupt: &Interrupt,
    ) -> Result<Pass> {
        let (past, count) = (cache.len(), steps.len());
        let (total, step) =
            (past + count, |slot: usize| if slot < past { cache.steps[slot] } else { steps[slot - past] });
        let chained = |slot: &usize| step(*slot).parent == slot.saturating_sub(1);
        let trunk = cache.trunk + (cache.trunk..total).take_while(chained).count();
        let (mut mask, mut positions) = (vec![f32::MIN; count * total], Vec::with_capacity(count));
        for (row, mut slot) in mask.chunks_mut(total).zip(past..) {
            let mut depth = 0;
            while slot >= trunk {
                (row[slot], slot, depth) = (0.0, step(slot).parent, depth + 1);
            }
            row[..=slot].fill(0.0);
            positions.push((slot + depth) as i64);
        }

        let embeddings = steps.iter().flat_map(|step| self.head.row(step.token)).collect();
        let binding = &mut cache.binding;
        binding.set("embeddings", &[1, count, self.head.width], embeddings)?;
        binding.set("positions", &[1, count], positions)?;
        binding.set("mask", &[1, 1, count, total], mask)?;
        binding.set("last", &[1], vec![total as i32 - 1])?;
        binding.set("total", &[1], vec![total as i32])?;
        // The quantised product takes no empty input, so one row is always computed.
        let rows: Vec<i64> = (count - wanted.max(1)..count).map(|row| row as i64).collect();
        binding.set("wanted", &[rows.len()], rows)?;
        let [hidden, logits] = self.session.run(binding, ["hidden", "logits"], interrupt)?;
        cache.steps.extend(steps);
        cache.trunk = trunk;
        Ok(Pass { hidden, logits, head: self.head.clone() })
    }

    /// Makes the cache hold `tokens`. What was done before an interrupt is kept.
    pub(crate) fn prefill(&mut self, cache: &mut Cache, tokens: &[TokenId], interrupt: &Interrupt) -> Result<()> {
        cache.rewind(tokens).chunks(CHUNK).try_for_each(|steps| self.pass(cache, steps, 0, interrupt).map(drop))
    }

    /// Makes the cache hold `tokens`, and passes each from index `from` on to `each`, with its pass and its row there.
    pub(crate) fn scan(
        &mut self,
        cache: &mut Cache,
        tokens: &[TokenId],
        from: usize,
        interrupt: &Interrupt,
        mut each: impl FnMut(usize, &Pass, usize),
    ) -> Result<()> {
        let kept = cache.shared(&tokens[..from]);
        cache.rewind(&tokens[..kept]);
        let steps = cache.rewind(tokens);
        for steps in steps.chunks(steps.len().div_ceil(steps.len().div_ceil(CHUNK).max(1)).max(1)) {
            let wanted = steps.iter().filter(|step| step.parent >= from).count();
            let pass = self.pass(cache, steps, wanted, interrupt)?;
            steps[steps.len() - wanted..].iter().enumerate().for_each(|(row, step)| each(step.parent, &pass, row));
        }
        Ok(())
    }

    /// The reading after each of `tokens` from index `from` on.
    pub(crate) fn read_all(
        &mut self,
        cache: &mut Cache,
        tokens: &[TokenId],
        from: usize,
        interrupt: &Interrupt,
    ) -> Result<Vec<Reading>> {
        let mut readings = Vec::new();
        self.scan(cache, tokens, from, interrupt, |_, pass, row| readings.push(pass.read(row, &[])))?;
        Ok(readings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Precision;

    #[derive(serde::Deserialize)]
    struct Recorded {
        text: String,
        tokens: Vec<TokenId>,
        logits: Vec<Vec<(usize, f32)>>,
    }

    fn load(precision: Precision) -> Transformer {
        Transformer::load(&Settings { precision, threads: 1, ..Settings::default() }, &|_| ()).unwrap()
    }

    #[test]
    fn the_f32_export_matches_the_reference_through_prefill_rewinds_and_branches() {
        let recorded: Recorded =
            serde_json::from_str(include_str!("../../tests/fixtures/smollm2-135m-logits.json")).unwrap();
        let (mut model, interrupt) = (load(Precision::F32), Interrupt::default());
        let (tokens, size) = (&recorded.tokens[1..], model.head.vocabulary.len());
        assert_eq!(model.head.vocabulary.encode(&recorded.text), tokens);
        let check = |index: usize, pass: &Pass, row: usize| {
            for &(token, expected) in &recorded.logits[index + 1] {
                let found = pass.logits.floats()[row * size + token];
                assert!((found - expected).abs() < 1e-3, "token {token} after {index}: {found}, not {expected}");
            }
        };
        let mut cache = model.cache(128).unwrap();
        model.scan(&mut cache, tokens, 0, &interrupt, check).unwrap();
        model.scan(&mut cache, tokens, 30, &interrupt, check).unwrap();

        cache.rewind(&tokens[..10]);
        let steps =
            [(77, 10), (tokens[10], 10), (78, 11), (tokens[11], 12)].map(|(token, parent)| Step { token, parent });
        check(11, &model.pass(&mut cache, &steps, 4, &interrupt).unwrap(), 3);
        check(12, &model.pass(&mut cache, &[Step { token: tokens[12], parent: 14 }], 1, &interrupt).unwrap(), 0);
    }

    #[test]
    fn quantisation_costs_at_most_three_percent() {
        let text = include_str!("../text.rs");
        let text = &text[..text.floor_char_boundary(2500)];
        let [exact, rounded] =
            [Precision::F32, Precision::Int8].map(|precision| load(precision).cross_entropy(text).unwrap());
        assert!(exact > 0.5 && rounded < exact * 1.03, "{rounded} against {exact}");
    }

    #[test]
    fn healing_takes_back_what_a_longer_token_could_cover_and_control_tokens_are_text() {
        let model = load(Precision::Int8);
        let vocabulary = &model.head.vocabulary;
        for (prompt, pending) in [
            ("new Proper", " Proper"),
            ("x = ", " "),
            ("f(", "("),
            ("a\n    ", " "),
            ("a\n\t", ""),
            ("<|endoftext|>\n", ""),
        ] {
            let healed = vocabulary.heal(prompt);
            let kept: Vec<u8> = healed.tokens.iter().flat_map(|&token| vocabulary.bytes(token)).copied().collect();
            assert_eq!(([kept, healed.pending.clone()].concat(), healed.pending), (prompt.into(), pending.into()));
        }
    }
}
