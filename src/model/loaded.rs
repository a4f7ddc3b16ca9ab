//! A loaded model of either kind, and passes of it over a cache.

use std::sync::Arc;

use super::gru::{self, Gru, Weights};
use super::network::{Batch, Network};
use super::transformer::Transformer;
use super::{Head, KvCache, ModelOutput, Source, Step, TokenId, store};
use crate::base::{Device, Error, Report, Result, Settings};
use crate::runtime::{Buffer, Interrupt, Runtime};

/// The most tokens in one pass over a prompt. More is no faster, and more is lost to an interrupt.
const CHUNK: usize = 64;

/// A loaded model.
pub struct Model {
    network: Box<dyn Network>,
    pub(crate) runtime: Runtime,
    pub(crate) head: Arc<Head>,
}

/// The results for the last steps of a pass.
pub(crate) struct Pass {
    hidden: Option<Buffer>,
    logits: Buffer,
    head: Arc<Head>,
}

impl Pass {
    /// Each row's [`ModelOutput::hidden`], one after another.
    pub fn hidden(&self) -> &[f32] {
        self.hidden.as_ref().unwrap_or(&self.logits).floats()
    }

    /// A row's logits, as the graph rounded them.
    pub fn logits(&self, row: usize) -> &[f32] {
        &self.logits.floats()[row * self.head.vocabulary.len()..][..self.head.vocabulary.len()]
    }

    pub fn read(&self, row: usize, pending: &[u8]) -> ModelOutput {
        let width = self.head.state_width;
        self.head.read(&self.hidden()[row * width..][..width], self.logits(row), pending)
    }
}

impl Model {
    /// Loads the runtime and the model, fetching and exporting whatever is not cached. With `device=auto` it runs on the
    /// CPU; [`crate::completion::loading::LoadedModel`] tries the GPUs.
    pub fn load(settings: &Settings, report: Report) -> Result<Self> {
        let (runtime, on_device) = (Runtime::ensure(settings, report)?, |error: Error| error.on(settings.device));
        let (network, head): (Box<dyn Network>, Head) = match Source::find(&settings.model)? {
            Source::Transformer(manifest) => {
                let (transformer, head) =
                    Transformer::open(&runtime, &store::ensure(&manifest, settings, report)?).map_err(on_device)?;
                (Box::new(transformer), head)
            }
            Source::Gru(folder) => {
                let (stored, vocabulary) = gru::Stored::load(folder.as_deref())?;
                let width = vocabulary.len();
                let head = Head { vocabulary, rows: None, width, state_width: width, prompt_style: gru::PROMPT_STYLE };
                (Box::new(Gru::new(&runtime, &stored.weights).map_err(on_device)?), head)
            }
        };
        Ok(Self { network, runtime, head: Arc::new(head) })
    }

    /// Where it runs.
    pub fn device(&self) -> Device {
        self.runtime.device()
    }

    /// The most tokens that it can read.
    pub(crate) fn reach(&self) -> usize {
        self.network.max_tokens()
    }

    /// Its weights, if it is a model in which they can all be adapted.
    pub(crate) fn weights(&self) -> Option<&Arc<Weights>> {
        self.network.adaptable_weights()
    }

    /// The mean cross entropy of `text`, in nats a token, with every kind of line end counted as one token.
    #[cfg(test)]
    pub fn cross_entropy(&mut self, text: &str) -> Result<f64> {
        let (head, mut tokens) = (self.head.clone(), self.head.vocabulary.encode(text));
        let mut cache = self.cache(tokens.len())?;
        tokens.truncate(cache.capacity - 1);
        let outputs = self.read_all(&mut cache, &tokens, 0, &Interrupt::default())?;
        let losses = outputs
            .iter()
            .zip(tokens.iter().skip(1))
            .map(|(output, &next)| -head.log_prob(output, head.vocabulary.canonical(next)));
        Ok(losses.map(f64::from).sum::<f64>() / (tokens.len().max(2) - 1) as f64)
    }

    /// A cache with room for `tokens` tokens after the start, or for as many as the model can read.
    pub(crate) fn cache(&mut self, tokens: usize) -> Result<KvCache> {
        let capacity = tokens.min(self.reach()) + 1;
        let store = self.network.new_store(capacity)?;
        Ok(KvCache { store, steps: vec![Step { token: 0, parent: 0 }], trunk: 1, capacity })
    }

    /// Adds `steps` to the cache, and gives the results for the last `wanted` of them. On failure the cache is as it was.
    pub(crate) fn pass(
        &mut self,
        cache: &mut KvCache,
        steps: &[Step],
        wanted: usize,
        interrupt: &Interrupt,
    ) -> Result<Pass> {
        let (past, all) = (cache.len(), [&cache.steps, steps].concat());
        let trunk = cache.trunk + (cache.trunk..all.len()).take_while(|&slot| all[slot].parent == slot - 1).count();
        // The quantised product takes no empty input, so one row is always computed.
        let wanted = wanted.max(1);
        let (hidden, logits) =
            self.network.forward(&mut cache.store, Batch { steps: &all, past, trunk, wanted }, interrupt)?;
        (cache.steps, cache.trunk) = (all, trunk);
        Ok(Pass { hidden, logits, head: self.head.clone() })
    }

