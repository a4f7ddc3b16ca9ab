//! `attune eval`, `attune replay` and `attune trace`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::Settings;
use crate::completion::LoadedModel;
use crate::document::trace::Trace;
use crate::lab::eval::{self, Contender, Kind, Load, Plan, Playback, Row, Sheet};
use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::bars::Bars;

/// Settings under which no line is cut short.
const WHOLE_LINES: [&str; 2] = ["min_confidence=0", "budget_ms=1000"];
const ABLATION: [&str; 5] = [
    "f32, whole file:precision=f32,prompt_tokens=7680,budget_ms=10000,adapt.steps=0,memory.enabled=false,decode.beam=1",
    "model:adapt.steps=0,memory.enabled=false",
    "model + TSSA:memory.enabled=false",
    "model + memory:adapt.steps=0",
    "everything:",
];

/// A name and a value at the head of the HTML report.
type Fact = (String, String);

/// A report is made to be passed on, so it has the last part of a path alone.
fn named(what: &str, path: &Path) -> Result<Fact> {
    let path = path.canonicalize().with_context(|| path.display().to_string())?;
    Ok((what.into(), path.file_name().unwrap_or(path.as_os_str()).display().to_string()))
}

/// Who is measured, and where the results go.
#[derive(Args)]
pub struct Field {
    /// A row of attune with its own settings; repeat it to compare
    #[arg(long = "row", value_name = "NAME:KEY=VALUE,...")]
    rows: Vec<String>,
    /// Also measure the language server that this command starts
    #[arg(long = "server", value_name = "COMMAND")]
    servers: Vec<String>,
    /// Also measure llama-server: a command such as "llama-server -m model.gguf", or the loopback URL of a running one
    #[arg(long, value_name = "COMMAND|URL")]
    llama: Option<String>,
    /// Add a second llama-server row, with chunks of neighbouring files in its prompt
    #[arg(long, requires = "llama")]
    llama_chunks: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a report with charts to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Field {
    /// Attune's rows, each with `assignments` and then its own, and after them the peers'. Also the model of each.
    fn rows(&self, base: &Settings, assignments: &[String], in_process: bool) -> Result<(Vec<Row>, Vec<Fact>)> {
        let (mut rows, mut models) = (Vec::new(), Vec::new());
        for row in self.rows.iter().map(String::as_str).chain(self.rows.is_empty().then_some("attune:")) {
            let (name, own) =
                row.split_once(':').with_context(|| format!("`{row}` is not of the form NAME:KEY=VALUE,..."))?;
            let assignments: Vec<String> =
                assignments.iter().cloned().chain(own.split_terminator(',').map(Into::into)).collect();
            let settings = base.assigned(&assignments)?;
            let device = Bars::default().during(|report| LoadedModel::load(&settings, report))?.device();
            models.push((format!("Model of {name}"), format!("{}, on {device}", settings.model)));
            let serve = [std::env::current_exe()?.display().to_string(), "serve".into()];
            let command =
                serve.into_iter().chain(assignments.iter().map(|assignment| format!("--set={assignment}"))).collect();
            rows.push(Row {
                name: name.into(),
                contender: if in_process { Contender::Engine(settings.into()) } else { Contender::Server(command) },
            });
        }
        let words = |command: &str| {
            shlex::split(command).with_context(|| format!("`{command}` has a quote that is not closed"))
        };
        for command in &self.servers {
            rows.push(Row { name: command.clone(), contender: Contender::Server(words(command)?) });
        }
        for (command, (name, chunks)) in self
            .llama
            .iter()
            .cycle()
            .zip([("llama.cpp", false), ("llama.cpp + chunks", true)])
            .take(1 + usize::from(self.llama_chunks))
        {
            models.push((format!("Model of {name}"), format!("what `{command}` serves")));
            rows.push(Row { name: name.into(), contender: Contender::Llama { command: words(command)?, chunks } });
        }
        let folder = self.html.as_ref().and_then(|html| html.parent()).filter(|folder| !folder.as_os_str().is_empty());
        ensure!(
            folder.is_none_or(|folder| folder.is_dir()),
            "--html: there is no folder {}",
            folder.unwrap_or("".as_ref()).display()
        );
        Ok((rows, models))
    }

    fn show(&self, report: &impl serde::Serialize, sheet: &Sheet, facts: &[Fact]) -> Result<()> {
        if self.json {
            super::print_json(report)?
        } else {
            super::print(sheet.to_string().trim_end())?
        }
        self.html
            .as_ref()
            .map_or(Ok(()), |path| std::fs::write(path, sheet.html(facts)).with_context(|| path.display().to_string()))
    }
}

#[derive(Args)]
pub struct Holes {
    /// A project, or a folder of projects
    dir: PathBuf,
    /// How many lines get holes
    #[arg(long, visible_alias = "holes", default_value = "100")]
    lines: NonZeroUsize,
    /// How many of them are in each file
    #[arg(long, default_value = "8")]
    lines_a_file: NonZeroUsize,
    /// How many holes each line gets
    #[arg(long, default_value = "1")]
    holes_a_line: NonZeroUsize,
    /// The kinds of hole, which take turns
    #[arg(long, value_delimiter = ',', default_value = "token,mid-word,brackets,half-written")]
    kinds: Vec<Kind>,
    /// Seeds every choice
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Measure the engine with each part off and on
    #[arg(long, conflicts_with = "rows")]
    ablation: bool,
    /// Drive attune as a server, with an editor's timing; a peer implies this
    #[arg(long)]
    lsp: bool,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    field: Field,
}

#[derive(Subcommand)]
pub enum Eval {
    /// Hide the ends of seeded lines, and ask for them. Lines are never cut short unless --set says so
    Holes(Box<Holes>),
    /// Hide single tokens, as the published TSSA results do, and give cross entropy, MRR@10 and Recall@10
    Tokens {
        #[command(flatten)]
        plan: eval::TokensPlan,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Rank each query of some pairs against all their snippets, and give MRR and Acc@1, 5 and 10
    Search {
        #[command(flatten)]
        plan: eval::SearchPlan,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Hide documented functions, and measure the scaffolds and summaries that are written for them
    Compose {
        #[command(flatten)]
        plan: eval::ComposePlan,
        /// Print JSON, with all that was written
        #[arg(long)]
        json: bool,
    },
    /// Compare the GPU that `--set device=` names with the CPU: their agreement, and their time for a line and for the steps
    Devices {
        /// A project, or a folder of projects, in which to time lines
        dir: Option<PathBuf>,
        /// How many lines to time
        #[arg(long, default_value = "80")]
        lines: NonZeroUsize,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Eval {
    pub fn run(self, base: &Settings, overrides: &[String]) -> Result<()> {
        match self {
            Self::Holes(holes) => holes.run(base, overrides),
            Self::Search { plan, json } => {
                let settings = base.assigned(overrides)?;
                super::print_report(&Bars::default().during(|report| eval::search(&plan, &settings, report))?, json)
            }
            Self::Compose { plan, json } => {
                let settings = base.assigned(overrides)?;
                super::print_report(&Bars::default().during(|report| eval::compose(&plan, &settings, report))?, json)
            }
            Self::Devices { dir, lines, json } => {
                let settings = base.assigned(&WHOLE_LINES.map(String::from))?.assigned(overrides)?;
                let (kinds, load) = (vec![Kind::Token], Load::default());
                let plan = dir.map(|folder| Plan {
                    folder,
                    lines: lines.get(),
                    lines_a_file: 8,
                    holes_a_line: 1,
                    kinds,
                    seed: 1,
                    load,
                });
                let report = Bars::default().during(|report| eval::devices(plan.as_ref(), &settings, report))?;
                super::print_report(&report, json)
            }
            Self::Tokens { plan, json } => {
                let settings = base.assigned(overrides)?;
                let report = Bars::default().during(|report| eval::tokens(&plan, &settings, report))?;
                super::print_report(&report, json)
            }
        }
    }
}

impl Holes {
    fn run(self, base: &Settings, overrides: &[String]) -> Result<()> {
        let Self { dir, lines, lines_a_file, holes_a_line, kinds, seed, ablation, lsp, load, mut field } = self;
        dir.read_dir().with_context(|| dir.display().to_string())?;
        if ablation {
            field.rows = ABLATION.map(Into::into).into();
        }
        let assignments: Vec<String> =
            WHOLE_LINES.map(String::from).into_iter().chain(overrides.iter().cloned()).collect();
        let project = named("Project", &dir)?;
        let (rows, models) =
            field.rows(base, &assignments, !lsp && field.servers.is_empty() && field.llama.is_none())?;
        let plan = Plan {
            folder: dir,
            lines: lines.get(),
            lines_a_file: lines_a_file.get(),
            holes_a_line: holes_a_line.get(),
            kinds,
            seed,
            load,
        };
        let report = Bars::default().during(|report| eval::holes(&plan, &rows, report))?;
        field.show(&report, &Sheet::from(&report), &[vec![project], models].concat())
    }
}

#[derive(Args)]
pub struct Replay {
    /// The trace: JSON, plain or gzipped
    trace: PathBuf,
    /// How many transactions to pass over; several values give several slices
    #[arg(long, value_delimiter = ',', default_value = "0", value_name = "N")]
    skip: Vec<usize>,
    /// How many transactions to play in each slice [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The longest pause, in milliseconds
    #[arg(long, default_value_t = 2000, value_name = "MS")]
    max_pause: u32,
    /// The project that the trace's file is in [default: an empty one]
    #[arg(long)]
    root: Option<PathBuf>,
    #[command(flatten)]
    field: Field,
}

impl Replay {
    pub fn run(self, settings: &Settings, overrides: &[String]) -> Result<()> {
        let trace = Trace::read(&self.trace)?;
        let project =
            self.root.as_ref().map_or(Ok(("Project".into(), "an empty one".into())), |root| named("Project", root));
        let subject = vec![project?, named("Trace", &self.trace)?];
        let playback = Playback {
            slices: self.skip.iter().map(|&skip| skip..skip.saturating_add(self.limit.unwrap_or(usize::MAX))).collect(),
            longest_pause: Duration::from_millis(self.max_pause.into()),
            root: self.root,
            budget: Duration::from_millis(settings.budget_ms),
        };
        let (rows, models) = self.field.rows(settings, overrides, false)?;
        let report = Bars::default().during(|report| eval::replay(&trace, &playback, &rows, report))?;
        self.field.show(&report, &Sheet::from(&report), &[subject, models].concat())?;
        ensure!(
            report.rows.iter().all(|row| row.text_matches),
            "{}: the text after the last transaction is not `endContent`",
            self.trace.display()
        );
        Ok(())
    }
}

#[derive(Args)]
pub struct Retype {
    /// A source file, or a folder to draw one from
    source: PathBuf,
    /// The trace to write; gzipped if it ends in .gz
    #[arg(long, short)]
    out: PathBuf,
    /// The lines to retype, such as 10-24,40 [default: drawn blocks, such as functions]
    #[arg(long, value_delimiter = ',', value_parser = line_range)]
    lines: Vec<(usize, usize)>,
    /// How many blocks to draw
    #[arg(long, default_value_t = 2)]
    blocks: usize,
    /// Seeds the choices and the pace
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn line_range(text: &str) -> Result<(usize, usize), std::num::ParseIntError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Ok((first.parse()?, last.parse()?))
}

impl Retype {
    pub fn run(self) -> Result<()> {
        let (trace, root) = crate::lab::retype::retype(&self.source, &self.lines, self.blocks, self.seed)?;
        trace.save(&self.out)?;
        let [out, root] =
            [&self.out, &root].map(|path| shlex::try_quote(&path.to_string_lossy()).map(|quoted| quoted.into_owned()));
        super::print(format!(
            "{} transactions. Play them with: attune replay {} --root {}",
            trace.txns.len(),
            out?,
            root?
        ))
    }
}
