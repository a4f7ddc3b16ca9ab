//! The protocol under which TSSA was published: hide one whole token and the rest of its line, and predict the token.

mod beam;
mod lexer;
mod oracle;
mod run;
mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use self::run::{Bench, Hole};
pub use self::summary::TokensReport;
use crate::base::settings::Selection;
use crate::base::{Error, Report, Result, Settings, threads};
use crate::completion::{DocumentHandle, LoadedModel};
use crate::memory::index_projects;
use crate::workspace::corpus::{self, Sample};

/// A file has at least this many lines of code for each of its holes, so that blanking them leaves most of it.
const LINES_A_HOLE: usize = 4;

/// Which holes to put, and to which rows.
#[derive(Debug, Clone, clap::Args)]
pub struct TokensPlan {
    /// A project, or a folder of projects
    pub dir: PathBuf,
    /// How many holes to put
    #[arg(long, default_value = "100")]
    pub holes: NonZeroUsize,
    /// How many of them are in each file, where they share one adaptation
    #[arg(long, default_value = "10")]
    pub holes_a_file: NonZeroUsize,
    /// Any of base, dynamic, full, tssa-K and tssa-K-SELECTION
    #[arg(long, value_delimiter = ',', default_value = "base,dynamic,tssa-1,tssa-8,tssa-16,full")]
    pub rows: Vec<TokenRow>,
    /// Hide only tokens of this class. Files that have too few of them give fewer holes
    #[arg(long, value_name = "CLASS")]
    pub only: Option<Class>,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// What a model is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenRow {
    Base,
    /// That, after one pass of learning through the text above.
    Dynamic,
    /// That, after some steps on support windows of the file, chosen as the settings say unless a way is given.
    Tssa(usize, Option<Selection>),
    /// Everything that the settings turn on: the project's memory, snippets and windows too.
    Full,
}

impl std::str::FromStr for TokenRow {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let tssa = |steps: &str, selection: Option<&str>| {
            let selection = selection.map(|name| serde_json::from_value(name.into())).transpose().ok()?;
            Some(Self::Tssa(steps.parse().ok().filter(|steps| (1..=256).contains(steps))?, selection))
        };
        let row = match name.split('-').collect::<Vec<_>>()[..] {
            ["base"] => Some(Self::Base),
            ["dynamic"] => Some(Self::Dynamic),
            ["full"] => Some(Self::Full),
            ["tssa", steps] => tssa(steps, None),
            ["tssa", steps, selection] => tssa(steps, Some(selection)),
            _ => None,
        };
        row.ok_or(
            "expected base, dynamic, full, or tssa-K with K up to 256 and then -vocab, -proj, -unique or -random"
                .into(),
        )
    }
}

impl std::fmt::Display for TokenRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self {
            Self::Tssa(steps, Some(selection)) => format!("tssa-{steps}-{selection:?}"),
            Self::Tssa(steps, None) => format!("tssa-{steps}"),
            other => format!("{other:?}"),
        };
        f.write_str(&name.to_lowercase())
    }
}

/// What kind of token a hole hides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Class {
    /// A name.
    Identifier,
    /// A number, a string, a truth value or a null.
    Literal,
    /// A keyword or a sign.
    Other,
}

/// Puts the plan's holes to the model that `settings` name. Each thread takes whole files.
pub fn tokens(plan: &TokensPlan, settings: &Settings, report: Report) -> Result<TokensReport> {
    let (mut random, mut left) = (fastrand::Rng::with_seed(plan.seed), plan.holes.get());
    let least = plan.holes_a_file.get().min(left);
    let samples = corpus::draw(&plan.dir, left.div_ceil(least), least.saturating_mul(LINES_A_HOLE), &mut random)?;
    let mut rows = Vec::new();
    for row in plan.rows.iter() {
        rows.extend((!rows.contains(row)).then_some(*row));
    }
    let remembers = rows.contains(&TokenRow::Full) && settings.memory.enabled;
    let indexers = index_projects(if remembers { &samples } else { &[] });
    let blank = |sample: Sample| {
        let document = corpus::without_comments(&sample.document);
        let holes = run::choose(&document, least.min(left), plan.only, &mut random);
        left -= holes.len();
        (Sample { document, ..sample }, holes)
    };
    let files: Vec<(Sample, Vec<Hole>)> = samples.into_iter().map(blank).filter(|file| !file.1.is_empty()).collect();
    if files.is_empty() {
        return Err(Error::Input(format!("{}: the files that were drawn have no such tokens", plan.dir.display())));
    }

    let LoadedModel { fitted, model, .. } = LoadedModel::load(settings, report)?;
    let settings = &Settings { device: model.device(), ..settings.clone() };
    drop(model);
    let bench = || Bench::new(settings, &fitted, report);
    let outcomes =
        threads::map("Filling holes", &files, settings.copies(), report, bench, |bench, (sample, holes)| {
            let handle = DocumentHandle::new(0, Some(sample.path.clone()), indexers.get(&sample.root).cloned());
            bench.run(&sample.document, holes, &handle, &rows)
        })?;
    let holes: Vec<&[Hole]> = files.iter().map(|file| &file.1[..]).collect();
    Ok(TokensReport::new(&settings.model, &rows, &holes, &outcomes))
}
