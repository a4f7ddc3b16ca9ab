//! Turns episodes into the gate's examples, with each set of parts that the engine can run with.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::episodes::{Block, Episode, Line};
use crate::Settings;
use crate::adapt::{Adapter, Encoded, Learner};
use crate::decode::evidence::{Evidence, Opinion, Point, Table};
use crate::error::Result;
use crate::model::{Fitted, Head, Model, Reading, Tokens};
use crate::progress::Report;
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

pub(super) struct Example {
    pub parts: Parts,
    pub table: Table,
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
pub(super) fn gather(
    model: &Model,
    settings: &Settings,
    fitted: &Fitted,
    episodes: &[Episode],
    every: bool,
    report: Report,
) -> Result<Vec<Example>> {
    let (head, runtime) = (&model.head, model.runtime.with_threads(1));
    let learner = || Learner::new(&runtime, head.clone(), fitted);
    let gathered = crate::threads::map(
        "Adapting to each block",
        episodes,
        settings.copies(),
        report,
        learner,
        |learner, episode| {
            let encode = |(&id, lessons): (&u64, &Vec<_>)| Ok((id, learner.encode(lessons.clone())?));
            let encoded: FxHashMap<u64, Encoded> = episode.windows.iter().map(encode).collect::<Result<_>>()?;
            let mut examples = Vec::new();
            for block in &episode.blocks {
                let mut fit = |own: bool| {
                    let windows = block.windows.iter().filter(|window| !own || window.excerpt.path.is_none());

                    learner.fit(
                        &windows.map(|window| &encoded[&window.id]).collect::<Vec<_>>(),
                        settings.adapt.steps,
                        &Interrupt::default(),
                    )
                };
                // With the memory off, the adapter has only the file's own windows.
                let mut adapters = [fit(false)?, fit(true)?];
                for line in &block.lines {
                    line_examples(head, block, line, every, &mut adapters, learner, &mut examples)?;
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
    learner: &mut Learner,
    examples: &mut Vec<Example>,
) -> Result<()> {
    let states = Reading::states(&line.readings);
    let [all, own] =
        adapters.each_mut().map(|adapter| adapter.as_mut().map(|adapter| adapter.apply(learner, &states)).transpose());
    let (all, own) = (all?, own?);
    let mut evidence = Evidence::new(&line.page, Some(&block.shelf), Tokens::new(&head.vocabulary));
    let steps: Vec<_> = line.forced.steps(&head.vocabulary).collect();
    let plain = (0..steps.len()).map(|step| (step, &[][..]));
    let cursors = plain.chain(line.pendings.iter().map(|(step, pending)| (*step, &pending[..])));
    for (index, ((step, pending), reading)) in cursors.zip(&line.readings).enumerate() {
        let (text, token) = ([steps[step].0, pending].concat(), steps[step].1);
        let point = Point { line: &text, pending };
        let votes = evidence.votes(point);
        let [all, own] =
            [&all, &own].map(|applied| applied.as_ref().map(|applied| applied.hints(index, reading, pending)));
        let opinion = |hints| Some(Opinion { head, reading, hints, prompt_tokens: line.forced.first });
        let views = [
            (Parts::Memory, votes.as_ref(), None),
            (Parts::Model, None, opinion(None)),
            (Parts::ModelAdapter, None, opinion(own.as_ref())),
            (Parts::ModelMemory, votes.as_ref(), opinion(None)),
            (Parts::All, votes.as_ref(), opinion(all.as_ref())),
        ];
        // The gate learns nothing from the model alone, and the lesser sets of parts need only half the positions.
        let wanted = |parts: Parts| {
            every || parts == Parts::All || (parts != Parts::Model && (index + parts as usize).is_multiple_of(2))
        };
        for (parts, votes, opinion) in views.into_iter().filter(|view| wanted(view.0)) {
            let table = evidence.table(point, votes, opinion);
            let answer = table.units.iter().position(|&unit| unit == token).unwrap_or(table.units.len());
            let outside = opinion.filter(|_| answer == table.units.len());
            let within_rest = outside.map_or(0.0, |opinion| (opinion.log_probs(token)[1] - table.rest.ln()).min(0.0));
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
