//! Trains the GRU from scratch, in a way that can be stopped and resumed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::subwords;
use crate::base::{AtPath, Error, Progress, Report, Result, Settings, threads};
use crate::memory;
use crate::model::gru::network::{self, Piece, SPAN};
use crate::model::gru::{Stored, WEIGHTS};
use crate::model::{Matrices, TokenId, Vocabulary};
use crate::runtime::optimiser::{Adam, Recipe};
use crate::runtime::{Interrupt, Runtime};
use crate::workspace::corpus;

const TOKENS: usize = 5700;
const CHECKPOINT: &str = "checkpoint.safetensors";
/// How many places in the corpus are read side by side.
const STREAMS: usize = 64;
/// The state is carried through this many steps, and then starts afresh as it does in a prompt. A run stops only there.
const ROUND: usize = 10;
const CHECKPOINT_STEPS: usize = 500;
const VALIDATION_STEPS: usize = 6;
const RATE: f32 = 3e-3;
const WARM_UP_STEPS: usize = 50;
const FEWEST_TOKENS: usize = 1000;

/// What to train the GRU on.
#[derive(Debug, Clone, clap::Args)]
pub struct GruOptions {
    /// The code to learn from
    pub dir: PathBuf,
    /// The folder for the model and its checkpoint. A run that was stopped goes on from there
    #[arg(long)]
    pub out: PathBuf,
    /// Other code, for the validation curve [default: a fiftieth of DIR, held out]
    #[arg(long)]
    pub dev: Option<PathBuf>,
    /// How many steps to take in all, each on 2,048 tokens
    #[arg(long, default_value_t = 8000, value_parser = clap::value_parser!(u32).range(1..))]
    pub steps: u32,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// A point of the validation curve. Losses are in nats a subword.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Validation {
    pub step: usize,
    /// The mean loss of the steps since the last point.
    pub training: f32,
    pub validation: f32,
}

/// What training the GRU came to.
#[derive(Debug, Clone, Serialize)]
pub struct GruSummary {
    pub vocabulary: usize,
    /// The subwords in the training text.
    pub tokens: usize,
    pub curve: Vec<Validation>,
}

/// The source files under `folder` in a seeded order, without comments or private values.
fn read(folder: &Path, seed: u64, threads: usize, report: Report) -> Result<Vec<String>> {
    let mut files: Vec<_> = corpus::projects(folder)?.iter().flat_map(|root| corpus::files(root)).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut files);
    let bare = |path: &Path| {
        let bare = corpus::without_comments(&corpus::public(&corpus::read(path)?));
        Some(memory::learnable(bare.text.trim()).flatten().flat_map(|line| [line, "\n"]).collect())
    };
    let texts = threads::map("Reading the code", &files, threads, report, || Ok(()), |(), file| Ok(bare(&file.0)))?;
    let texts: Vec<String> = texts.into_iter().flatten().collect();
    if texts.is_empty() { Err(corpus::no_sources(folder)) } else { Ok(texts) }
}

/// Feeds the batch for `step`. Each stream starts at its own place on the tape, and goes round it. There is no state to
/// carry into the `first` step of a run.
fn feed(adam: &mut Adam, tape: &[TokenId], step: usize, first: usize) -> Result<()> {
    let piece = |stream: usize| -> Piece {
        std::array::from_fn(|at| (tape[(stream * tape.len() / STREAMS + step * SPAN + at) % tape.len()], true))
    };
    network::feed(
        &mut adam.batch,
        &(0..STREAMS).map(piece).collect::<Vec<_>>(),
        step == first || step.is_multiple_of(ROUND),
    )
}

/// Goes on from the checkpoint in `out`, if there is one, and gives the curve so far.
fn resume(adam: &mut Adam, out: &Path, run: &str) -> Result<Vec<Validation>> {
    let refuse =
        |what: &str| Err(Error::Input(format!("{} holds {what}; name another folder in --out", out.display())));
    if !out.join(CHECKPOINT).exists() {
        return if out.join(WEIGHTS).exists() { refuse("a model with no checkpoint") } else { Ok(Vec::new()) };
    }
    let file = Matrices::read(&out.join(CHECKPOINT))?;
    if file.note("run")? != run {
        return refuse("the checkpoint of a run on other code or with another seed");
    }
    let curve: Vec<Validation> = serde_json::from_str(&file.note("curve")?).map_err(|why| file.fault(why))?;
    adam.resume(&file.list("adam")?, curve.last().map_or(0, |prefix| prefix.step)).map(|()| curve)
}

