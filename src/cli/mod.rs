//! The command line.

mod bars;
mod complete;
mod compose;
mod cursor;
mod doctor;
mod help;
mod measure;
mod models;
mod search;
mod train;

use std::io::Write;
use std::process::ExitCode;

use crate::base::{Settings, text};
use crate::completion::LoadedModel;
use crate::compose::Action;
use crate::lsp;
use crate::runtime::Runtime;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::bars::Bars;

/// Finishes the line you are typing, with a local model adapted to the open file.
#[derive(Parser)]
#[command(name = "attune", version, help_template = help::template())]
pub struct Cli {
    /// Override a setting, for example adapt.steps=0
    #[arg(long = "set", value_name = "KEY=VALUE", global = true)]
    overrides: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the language server on standard input and output
    Serve {
        /// Accepted because editors pass it; there is no other transport
        #[arg(long)]
        stdio: bool,
    },
    /// Complete one line of a file, ignoring the rest of that line
    Complete(complete::Arguments),
    /// Find functions, contracts and SQL statements by describing them
    Search(search::Arguments),
    /// Print a skeleton of the code that a comment describes
    Scaffold(compose::Arguments),
    /// Print a doc comment of one line for a function that has none
    #[command(visible_alias = "summarise", alias = "summary")]
    Summarize(compose::Arguments),
    /// Fetch the runtime, the device's provider and the model; export the model, and fit weights to it if need be
    Setup,
    /// List the models, with their sizes, their licences and which are cached
    Models {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say what works, and how to mend what does not
    Doctor {
        /// Also say whether this file gets suggestions
        file: Option<std::path::PathBuf>,
    },
    /// Print the settings in force
    Settings {
        /// Print their JSON schema instead
        #[arg(long)]
        schema: bool,
    },
    /// Print how many suggestions were shown and accepted on this machine
    Statistics,
    /// Measure completers on real code
    #[command(subcommand)]
    Eval(measure::Eval),
    /// Play an edit trace to completers, and count the keystrokes that they save
    Replay(measure::Replay),
    /// Make an edit trace by retyping part of a source file
    Trace(measure::Retype),
    /// Print the documented functions of some projects as pairs of a query and its code
    Pairs {
        /// A project, or a folder of projects
        dir: std::path::PathBuf,
        /// Seeds their order
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Train a model, or the small weights that go with one
    #[command(subcommand)]
    Train(train::Train),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    Runtime::disable_telemetry();
    // A panic's message can quote the text that was being sliced, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("attune: internal error at {}", panic.location().map(ToString::to_string).unwrap_or_default())
    }));
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .init();
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("attune: {}", text::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

/// Writes a line to standard output, with nothing in it that a terminal would act on.
fn print(text: impl ToString) -> Result<()> {
    print_as_it_is(&crate::base::text::printable(&text.to_string()))
}

/// A reader that has gone away is not an error.
fn print_as_it_is(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

fn print_report(report: &(impl serde::Serialize + ToString), json: bool) -> Result<()> {
    if json { print_json(report) } else { print(report.to_string().trim_end()) }
}

impl Cli {
    pub fn run(self) -> Result<ExitCode> {
        if let Command::Serve { .. } = self.command {
            let (base, problem) = Settings::salvage_config_file();
            match lsp::serve(base, problem, self.overrides)? {}
        }
        let loaded = Settings::from_config_file().and_then(|base| Ok((base.assigned(&self.overrides)?, base)));
        if let Command::Doctor { file } = self.command {
            return doctor::run(loaded.map(|loaded| loaded.0), file.as_deref());
        }
        let ((settings, base), bars) = (loaded?, Bars::default());
        match self.command {
            Command::Serve { .. } | Command::Doctor { .. } => unreachable!("it has been run"),
            Command::Complete(arguments) => complete::run(&arguments, settings)?,
            Command::Search(arguments) => search::run(&arguments, settings)?,
            Command::Scaffold(arguments) => compose::run(&arguments, Action::Scaffold, settings)?,
            Command::Summarize(arguments) => compose::run(&arguments, Action::Summary, settings)?,
            Command::Setup => {
                let loaded = bars.during(|report| LoadedModel::set_up(&settings, report))?;
                for why in loaded.passed_over.iter() {
                    eprintln!("Not using {why}");
                }
                let (device, cache) = (loaded.device(), crate::base::cache::folder()?);
                print(format!("{} is ready on {device}, with its cache in {}", settings.model, cache.display()))?;
            }
            Command::Models { json } => models::run(&settings, json)?,
            Command::Settings { schema: true } => print_json(&Settings::schema())?,
            Command::Settings { schema: false } => print(toml::to_string(&settings)?.trim_end())?,
            Command::Statistics => print(lsp::Counts::stored()?)?,
            Command::Eval(eval) => eval.run(&base, &self.overrides)?,
            Command::Replay(replay) => replay.run(&settings, &self.overrides)?,
            Command::Trace(retype) => retype.run()?,
            Command::Pairs { dir, seed } => {
                let pairs =
                    bars.during(|report| crate::search::Pair::mine(&dir, seed, settings.thread_count(), report))?;
                pairs.iter().try_for_each(|pair| print(serde_json::to_string(pair)?))?;
            }
            Command::Train(train) => train.run(&settings)?,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "attune", &mut script);
                print(String::from_utf8(script)?)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
