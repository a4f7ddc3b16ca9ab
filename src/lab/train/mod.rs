//! Trains the weights in `models/`: the GRU, token rarities, the adapter's feature map, the gate, the search adapter,
//! and the list of common words.

mod gru;
mod search;
mod start;
mod subwords;
mod words;

use std::path::PathBuf;

use nalgebra::DMatrix;
use serde::Serialize;

pub use self::gru::{GruOptions, Validation, gru};
pub use self::search::{SearchOptions, search};
pub use self::start::{StartOptions, start};
pub use self::words::words;
use crate::base::{Error, Report, Result, Settings};
use crate::completion::calibration::gate::{self, Score};
use crate::completion::calibration::{episodes, examples, feature_map};
use crate::completion::evidence::feature_names;
use crate::model::{FittedWeights, Model, Source, Vocabulary};
use crate::workspace::corpus;

/// What to train the gate on.
#[derive(Debug, Clone, clap::Args)]
pub struct GateOptions {
    /// The projects to learn from
    pub dir: PathBuf,
    /// The folder to write the weights to; name it in the `weights` setting to use them
    #[arg(long, default_value = "weights")]
    pub out: PathBuf,
    /// Other projects, to report on
    #[arg(long)]
    pub dev: Option<PathBuf>,
    /// How many files to learn from
    #[arg(long, default_value_t = 200)]
    pub files: usize,
    /// How many files to report on
    #[arg(long, default_value_t = 26)]
    pub dev_files: usize,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// What training the gate came to.
#[derive(Debug, Clone, Serialize)]
pub struct GateSummary {
    /// The positions that the gate learned from.
    pub examples: usize,
    /// The gate on the `dev` projects, with each set of parts.
    pub dev: Vec<Score>,
}

/// Trains and saves the gate, the feature map and the rarities. The model's passes are cached, so a second run on the same files is quick.
pub fn gate(options: &GateOptions, settings: &Settings, report: Report) -> Result<GateSummary> {
    if let Source::Gru(_) = Source::find(&settings.model)? {
        return Err(Error::Setting(
            "the gate is trained with the transformer, and a GRU shares it; unset `model`".into(),
        ));
    }
    let mut random = fastrand::Rng::with_seed(options.seed);
    let samples = corpus::draw(&options.dir, options.files, 30, &mut random.fork())?;
    let mut dev_random = random.fork();
    let dev =
        options.dev.iter().map(|dev| corpus::draw(dev, options.dev_files, 30, &mut dev_random)).next().transpose()?;
    let model = Model::load(settings, report)?;
    let rarity = rarity(&options.dir, &model.head.vocabulary)?;
    let mut fitted = FittedWeights {
        rarity,
        centre: DMatrix::zeros(0, 0),
        projection: DMatrix::zeros(0, 0),
        gate: Vec::new(),
        features: feature_names().into(),
    };

    let read = |samples, varied| {
        episodes::read(
            samples,
            episodes::EpisodeOptions { varied, cached: true, seed: options.seed },
            settings,
            &fitted,
            report,
        )
    };
    let (episodes, dev) = (read(samples, true)?, read(dev.unwrap_or_default(), false)?);
    (fitted.centre, fitted.projection) = feature_map::fit(&model, &episodes, &mut random, report)?;
    let gather = |episodes: Vec<_>, every| examples::gather(&model, settings, &fitted, &episodes, every, report);
    let (examples, dev) = (gather(episodes, false)?, gather(dev, true)?);
    let (start, schedule) = (crate::completion::gate::untrained(&mut random), gate::Schedule { epochs: 4, rate: 3e-3 });
    fitted.gate = gate::fit(&model.runtime, &start, schedule, &examples, &mut random, report)?;
    fitted.save(&options.out)?;
    Ok(GateSummary { examples: examples.len(), dev: gate::score(&fitted.gate, &dev) })
}

/// Each token's surprisal among the names of the corpus, from an even share of each project.
fn rarity(folder: &std::path::Path, vocabulary: &Vocabulary) -> Result<DMatrix<f32>> {
    const FILES_A_PROJECT: usize = 150;
    let mut counts = DMatrix::from_element(vocabulary.len(), 1, 0.5f32);
    for root in corpus::projects(folder)? {
        let files = corpus::files(&root);
        for (path, _) in files.iter().step_by(files.len().div_ceil(FILES_A_PROJECT).max(1)) {
            let Some(document) = corpus::read(path) else { continue };
            crate::base::text::names(&corpus::public(&document).text)
                .flat_map(|name| vocabulary.encode(name))
                .for_each(|token| counts[token as usize] += 1.0);
        }
    }
    let total = counts.sum();
    Ok(counts.map(|count| (total / count).ln()))
}
