//! Trains the weights in `models/`: token rarities, the adapter's feature map, and the gate.

mod episodes;
mod examples;
mod features;
mod gate;
mod readings;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use nalgebra::DMatrix;
use serde::Serialize;

pub use self::gate::Score;
use crate::error::Result;
use crate::model::{Fitted, Transformer, Vocabulary};
use crate::progress::{Progress, Report};
use crate::{Settings, corpus, workspace};

/// What to train on.
#[derive(Debug, Clone)]
pub struct Options {
    /// The projects to learn from.
    pub folder: PathBuf,
    /// Other projects, to report on.
    pub dev: Option<PathBuf>,
    /// Where the weights are written.
    pub out: PathBuf,
    /// How many files to learn from.
    pub files: usize,
    /// How many files to report on.
    pub dev_files: usize,
    /// Seeds every choice.
    pub seed: u64,
}

/// What training came to.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// The positions that the gate learned from.
    pub examples: usize,
    /// The gate on the `dev` projects, with each set of parts.
    pub dev: Vec<Score>,
}

/// Trains and saves the weights. The model's passes are cached, so a second run on the same files is quick.
pub fn train(options: &Options, settings: &Settings, report: Report) -> Result<Summary> {
    let mut random = fastrand::Rng::with_seed(options.seed);
    let samples = corpus::draw(&options.folder, options.files, 30, &mut random.fork())?;
    let mut dev_random = random.fork();
    let dev =
        options.dev.iter().map(|dev| corpus::draw(dev, options.dev_files, 30, &mut dev_random)).next().transpose()?;
    let model = Transformer::load(settings, report)?;
    let rarity = rarity(&options.folder, &model.head.vocabulary)?;
    let mut fitted =
        Fitted { rarity, centre: DMatrix::zeros(0, 0), projection: DMatrix::zeros(0, 0), gate: Vec::new() };

    let read = |samples, varied| episodes::read(samples, varied, settings, &fitted, options.seed, report);
    let (episodes, dev) = (read(samples, true)?, read(dev.unwrap_or_default(), false)?);
    (fitted.centre, fitted.projection) = features::fit(&model, &episodes, &mut random, report)?;
    let gather = |episodes: Vec<_>, every| examples::gather(&model, settings, &fitted, &episodes, every, report);
    let (examples, dev) = (gather(episodes, false)?, gather(dev, true)?);
    fitted.gate = gate::fit(&model.runtime, &examples, &mut random, report)?;
    fitted.save(&options.out)?;
    Ok(Summary { examples: examples.len(), dev: gate::score(&fitted.gate, &dev) })
}

/// Each token's surprisal among the names of the corpus, from an even share of each project.
fn rarity(folder: &std::path::Path, vocabulary: &Vocabulary) -> Result<DMatrix<f32>> {
    const FILES_A_PROJECT: usize = 150;
    let mut counts = DMatrix::from_element(vocabulary.len(), 1, 0.5f32);
    for root in corpus::projects(folder)? {
        let files = corpus::files(&root);
        for (path, _) in files.iter().step_by(files.len().div_ceil(FILES_A_PROJECT).max(1)) {
            let text = workspace::read_text(path).unwrap_or_default();
            crate::text::names(&text)
                .flat_map(|name| vocabulary.encode(name))
                .for_each(|token| counts[token as usize] += 1.0);
        }
    }
    let total = counts.sum();
    Ok(counts.map(|count| (total / count).ln()))
}

/// Maps `items` on `threads` threads, each with a tool of its own. The results keep their order.
fn in_parallel<I: Sync, T, R: Send>(
    task: &str,
    items: &[I],
    threads: usize,
    report: Report,
    tool: impl Fn() -> Result<T> + Sync,
    work: impl Fn(&mut T, &I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(Vec::new()));
    let run = || -> Result<()> {
        let mut tool = tool()?;
        while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len()) {
            report(Progress { task, done: index as u64, total: items.len() as u64 });
            let result = work(&mut tool, &items[index]).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
            results.lock().push((index, result));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads.min(items.len())).map(|_| scope.spawn(run)).collect();
        running.into_iter().try_for_each(|thread| thread.join().expect("a training thread panicked"))
    })?;
    let mut results = results.into_inner();
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}
