//! Meta-learns the weights from which a GRU is adapted. Each file is a task.

use std::path::PathBuf;
use std::sync::Arc;

use nalgebra::DMatrix;

use crate::adapt::meta::{self, Adaptable, Method};
use crate::adapt::{self, Tuner, Window};
use crate::base::progress::tracked;
use crate::base::{Error, Report, Result, Settings};
use crate::completion::evidence::feature_names;
use crate::memory::{FileContext, ProjectView};
use crate::model::gru::{Stored, WEIGHTS};
use crate::model::{FittedWeights, Model, Source, Vocabulary};
use crate::workspace::corpus;

/// One window in this many is held out of a file's support.
const HELD_OUT: usize = 4;

/// What to meta-learn a start on.
#[derive(Debug, Clone, clap::Args)]
pub struct StartOptions {
    /// The projects to learn from
    pub dir: PathBuf,
    /// The folder for the new model
    #[arg(long)]
    pub out: PathBuf,
    /// How to meta-learn
    #[arg(long, default_value = "reptile")]
    pub method: Method,
    /// The outer rate [default: 0.1 for reptile, 0.0003 for maml]
    #[arg(long)]
    pub rate: Option<f32>,
    /// How many files to adapt to
    #[arg(long, default_value_t = 100)]
    pub files: usize,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

struct Task {
    support: Vec<Window>,
    held_out: Vec<Window>,
}

struct Inner<'a> {
    tuner: Tuner,
    vocabulary: &'a Vocabulary,
    steps: usize,
}

impl Adaptable<Task> for Inner<'_> {
    fn adapt(&mut self, start: &[DMatrix<f32>], task: &Task) -> Result<Vec<DMatrix<f32>>> {
        self.tuner.restart(Some(start))?;
        self.tuner.plan(&task.support, self.vocabulary, self.steps);
        self.tuner.finish().and_then(|_| self.tuner.weights())
    }

    fn held_out_gradient(&mut self, task: &Task) -> Result<Vec<DMatrix<f32>>> {
        self.tuner.gradient(&task.held_out, self.vocabulary)
    }
}

/// Writes a copy of the GRU that `settings` name, with weights that are meta-learned for `adapt.steps` steps.
pub fn start(options: &StartOptions, settings: &Settings, report: Report) -> Result<()> {
    let (Source::Gru(folder), steps @ 1..) = (Source::find(&settings.model)?, settings.adapt.steps) else {
        return Err(Error::Setting("a start is learned for a GRU that adapts: set `model` and `adapt.steps`".into()));
    };
    if options.out.join(WEIGHTS).exists() {
        return Err(Error::Input(format!("{} holds a model; name another folder in --out", options.out.display())));
    }
    let mut random = fastrand::Rng::with_seed(options.seed);
    let samples = corpus::draw(&options.dir, options.files, 30, &mut random)?;
    let (model, fitted) = (Model::load(settings, report)?, FittedWeights::load(settings, feature_names())?);
    let task = |sample: corpus::Sample| {
        let context = FileContext::whole(&Arc::new(corpus::without_comments(&sample.public().document)));
        let tree = context.document.tree(&|| false);
        let mut support =
            adapt::support(&context, tree, &ProjectView::default(), &settings.adapt, &model.head, &fitted);
        random.shuffle(&mut support);
        let held_out = support.split_off(support.len() - support.len() / HELD_OUT);
        (!held_out.is_empty()).then_some(Task { support, held_out })
    };
    let mut tasks: Vec<Task> = samples.into_iter().filter_map(task).collect();
    if tasks.is_empty() {
        return Err(Error::Input(format!("{}: no file has enough code to learn from", options.dir.display())));
    }
    random.shuffle(&mut tasks);

    let (mut stored, vocabulary) = Stored::load(folder.as_deref())?;
    let tuner = Tuner::new(&model.runtime, model.weights().expect("it is a GRU").clone())?;
    let rate = options.rate.unwrap_or(if options.method == Method::Reptile { 0.1 } else { 3e-4 });
    let (mut inner, tasks) =
        (Inner { tuner, vocabulary: &vocabulary, steps }, tracked("Meta-learning", tasks.into_iter(), report));
    stored.weights = meta::learn_start(&model.runtime, &mut inner, stored.weights, tasks, options.method, rate)?;
    stored.save(&options.out)
}