    /// Makes the cache hold `tokens`. What was done before an interrupt is kept.
    pub(crate) fn prefill(&mut self, cache: &mut KvCache, tokens: &[TokenId], interrupt: &Interrupt) -> Result<()> {
        cache.rewind(tokens).chunks(CHUNK).try_for_each(|steps| self.pass(cache, steps, 0, interrupt).map(drop))
    }

    /// Makes the cache hold `tokens`, and passes each from index `from` on to `each`, with its pass and its row there.
    pub(crate) fn scan(
        &mut self,
        cache: &mut KvCache,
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

    /// The output after each of `tokens` from index `from` on.
    pub(crate) fn read_all(
        &mut self,
        cache: &mut KvCache,
        tokens: &[TokenId],
        from: usize,
        interrupt: &Interrupt,
    ) -> Result<Vec<ModelOutput>> {
        let mut outputs = Vec::new();
        self.scan(cache, tokens, from, interrupt, |_, pass, row| outputs.push(pass.read(row, &[])))?;
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::settings::Precision;

    #[derive(serde::Deserialize)]
    struct Recorded {
        text: String,
        tokens: Vec<TokenId>,
        logits: Vec<Vec<(usize, f32)>>,
    }

    fn load(model: &str, precision: Precision) -> Model {
        Model::load(&Settings { model: model.into(), precision, threads: 1, ..Settings::default() }, &|_| ()).unwrap()
    }

    fn fixture(name: &str) -> String {
        format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
    }

    #[test]
    fn each_architecture_matches_the_reference_through_prefill_rewinds_and_branches() {
        matches_reference("smollm2-135m", "smollm2-135m");
        for name in ["tiny-qwen2", "tiny-llama-sharded", "tiny-llama-narrow"] {
            matches_reference(&fixture(name), name);
        }
    }

    fn matches_reference(model: &str, name: &str) {
        let recorded = std::fs::read_to_string(fixture(&format!("{name}-logits.json"))).unwrap();
        let recorded: Recorded = serde_json::from_str(&recorded).unwrap();
        let (mut model, interrupt) = (load(model, Precision::F32), Interrupt::default());
        let (tokens, size) = (&recorded.tokens[1..], model.head.vocabulary.len());
        assert_eq!(model.head.vocabulary.encode(&recorded.text), tokens, "{name}");
        let spelt: Vec<u8> = tokens.iter().flat_map(|&token| model.head.vocabulary.bytes(token)).copied().collect();
        assert_eq!(spelt, recorded.text.as_bytes(), "{name}");
        let check = |index: usize, pass: &Pass, row: usize| {
            for &(token, expected) in &recorded.logits[index + 1] {
                let found = pass.logits.floats()[row * size + token];
                let exact = pass.head.logit(token as TokenId, &pass.hidden()[row * pass.head.state_width..]);
                let off = (found - expected).abs().max((exact - expected).abs());
                assert!(off < 1e-3, "{name}: token {token} after {index}: {found} and {exact}, not {expected}");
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
    fn the_gru_reads_a_branch_as_it_reads_a_chain() {
        let settings = Settings { model: "gru".into(), threads: 1, ..Settings::default() };
        let (mut model, interrupt) = (Model::load(&settings, &|_| ()).unwrap(), Interrupt::default());
        let tokens = model.head.vocabulary.encode("for (int i = 0; i < items.length; i++) {");
        let mut cache = model.cache(64).unwrap();
        let chain = model.read_all(&mut cache, &tokens, 0, &interrupt).unwrap();
        assert_eq!(model.head.vocabulary.bytes(chain[2].top[0].0), b" i");
        cache.rewind(&tokens[..5]);
        let steps = [(77, 5), (tokens[5], 5), (78, 6), (tokens[6], 7)].map(|(token, parent)| Step { token, parent });
        let branch = model.pass(&mut cache, &steps, 2, &interrupt).unwrap();
        assert!(branch.logits(1).iter().zip(&chain[6].hidden).all(|(a, b)| (a - b).abs() < 1e-3));
    }

    #[test]
    fn quantisation_costs_at_most_three_percent() {
        let text = include_str!("../../models/calibration/settings.rs.txt");
        let text = &text[..text.floor_char_boundary(2500)];
        let [exact, rounded] = [Precision::F32, Precision::Int8]
            .map(|precision| load("smollm2-135m", precision).cross_entropy(text).unwrap());
        assert!(exact > 0.5 && rounded < exact * 1.03, "{rounded} against {exact}");
    }

    #[test]
    fn healing_never_takes_back_a_line_end_and_loses_no_tab() {
        let mut json: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/fixtures/tiny-qwen2/tokenizer.json")).unwrap();

        // As in the real Qwen2 vocabulary, a tab and a letter are one token.

        json["model"]["merges"].as_array_mut().unwrap().push(serde_json::json!(["ĉ", "x"]));
        json["added_tokens"] = serde_json::json!([]);
        json["model"]["vocab"]["ĉx"] = json["model"]["vocab"].as_object().unwrap().len().into();
        let vocabulary = crate::model::Vocabulary::parse(&json.to_string()).unwrap();
        assert_eq!([vocabulary.heal("a;\n}\n").pending, vocabulary.heal("a\n\t\t").pending], [&b""[..], b"\t"]);
    }

    #[test]
    fn healing_takes_back_what_a_longer_token_could_cover_and_control_tokens_are_text() {
        let model = load("smollm2-135m", Precision::Int8);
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
