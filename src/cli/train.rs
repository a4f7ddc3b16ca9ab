//! `attune train`.

use crate::base::Settings;
use crate::lab::train::{self, GateOptions, GruOptions, SearchOptions, StartOptions, Validation};
use crate::runtime::Interrupt;
use anyhow::Result;
use clap::Subcommand;

use super::bars::Bars;
use super::{print, print_json};

#[derive(Subcommand)]
pub enum Train {
    /// Train the gate, with the adapter's feature map and the token rarities
    Gate(GateOptions),
    /// Train a GRU from scratch; name its folder in the `model` setting to use it
    Gru(GruOptions),
    /// Meta-learn the weights from which a GRU is adapted
    Start(StartOptions),
    /// Meta-learn the search adapter that is shipped
    Search(SearchOptions),
    /// Print the words that many projects use. A string made of such words is taken for no secret
    Words {
        /// A folder of projects
        dir: std::path::PathBuf,
    },
}

impl Train {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let bars = Bars::default();
        match self {
            Self::Gate(options) => print_json(&bars.during(|report| train::gate(&options, settings, report))?),
            Self::Search(options) => print_json(&bars.during(|report| train::search(&options, settings, report))?),
            Self::Words { dir } => print(bars.during(|report| train::words(&dir, report))?.join("\n")),
            Self::Start(options) => {
                bars.during(|report| train::start(&options, settings, report))?;
                print(format!("To use it: --set model={}", options.out.canonicalize()?.display()))
            }
            Self::Gru(options) => {
                let stop = Interrupt::default();
                let signalled = stop.clone();
                ctrlc::set_handler(move || {
                    if signalled.check().is_err() {
                        std::process::exit(1);
                    }
                    signalled.raise();
                    eprintln!(
                        "\nStopping once a checkpoint is written. Interrupt again to stop now and keep the last one."
                    );
                })?;
                let validated = |point: &Validation| {
                    let Validation { step, training, validation } = point;
                    bars.say(&format!("step {step}: training loss {training:.3}, validation loss {validation:.3}"));
                };
                print_json(&bars.during(|report| train::gru(&options, settings, &stop, report, &validated))?)
            }
        }
    }
}
