//! Puts a model through all that the engine asks of it, so that two devices can be compared.

use std::sync::Arc;
use std::time::Instant;

use nalgebra::DMatrix;
use serde::Serialize;

use crate::adapt::{self, Teacher};
use crate::decode::evidence::Opinion;
use crate::document::Document;
use crate::error::Result;
use crate::memory::Shelf;
use crate::model::{Cache, Fitted, Model, Reading, Step, TokenId};
use crate::page::Page;
use crate::runtime::Interrupt;
use crate::settings::Adapt;
use crate::syntax::Language;

const TEXT: &str = include_str!("../../models/calibration/memory-recall.rs.txt");
/// The prompt starts here, where the text is code.
const FROM: &str = "impl Votes {";
const PROMPT_TOKENS: usize = 40;
/// The tokens at the prompt's end that are read again after a rewind.
const REWOUND: usize = 8;
const PARTS: [&str; 3] = ["prefill", "steps and rewinds", "adaptation"];

/// What a model made of a fixed text, and how long it took.
#[derive(Debug, Clone)]
pub struct Trial {
    /// Of the text's own tokens, for each of [`PARTS`].
    pub(super) log_probs: [Vec<f32>; 3],
    /// Four passes, as a line takes.
    pub passes_ms: f64,
    /// The gradient steps with the windows encoded, up to the first use of their result.
    pub steps_ms: f64,
}

/// How far one part of two trials differs, in nats.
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
fn retrace(model: &mut Model, cache: &mut Cache, tokens: &[TokenId]) -> Result<Vec<Reading>> {
    let (kept, mut readings) = (tokens.len() - REWOUND, Vec::new());
    cache.rewind(&tokens[..kept]);
    let mut parent = kept;
    for pair in tokens[kept..].chunks(2) {
        let rival = cache.len();
        let steps = [(tokens[1], parent), (pair[0], parent), (pair[1], rival + 1)];
        let pass = model.pass(cache, &steps.map(|(token, parent)| Step { token, parent }), 2, &Interrupt::default())?;
        readings.extend([0, 1].map(|row| pass.read(row, &[])));
        parent = rival + 2;
    }
    Ok(readings)
}

impl Trial {
    /// A trial that takes about a second on a processor.
    pub(super) fn short(model: &mut Model) -> Result<Self> {
        Self::run(model, &Adapt { steps: 4, support_tokens: 64, ..Adapt::default() })
    }

    /// A trial that adapts as `settings` say. It needs no fitted weights: its features are a state's first channels.
    pub fn run(model: &mut Model, settings: &Adapt) -> Result<Self> {
        let (head, interrupt, width) = (model.head.clone(), Interrupt::default(), model.head.state_width);
        let text = &TEXT[TEXT.find(FROM).unwrap_or(0)..];
        let all = head.vocabulary.encode(&text[..text.floor_char_boundary(PROMPT_TOKENS * 16)]);
        let (tokens, next) = (&all[..PROMPT_TOKENS], &all[1..=PROMPT_TOKENS]);
        let log_probs = |readings: &[Reading]| -> Vec<f32> {
            let scored = readings.iter().zip(&next[next.len() - readings.len()..]);
            scored.map(|(reading, &token)| head.log_prob(reading, head.vocabulary.canonical(token))).collect()
        };
        let mut cache = model.cache(PROMPT_TOKENS + 2 * REWOUND)?;
        let prefilled = log_probs(&model.read_all(&mut cache, tokens, 0, &interrupt)?);
        // A GPU compiles its shaders on first use, so each thing is timed the second time.
        retrace(model, &mut cache, tokens)?;
        let began = Instant::now();
        let retraced = log_probs(&retrace(model, &mut cache, tokens)?);
        let passes_ms = began.elapsed().as_secs_f64() * 1e3;

        let fitted = Fitted {
            centre: DMatrix::zeros(width, 1),
            projection: DMatrix::identity(width, width.min(256)),
            rarity: DMatrix::from_element(head.vocabulary.len(), 1, 8.0),
            gate: Vec::new(),
        };
        let page = Page::whole(&Arc::new(Document::new(TEXT, Language::detect("rust", "".as_ref()))));
        let windows = adapt::support(&page, None, &Shelf::default(), settings, &head, &fitted);
        let (mut teacher, mut adapted, mut steps_ms) = (Teacher::new(model, &fitted)?, Vec::new(), 0.0);
        for _ in 0..2 {
            let began = Instant::now();
            let mut taught = teacher.teach(model, &windows, settings.steps.max(1))?;
            let adapter = teacher.apply(taught.as_mut(), &mut cache);
            let mut spent = began.elapsed();
            let readings = model.read_all(&mut cache, tokens, PROMPT_TOKENS - REWOUND, &interrupt)?;
            let (began, states) = (Instant::now(), Reading::states(&readings));
            let applied = adapter.map(|(adapter, learner)| adapter.apply(learner, &states)).transpose()?;
            spent += began.elapsed();
            steps_ms = spent.as_secs_f64() * 1e3;
            let score = |(row, (reading, &token)): (usize, (&Reading, &TokenId))| {
                let hints = applied.as_ref().map(|applied| applied.hints(row, reading, &[]));
                let opinion = Opinion { head: &head, reading, hints: hints.as_ref(), prompt_tokens: PROMPT_TOKENS };
                let shifts = hints.iter().flat_map(|hints| &hints.tokens).map(|hint| hint.shift.abs());
                [opinion.log_probs(head.vocabulary.canonical(token))[1], shifts.fold(0.0, f32::max)]
            };
            adapted = readings.iter().zip(&next[PROMPT_TOKENS - REWOUND..]).enumerate().flat_map(score).collect();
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
