//! Hides documented functions from a project, and asks for each from its comment, and for each comment from its function.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::stats::{Estimate, Latency, ratio};
use crate::base::similarity::{chrf, edit_similarity, rouge_l};
use crate::base::{AtPath, Error, Progress, Report, Result, Settings, text};
use crate::compose::Action;
use crate::document::syntax::Kind;
use crate::document::{Document, Tree};
use crate::engine::Engine;
use crate::search::Entry;
use crate::workspace::corpus;

const NAME: &str = "hidden";
/// The lengths, in lines, of the functions that are drawn.
const LINES: Range<usize> = 3..21;
const ROWS: [&str; 3] = ["attune", "no retrieval", "nearest neighbour"];

/// Which functions to hide.
#[derive(Debug, Clone, clap::Args)]
pub struct ComposePlan {
    /// A project, or a folder of projects
    pub dir: PathBuf,
    /// How many functions to hide in each project; each is in a file of its own
    #[arg(long, default_value_t = 8)]
    pub functions: usize,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// One way to write scaffolds and summaries. Figures are from 0 to 100, and what is not written scores 0.
#[derive(Debug, Clone, Serialize)]
pub struct ComposeRow {
    pub name: &'static str,
    /// `parses` and `edit_similarity` of scaffolds, and `rouge_l` and `chrf` of summaries.
    pub figures: BTreeMap<&'static str, Estimate>,
    /// How far attune is ahead of it in each, paired by function.
    pub behind: BTreeMap<&'static str, Estimate>,
    /// The time for a scaffold, and for a summary.
    pub latency: [Latency; 2],
}

/// The results of `eval compose`.
#[derive(Debug, Clone, Serialize)]
pub struct ComposeReport {
    pub functions: usize,
    /// Attune, the same with no examples, and the best example copied as it is.
    pub rows: Vec<ComposeRow>,
    /// Each hidden function and its comment, and then what each row wrote for them.
    pub texts: Vec<[[String; 2]; 4]>,
}

const FIGURES: [&str; 4] = ["parses", "edit_similarity", "rouge_l", "chrf"];

/// One row's figures and times for one function.
type Outcome = ([f64; 4], [f64; 2]);

/// A file with one function cut out.
struct Hidden {
    path: PathBuf,
    entry: Entry,
    /// The text before the function's first line and after its last, and its indent.
    around: [String; 2],
    indent: String,
}

impl Hidden {
    fn draw(path: &Path, random: &mut fastrand::Rng) -> Option<Self> {
        let document = corpus::read(path)?;
        let mut entries = Entry::all(&document);
        entries.retain(|(entry, _)| {
            entry.is_described()
                && entry.whole
                && entry.kind == Kind::Function
                && LINES.contains(&entry.code.lines().count())
        });
        let ((entry, found), source) = (random.choice(entries)?, &*document.text);
        let start = text::line_at(source, found.doc?.start.min(found.range.start)).start;
        let indent = text::indent(&source[text::line_at(source, found.range.start)]).into();
        let around = [source[..start].into(), source[text::line_at(source, found.range.end).end..].into()];
        Some(Self { path: path.into(), entry, around, indent })
    }

    /// The file with `lines` in the function's place.
    fn with(&self, lines: &str) -> String {
        let indented: Vec<String> = lines.lines().map(|line| format!("{}{line}", self.indent)).collect();
        format!("{}{}{}", self.around[0], indented.join("\n"), self.around[1])
    }

