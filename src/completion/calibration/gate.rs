//! Trains the gate by its log loss, which also calibrates its probabilities, and scores it.

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use serde::Serialize;

use super::examples::{Example, Parts};
use crate::base::progress::tracked;
use crate::base::{Report, Result};
use crate::completion::evidence::feature_names;
use crate::completion::gate;
use crate::runtime::optimiser::{Adam, Recipe};
use crate::runtime::{Interrupt, Runtime};

const BATCH: usize = 128;

const DECAY: f32 = 0.2;
/// The logit of a row that only pads a table to the size of its batch.
const PADDING: f32 = -1e4;

/// How long and how fast the gate learns. The rate falls to zero on the way.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub epochs: usize,
    pub rate: f32,
}

pub(crate) fn fit(
    runtime: &Runtime,
    start: &[DMatrix<f32>],
    Schedule { epochs, rate }: Schedule,
    examples: &[Example],
    random: &mut fastrand::Rng,
    report: Report,
) -> Result<Vec<DMatrix<f32>>> {
    let mut adam = Adam::new(runtime, start, Recipe { decay: DECAY, ..Recipe::default() }, |g, weights| {
        let priors = g.input::<f32>("priors");
        let corrections = g.reshape(gate::graph(g, weights, g.input::<f32>("features")), priors);
        g.scale(g.cross_entropy(g.add(priors, corrections), g.input::<f32>("targets")), 1.0 / BATCH as f32)
    })?;
    let mut examples: Vec<&Example> = examples.iter().filter(|example| !example.table.features.is_empty()).collect();
    for epoch in tracked("Training the gate", 0..epochs, report) {
        random.shuffle(&mut examples);
        // Tables of about the same size share a batch, so that little is padding.
        examples.chunks_mut(BATCH * 4).for_each(|pool| pool.sort_by_key(|example| example.table.priors.len()));
        let mut batches: Vec<&[&Example]> = examples.chunks(BATCH).collect();
        random.shuffle(&mut batches);
        for (index, batch) in batches.iter().enumerate() {
            let rows = batch.iter().map(|example| example.table.priors.len()).max().unwrap_or(1);
            let (mut features, mut priors, mut targets) = (Vec::new(), Vec::new(), vec![0.0f32; batch.len() * rows]);
            for (place, example) in batch.iter().enumerate() {
                features.extend(&example.table.features);
                features.resize((place + 1) * rows * feature_names().len(), 0.0f32);
                priors.extend(&example.table.priors);
                priors.resize((place + 1) * rows, PADDING);
                targets[place * rows + example.answer] = 1.0;
            }
            adam.batch.set("features", &[batch.len() * rows, feature_names().len()], features)?;
            adam.batch.set("priors", &[batch.len(), rows], priors)?;
            adam.batch.set("targets", &[batch.len(), rows], targets)?;
            adam.step(
                rate * (1.0 - (epoch as f32 + index as f32 / batches.len() as f32) / epochs as f32),
                &Interrupt::default(),
            )?;
        }
    }
    adam.weights()
}

/// How one set of parts does on true tokens.
#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub parts: Parts,
    /// Nats for each token with a letter in it. With no model, a token that is not a candidate costs only its row.
    pub word_cross_entropy: f32,
    /// The share of cursors inside lines from which the likeliest token is right every time up to the line's end.
    pub exact_percent: f32,
}

pub(crate) fn score(weights: &[DMatrix<f32>], examples: &[Example]) -> Vec<Score> {
    let mut by_parts: BTreeMap<Parts, Vec<&Example>> = BTreeMap::new();
    examples
        .iter()
        .filter(|example| example.step.is_some())
        .for_each(|example| by_parts.entry(example.parts).or_default().push(example));
    let score = |(parts, examples): (Parts, Vec<&Example>)| {
        let (mut losses, mut shares) = (Vec::new(), Vec::new());
        for line in examples.chunk_by(|_, next| next.step != Some(0)) {
            let judge = |example: &&Example| {
                let forecast = gate::forecast(weights, &example.table);
                losses.extend(example.word.then(|| -forecast[example.answer].ln() - example.within_rest));
                let candidates = &forecast[..example.table.units.len()];
                candidates
                    .get(example.answer)
                    .is_some_and(|probability| candidates.iter().all(|other| other <= probability))
            };
            let right: Vec<bool> = line.iter().map(judge).collect();
            if line.len() > 3 {
                let run = right[1..].iter().rev().take_while(|&&right| right).count();
                shares.push(run.saturating_sub(1) as f32 / (line.len() - 2) as f32);
            }
        }
        let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len().max(1) as f32;
        Score { parts, word_cross_entropy: mean(&losses), exact_percent: 100.0 * mean(&shares) }
    };
    by_parts.into_iter().map(score).collect()
}
