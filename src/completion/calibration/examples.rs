//! Turns episodes into the gate's examples, with each set of parts that the engine can run with.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::episodes::{Block, Episode, Line};
use crate::adapt::{Adapter, AdapterGraphs, Encoded};
use crate::base::{Report, Result, Settings};
use crate::completion::evidence::{CandidateTable, Evidence, LinePrefix, Prediction};
use crate::model::{FittedWeights, Head, Model, ModelOutput, Tokens};
use crate::runtime::Interrupt;

/// The parts that have a say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Parts {
    Memory,
    Model,
    ModelAdapter,
    ModelMemory,
    All,
}

pub(crate) struct Example {
    pub parts: Parts,
    pub table: CandidateTable,
    /// The row of the true token; the last if it is not a candidate.
    pub answer: usize,
    /// Then, its log-probability among the tokens that are not candidates.
    pub within_rest: f32,
    /// The index of its step in its line. `None` for a cursor inside a token.
    pub step: Option<usize>,
    /// Whether the true token is part of a word.
    pub word: bool,
}

/// With `every`, each position gives an example for each set of parts, as scoring needs.
pub(crate) fn gather(
    model: &Model,
    settings: &Settings,
    fitted: &FittedWeights,
    episodes: &[Episode],
    every: bool,
    report: Report,
) -> Result<Vec<Example>> {
    let (head, runtime) = (&model.head, model.runtime.with_threads(1));
    let graphs = || AdapterGraphs::new(&runtime, head.clone(), fitted);
    let gathered = crate::base::threads::map(
        "Adapting to each block",
        episodes,
        settings.copies(),
        report,
        graphs,
        |graphs, episode| {
            let encode = |(&id, surprises): (&u64, &Vec<_>)| Ok((id, graphs.encode(surprises.clone())?));
            let encoded: FxHashMap<u64, Encoded> = episode.windows.iter().map(encode).collect::<Result<_>>()?;
            let mut examples = Vec::new();
            for block in &episode.blocks {
                let mut fit = |own: bool| {
                    let windows = block.windows.iter().filter(|window| !own || window.excerpt.path.is_none());

                    graphs.fit(
                        &windows.map(|window| &encoded[&window.id]).collect::<Vec<_>>(),
                        settings.adapt.steps,
                        &Interrupt::default(),
                    )
                };
                // With the memory off, the adapter has only the file's own windows.
                let mut adapters = [fit(false)?, fit(true)?];
                for line in &block.lines {
                    line_examples(head, block, line, every, &mut adapters, graphs, &mut examples)?;
                }
            }
            Ok(examples)
        },
    )?;
    Ok(gathered.into_iter().flatten().collect())
}

fn line_examples(
    head: &Head,
    block: &Block,
    line: &Line,
    every: bool,
    adapters: &mut [Option<Adapter>; 2],
    graphs: &mut AdapterGraphs,
    examples: &mut Vec<Example>,
) -> Result<()> {
    let states = ModelOutput::states(&line.outputs);
    let [all, own] =
        adapters.each_mut().map(|adapter| adapter.as_mut().map(|adapter| adapter.apply(graphs, &states)).transpose());
    let (all, own) = (all?, own?);
    let mut evidence = Evidence::new(&line.context, Some(&block.project), Tokens::new(&head.vocabulary));
    let steps: Vec<_> = line.forced.steps(&head.vocabulary).collect();
    let plain = (0..steps.len()).map(|step| (step, &[][..]));
    let cursors = plain.chain(line.pendings.iter().map(|(step, pending)| (*step, &pending[..])));
    for (index, ((step, pending), output)) in cursors.zip(&line.outputs).enumerate() {
        let (text, token) = ([steps[step].0, pending].concat(), steps[step].1);
        let prefix = LinePrefix { line: &text, pending };
        let votes = evidence.votes(prefix);
        let [all, own] =
            [&all, &own].map(|applied| applied.as_ref().map(|applied| applied.adapter_output(index, output, pending)));
        let prediction =
            |adapter_output| Some(Prediction { head, output, adapter_output, prompt_tokens: line.forced.first });
        let views = [
            (Parts::Memory, votes.as_ref(), None),
            (Parts::Model, None, prediction(None)),
            (Parts::ModelAdapter, None, prediction(own.as_ref())),
            (Parts::ModelMemory, votes.as_ref(), prediction(None)),
            (Parts::All, votes.as_ref(), prediction(all.as_ref())),
        ];
        // The gate learns nothing from the model alone, and the lesser sets of parts need only half the positions.
        let wanted = |parts: Parts| {
            every || parts == Parts::All || (parts != Parts::Model && (index + parts as usize).is_multiple_of(2))
        };
        for (parts, votes, prediction) in views.into_iter().filter(|view| wanted(view.0)) {
            let table = evidence.table(prefix, votes, prediction);
            let answer = table.units.iter().position(|&unit| unit == token).unwrap_or(table.units.len());
            let outside = prediction.filter(|_| answer == table.units.len());
            let within_rest =
                outside.map_or(0.0, |prediction| (prediction.log_probs(token)[1] - table.rest.ln()).min(0.0));
            let word = head.vocabulary.bytes(token).iter().any(u8::is_ascii_alphabetic);
            examples.push(Example {
                parts,
                table,
                answer,
                within_rest,
                step: pending.is_empty().then_some(step),
                word,
            });
        }
    }
    Ok(())
}