    /// What each row writes, and its figures.
    fn put(&self, engine: &Engine, path: &Path) -> Result<([[String; 2]; 4], [Outcome; 3])> {
        let (language, at) =
            (crate::document::syntax::Language::detect("", path), self.around[0].len() + self.indent.len());
        let comment = format!("{} TODO: {}", language.line_comment(), self.entry.summary);
        let (mut texts, mut times) = (<[[String; 2]; 4]>::default(), [[0.0; 2]; 3]);
        texts[0] = [self.entry.code.clone(), self.entry.summary.clone()];
        for (task, (action, lines)) in
            [(Action::Scaffold, &comment), (Action::Summary, &self.entry.code)].into_iter().enumerate()
        {
            for (row, retrieve) in [true, false].into_iter().enumerate() {
                engine.open(NAME, Some(path), "", &self.with(lines))?;
                let began = Instant::now();
                let (written, examples) = match engine.compose_after(NAME, at, action, retrieve) {
                    Err(Error::Input(_)) => Default::default(),
                    composed => composed?,
                };
                times[row][task] = began.elapsed().as_secs_f64() * 1e3;
                let written = written.map(|written| written.text).unwrap_or_default();
                let lines = written.lines().skip(1).map(|line| line.strip_prefix(&self.indent).unwrap_or(line));
                texts[1 + row][task] = match action {
                    Action::Scaffold => lines.collect::<Vec<_>>().join("\n"),
                    Action::Summary => crate::search::first_sentence(&written).0,
                };
                if let Some(nearest) = examples.first() {
                    texts[3][task] = [&nearest.code, &nearest.summary][task].clone();
                }
            }
        }
        engine.close(NAME);
        let errors = |lines: &str| Document::new(&self.with(lines), language).tree(&|| false).map(Tree::errors);
        let outcomes = std::array::from_fn(|row| {
            let ([code, summary], [true_code, true_summary]) = (&texts[1 + row], &texts[0]);
            let parses = f64::from(!code.is_empty() && errors(code) <= errors(true_code));
            (
                [parses, edit_similarity(code, true_code), rouge_l(summary, true_summary), chrf(summary, true_summary)],
                times[row],
            )
        });
        Ok((texts, outcomes))
    }
}

/// Measures scaffolds and summaries. Each project is copied without its hidden functions, so nothing has seen them.
pub fn compose(plan: &ComposePlan, settings: &Settings, report: Report) -> Result<ComposeReport> {
    let (engine, mut random) = (Engine::new(settings.clone())?, fastrand::Rng::with_seed(plan.seed));
    let (projects, mut texts, mut outcomes) = (corpus::projects(&plan.dir)?, Vec::new(), Vec::new());
    for (done, root) in projects.iter().enumerate() {
        let mut files = corpus::files(root);
        random.shuffle(&mut files);
        let hidden: Vec<Hidden> =
            files.iter().filter_map(|file| Hidden::draw(&file.0, &mut random)).take(plan.functions).collect();
        let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
        let copy = scratch.path().canonicalize().at(scratch.path())?;
        let copied = |path: &Path| copy.join(path.strip_prefix(root).unwrap_or(path));
        for (path, _) in files.iter().filter(|_| !hidden.is_empty()) {
            let target = copied(path);
            std::fs::create_dir_all(target.parent().unwrap_or(&copy)).at(&target)?;
            match hidden.iter().find(|hidden| hidden.path == *path) {
                Some(hidden) => std::fs::write(&target, hidden.with("")).at(&target)?,
                None => std::fs::copy(path, &target).map(drop).at(&target)?,
            }
        }
        engine.set_roots([copy.clone()]);
        engine.prepare_search(Duration::MAX, report)?;
        if let Some(first) = hidden.first() {
            // The model is loaded and the memory is whole before anything is timed.
            engine.open(NAME, Some(&copied(&first.path)), "", "")?;
            engine.settle(NAME, 0)?;
        }
        for hidden in &hidden {
            report(Progress { task: "Writing", done: done as u64, total: projects.len() as u64 });
            let (written, outcome) = hidden.put(&engine, &copied(&hidden.path))?;
            texts.push(written);
            outcomes.push(outcome);
        }
        engine.set_roots([]);
        crate::search::forget(&copy);
    }
    if outcomes.is_empty() {
        return Err(Error::Input(format!("{}: no function there has a doc comment", plan.dir.display())));
    }
    let mean = |of: &dyn Fn(&[Outcome; 3], usize) -> f64| {
        let estimate =
            |figure| ratio(outcomes.iter().enumerate().map(|(at, outcome)| (at, 100.0 * of(outcome, figure), 1.0)));
        FIGURES.into_iter().zip((0..).map_while(|figure| (figure < FIGURES.len()).then(|| estimate(figure))?)).collect()
    };
    let row = |(row, name): (usize, &'static str)| ComposeRow {
        name,
        figures: mean(&|outcome, figure| outcome[row].0[figure]),
        behind: mean(&|outcome, figure| outcome[0].0[figure] - outcome[row].0[figure]),
        latency: [0, 1]
            .map(|task| Latency::of(&outcomes.iter().map(|outcome| outcome[row].1[task]).collect::<Vec<_>>())),
    };
    Ok(ComposeReport { functions: outcomes.len(), rows: ROWS.into_iter().enumerate().map(row).collect(), texts })
}

impl std::fmt::Display for ComposeReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cells = |figures: &BTreeMap<&str, Estimate>| {
            FIGURES.map(|name| format!("{:22}", figures[name].to_string())).concat()
        };
        let titles = ["parses", "edit similarity", "ROUGE-L", "chrF"].map(|title| format!("{title:22}")).concat();
        writeln!(f, "{:26}{titles}", format!("{} functions", self.functions))?;
        self.rows.iter().try_for_each(|row| writeln!(f, "{:26}{}", row.name, cells(&row.figures)))?;
        self.rows[1..]
            .iter()
            .try_for_each(|row| writeln!(f, "{:26}{}", format!("ahead of {}", row.name), cells(&row.behind)))?;
        ["scaffold", "summary"].iter().zip(self.rows[0].latency).try_for_each(|(task, latency)| {
            let [median, high] = [latency.p50_ms, latency.p99_ms].map(Option::unwrap_or_default);
            writeln!(f, "A {task} takes {median:.0} ms at the median, and {high:.0} ms at p99.")
        })
    }
}