/// Trains a GRU and writes it to `options.out` at each checkpoint, whose point of the curve goes to `validated`. Once
/// `stop` is raised, it writes a checkpoint within a few steps, and fails with a message that says how to go on.
pub fn gru(
    options: &GruOptions,
    settings: &Settings,
    stop: &Interrupt,
    report: Report,
    validated: &dyn Fn(&Validation),
) -> Result<GruSummary> {
    let GruOptions { dir, out, dev, steps, seed } = options;
    let read = |folder: &PathBuf| read(folder, *seed, settings.thread_count(), report);
    let (texts, dev) = (read(dir)?, dev.as_ref().map(read).transpose()?);
    let tokenizer = subwords::learn(&texts, TOKENS);
    let vocabulary = Vocabulary::parse(&tokenizer)?;
    let encode = |texts: Vec<String>| texts.iter().flat_map(|text| vocabulary.encode(text)).collect::<Vec<_>>();
    let mut tape = encode(texts);
    if tape.len() < FEWEST_TOKENS {
        return Err(Error::Input(format!("{}: {} tokens of code are too few to train on", dir.display(), tape.len())));
    }
    let held_out = dev.map_or_else(|| tape.split_off(tape.len() - tape.len() / 50), encode);

    let mut counts = vec![0.0; vocabulary.len()];
    for &token in tape.iter() {
        counts[token as usize] += 1.0;
    }
    let weights = network::untrained(&counts, &mut fastrand::Rng::with_seed(*seed));
    let recipe = Recipe { decay: 0.1, clip: 1.0, carried: Some(network::STATE), ..Recipe::default() };
    let mut adam = Adam::new(&Runtime::ensure(settings, report)?, &weights, recipe, network::loss)?;
    let run = format!("{:016x}", xxh3_64_with_seed(bytemuck::cast_slice(&tape), *seed));
    let mut curve = resume(&mut adam, out, &run)?;
    let mut stored = Stored { tokenizer, weights, rarity: super::rarity(dir, &vocabulary)? };
    std::fs::create_dir_all(out).at(out)?;

    let (first, steps, mut losses) = (curve.last().map_or(0, |prefix| prefix.step), *steps as usize, Vec::new());
    let task = if first == 0 { "Training".into() } else { format!("Training, from the checkpoint at step {first}") };
    for step in first..steps {
        report(Progress { task: &task, done: (step - first) as u64, total: (steps - first) as u64 });
        feed(&mut adam, &tape, step, first)?;
        let rate = RATE * ((step + 1) as f32 / WARM_UP_STEPS as f32).min(1.0) * (1.0 - step as f32 / steps as f32);
        losses.push(adam.step(rate, &Interrupt::default())?);

        let step = step + 1;
        let stopped = step < steps && step.is_multiple_of(ROUND) && stop.check().is_err();
        if stopped || step == steps || step.is_multiple_of(CHECKPOINT_STEPS) {
            let validation =
                (0..VALIDATION_STEPS).map(|step| feed(&mut adam, &held_out, step, 0).and_then(|()| adam.loss()));
            let validation = validation.sum::<Result<f32>>()? / VALIDATION_STEPS as f32;
            let training = losses.iter().sum::<f32>() / std::mem::take(&mut losses).len() as f32;
            curve.push(Validation { step, training, validation });
            let notes = [("run", run.clone()), ("curve", serde_json::json!(curve).to_string())];
            Matrices::save(&out.join(CHECKPOINT), Matrices::numbered("adam", &adam.state()?), true, &notes)?;
            stored.weights = adam.weights()?;
            stored.save(out)?;
            validated(&curve[curve.len() - 1]);
        }
        if stopped {
            let how = format!("run the same command again to go on from the checkpoint in {}", out.display());
            return Err(Error::Input(format!("stopped at step {step} of {steps}; {how}")));
        }
    }
    if first >= steps {
        // A run that was killed just after its last checkpoint has yet to write the model.
        stored.weights = adam.weights()?;
        stored.save(out)?;
    }
    Ok(GruSummary { vocabulary: vocabulary.len(), tokens: tape.len(), curve })
}
