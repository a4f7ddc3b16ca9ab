//! Puts a model through all that the engine asks of it, so that two devices can be compared.

use std::sync::Arc;
use std::time::Instant;

use nalgebra::DMatrix;
use serde::Serialize;

use super::evidence::Prediction;
use crate::adapt::{self, Trainer};
use crate::base::Result;
use crate::base::settings::Adapt;
use crate::completion::evidence::feature_names;
use crate::document::{Document, Language};
use crate::memory::{FileContext, ProjectView};
use crate::model::{FittedWeights, KvCache, Model, ModelOutput, Step, TokenId};
use crate::runtime::Interrupt;

const TEXT: &str = include_str!("../../models/calibration/memory-recall.rs.txt");
/// The prompt starts here, where the text is code.
const FROM: &str = "impl Votes {";
const PROMPT_TOKENS: usize = 40;
/// The tokens at the prompt's end that are read again after a rewind.
const REWOUND: usize = 8;
const PARTS: [&str; 3] = ["prefill", "steps and rewinds", "adaptation"];

/// What a model made of a fixed text, and how long it took.
#[derive(Debug, Clone)]
pub struct DeviceCheck {
    /// Of the text's own tokens, for each of [`PARTS`].
    pub(super) log_probs: [Vec<f32>; 3],
    /// Four passes, as a line takes.
    pub passes_ms: f64,
    /// The gradient steps with the windows encoded, up to the first use of their result.
    pub steps_ms: f64,
}

/// How far one part of two checks differs, in nats.
#[derive(Debug, Clone, Serialize)]
pub struct Agreement {
    /// What was compared.
    pub part: &'static str,
    /// For the average token.
    pub mean: f32,
    /// For the worst.
    pub largest: f32,
}

/// Rewinds, and reads the last tokens again two at a time, each pair beside a rival that it must not see.
fn retrace(model: &mut Model, cache: &mut KvCache, tokens: &[TokenId]) -> Result<Vec<ModelOutput>> {
    let (kept, mut outputs) = (tokens.len() - REWOUND, Vec::new());
    cache.rewind(&tokens[..kept]);
    let mut parent = kept;
    for pair in tokens[kept..].chunks(2) {
        let rival = cache.len();
        let steps = [(tokens[1], parent), (pair[0], parent), (pair[1], rival + 1)];
        let pass = model.pass(cache, &steps.map(|(token, parent)| Step { token, parent }), 2, &Interrupt::default())?;
        outputs.extend([0, 1].map(|row| pass.read(row, &[])));
        parent = rival + 2;
    }
    Ok(outputs)
}

impl DeviceCheck {
    /// A check that takes about a second on a CPU.
    pub(super) fn short(model: &mut Model) -> Result<Self> {
        Self::run(model, &Adapt { steps: 4, support_tokens: 64, ..Adapt::default() })
    }

    /// A check that adapts as `settings` say. It needs no fitted weights: its features are a state's first channels.
    pub fn run(model: &mut Model, settings: &Adapt) -> Result<Self> {
        let (head, interrupt, width) = (model.head.clone(), Interrupt::default(), model.head.state_width);
        let text = &TEXT[TEXT.find(FROM).unwrap_or(0)..];
        let all = head.vocabulary.encode(&text[..text.floor_char_boundary(PROMPT_TOKENS * 16)]);
        let (tokens, next) = (&all[..PROMPT_TOKENS], &all[1..=PROMPT_TOKENS]);
        let log_probs = |outputs: &[ModelOutput]| -> Vec<f32> {
            let scored = outputs.iter().zip(&next[next.len() - outputs.len()..]);
            scored.map(|(output, &token)| head.log_prob(output, head.vocabulary.canonical(token))).collect()
        };
        let mut cache = model.cache(PROMPT_TOKENS + 2 * REWOUND)?;
        let prefilled = log_probs(&model.read_all(&mut cache, tokens, 0, &interrupt)?);
        // A GPU compiles its shaders on first use, so each thing is timed the second time.
        retrace(model, &mut cache, tokens)?;
        let began = Instant::now();
        let retraced = log_probs(&retrace(model, &mut cache, tokens)?);
        let passes_ms = began.elapsed().as_secs_f64() * 1e3;

        let fitted = FittedWeights {
            centre: DMatrix::zeros(width, 1),
            projection: DMatrix::identity(width, width.min(256)),
            rarity: DMatrix::from_element(head.vocabulary.len(), 1, 8.0),
            gate: Vec::new(),
            features: feature_names().into(),
        };
        let context = FileContext::whole(&Arc::new(Document::new(TEXT, Language::detect("rust", "".as_ref()))));
        let windows = adapt::support(&context, None, &ProjectView::default(), settings, &head, &fitted);
        let (mut trainer, mut adapted, mut steps_ms) = (Trainer::new(model, &fitted)?, Vec::new(), 0.0);
        for _ in 0..2 {
            let began = Instant::now();
            let mut trained = trainer.adapt(model, &windows, settings.steps.max(1))?;
            let adapter = trainer.apply(trained.as_mut(), &mut cache);
            let mut spent = began.elapsed();
            let outputs = model.read_all(&mut cache, tokens, PROMPT_TOKENS - REWOUND, &interrupt)?;
            let (began, states) = (Instant::now(), ModelOutput::states(&outputs));
            let applied = adapter.map(|(adapter, graphs)| adapter.apply(graphs, &states)).transpose()?;
            spent += began.elapsed();
            steps_ms = spent.as_secs_f64() * 1e3;
            let score = |(row, (output, &token)): (usize, (&ModelOutput, &TokenId))| {
                let adapter_output = applied.as_ref().map(|applied| applied.adapter_output(row, output, &[]));
                let prediction = Prediction {
                    head: &head,
                    output,
                    adapter_output: adapter_output.as_ref(),
                    prompt_tokens: PROMPT_TOKENS,
                };
                let shifts = adapter_output
                    .iter()
                    .flat_map(|adapter_output| &adapter_output.tokens)
                    .map(|adapted_token| adapted_token.shift.abs());
                [prediction.log_probs(head.vocabulary.canonical(token))[1], shifts.fold(0.0, f32::max)]
            };
            adapted = outputs.iter().zip(&next[PROMPT_TOKENS - REWOUND..]).enumerate().flat_map(score).collect();
        }
        Ok(Self { log_probs: [prefilled, retraced, adapted], passes_ms, steps_ms })
    }

    /// How far each part differs from `other`'s.
    pub fn against(&self, other: &Self) -> [Agreement; 3] {
        std::array::from_fn(|part| {
            let gaps = self.log_probs[part].iter().zip(&other.log_probs[part]).map(|(a, b)| (a - b).abs());
            let mean = gaps.clone().sum::<f32>() / gaps.len() as f32;
            Agreement { part: PARTS[part], mean, largest: gaps.max_by(f32::total_cmp).unwrap_or(0.0) }
        })
    }
}
