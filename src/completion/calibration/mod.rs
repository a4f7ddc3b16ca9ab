//! Fits weights to a model that we ship none for, on the user's machine and with no corpus of theirs.

pub mod episodes;
pub mod examples;
pub mod feature_map;
pub mod gate;
mod output_cache;

use std::sync::Arc;

use nalgebra::DMatrix;

use self::episodes::EpisodeOptions;
use crate::base::{AtPath, Report, Result, Settings};
use crate::completion::evidence::feature_names;
use crate::document::{Document, Language};
use crate::model::{FittedWeights, Model};
use crate::workspace::corpus::Sample;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../models/calibration/", $name, ".txt")))),*] };
}

/// The code to fit on. It never changes, so that a model gets the same weights in every release.
const SOURCES: [(&str, &str); 12] = sources![
    "engine-mod.rs",
    "engine-worker.rs",
    "engine-tuition.rs",
    "eval-run.rs",
    "eval-report.rs",
    "eval-summary.rs",
    "lsp-server-mod.rs",
    "memory-recall.rs",
    "memory-indexer.rs",
    "runtime-graph.rs",
    "cli-measure.rs",
    "settings.rs"
];

/// So little code can move the shipped gate towards a new model, but could not train one.
const GATE: gate::Schedule = gate::Schedule { epochs: 1, rate: 2e-4 };

/// The feature map for `model`, and the shipped gate tuned to it.
pub(crate) fn fit_new_model(model: &Model, settings: &Settings, report: Report) -> Result<FittedWeights> {
    // Only what is loaded may bear on the weights, since they are kept under the model's name.
    let Settings { model: name, precision, device, threads, offline, .. } = settings.clone();
    let settings = &Settings { model: name, precision, device, threads, offline, ..Settings::default() };
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    let root = scratch.path().canonicalize().at(scratch.path())?;
    let sample = |(name, text): (&str, &str)| {
        let (path, text) = (root.join(name), Arc::<str>::from(text.replace('\r', "")));
        std::fs::write(&path, &*text).at(&path)?;
        Ok(Sample { root: root.clone(), document: Document::new(&text, Language::detect("", &path)), path })
    };
    let samples = SOURCES.into_iter().map(sample).collect::<Result<_>>()?;

    // A tokenizer numbers its tokens as it learns them, the commonest first, so by Zipf's law the number gives the rarity.
    let rarity = DMatrix::from_fn(model.head.vocabulary.len(), 1, |token, _| (10.0 * (token + 1) as f32).ln());
    let (mut fitted, mut random) =
        (FittedWeights { rarity, ..FittedWeights::load(settings, feature_names())? }, fastrand::Rng::with_seed(1));
    let episodes =
        episodes::read(samples, EpisodeOptions { varied: true, cached: false, seed: 1 }, settings, &fitted, report)?;
    (fitted.centre, fitted.projection) = feature_map::fit(model, &episodes, &mut random, report)?;
    let examples = examples::gather(model, settings, &fitted, &episodes, false, report)?;
    fitted.gate = gate::fit(&model.runtime, &fitted.gate, GATE, &examples, &mut random, report)?;
    Ok(fitted)
}
