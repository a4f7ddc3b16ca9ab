//! Trains the search adapter: a start that is meta-learned on Java and Python, and from it an adapter for each language.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::adapt::meta::{self, Method};
use crate::base::progress::tracked;
use crate::base::{Error, Report, Result, Settings};
use crate::model::Matrices;
use crate::search::adapter::{Adapter, Contest, Example, RIVALS, Task, Tuner};
use crate::search::{Encoder, Pair, transfer};

const META_LANGUAGES: [&str; 2] = ["java", "python"];
const PAIRS_A_PROJECT: usize = 3 * RIVALS;
/// A language with fewer pairs is not made a domain.
const DOMAIN_PAIRS: usize = 300;
const OUTER_RATE: f32 = 2e-3;

/// What to train the search adapter on.
#[derive(Debug, Clone, clap::Args)]
pub struct SearchOptions {
    /// The projects to learn from, with some in Java or Python
    pub dir: PathBuf,
    /// The folder to write adapter.safetensors to
    #[arg(long)]
    pub out: PathBuf,
    /// How many tasks to meta-learn on
    #[arg(long, default_value_t = 600)]
    pub tasks: usize,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// Writes the file that is shipped in `models/minilm`, and gives the number of pairs that each language had.
pub fn search(options: &SearchOptions, settings: &Settings, report: Report) -> Result<BTreeMap<String, usize>> {
    let (threads, mut random) = (settings.thread_count(), fastrand::Rng::with_seed(options.seed));
    let mut projects: BTreeMap<(String, String), Vec<Pair>> = BTreeMap::new();
    for pair in Pair::mine(&options.dir, options.seed, threads, report)? {
        projects.entry((pair.language.clone(), pair.group.to_string())).or_default().push(pair);
    }
    let (encoder, mut languages) = (Encoder::load(settings, report)?, BTreeMap::<String, Vec<Vec<Example>>>::new());
    for ((language, _), pairs) in projects {
        let examples = Example::all(&pairs[..pairs.len().min(PAIRS_A_PROJECT)], &encoder, threads, report)?;
        languages.entry(language).or_default().push(examples);
    }

    let sources = META_LANGUAGES.iter().filter_map(|&language| languages.get(language)).flatten();
    let parts = sources.flat_map(|project| project.chunks(RIVALS)).filter(|part| part.len() >= RIVALS / 10);
    let contests: Vec<Contest> = parts.map(Contest::new).collect();
    if contests.is_empty() {
        return Err(Error::Input(format!("{}: too few documented functions in Java or Python", options.dir.display())));
    }
    let (runtime, draw) =
        (encoder.runtime.with_threads(threads), |_| Task::draw(&contests[random.usize(..contests.len())], &mut random));
    let (mut tuner, tasks) = (Tuner::new(&runtime)?, tracked("Meta-learning", (0..options.tasks).map(draw), report));
    let start =
        Adapter(meta::learn_start(&runtime, &mut tuner, Adapter::untrained().0, tasks, Method::Maml, OUTER_RATE)?);

    let mut matrices: Vec<_> =
        Matrices::numbered("start", &start.0).map(|(name, matrix)| (name, matrix.clone())).collect();
    let mut counts = BTreeMap::new();
    for (language, projects) in tracked("Tuning for each language", languages.iter(), report) {
        let examples = projects.concat();
        if examples.len() >= DOMAIN_PAIRS {
            let tuned = tuner.tune(&start, &examples, &|| Ok(()))?;
            matrices.extend(Matrices::numbered(language, &tuned.0).map(|(name, matrix)| (name, matrix.clone())));
            let vectors: Vec<_> = examples.iter().map(|example| &example.vector).collect();
            matrices.push((format!("sample-{language}"), transfer::sample(&vectors)));
            counts.insert(language.clone(), examples.len());
        }
    }
    let domains = [("domains", counts.keys().cloned().collect::<Vec<_>>().join(" "))];
    let named = matrices.iter().map(|(name, matrix)| (name.clone(), matrix));
    Matrices::save(&options.out.join("adapter.safetensors"), named, false, &domains).map(|()| counts)
}
