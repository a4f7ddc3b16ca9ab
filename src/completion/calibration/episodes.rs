//! Acts out the typing of a few lines here and there in real files, and keeps what the model made of it.
//!
//! A block of lines is removed. The prompt and the support windows are chosen without it, as the engine would, and then
//! its lines are put back one by one.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::output_cache::{OutputCache, Pendings};
use crate::adapt::{self, AdapterGraphs, Window};
use crate::base::settings::Adapt;
use crate::base::{Report, Result, Settings, text};
use crate::completion::DocumentHandle;
use crate::completion::explain::ForcedLine;
use crate::completion::prompt::{PromptPlan, SHORT_TOKENS};
use crate::document::Document;
use crate::memory::{FileContext, ProjectView, index_projects};
use crate::model::{FittedWeights, KvCache, Model, ModelOutput, PromptText, TokenId, Vocabulary};
use crate::workspace::corpus::{self, Sample};

const BLOCKS_A_FILE: usize = 8;
const BLOCK_LINES: usize = 12;
const LINE_TOKENS: usize = 48;

/// One line, typed.
pub(crate) struct Line {
    pub context: Arc<FileContext>,
    pub forced: ForcedLine,
    /// Cursors inside a token or at its end, by the index of the token's step.
    pub pendings: Pendings,
    /// One for each step, and then one for each of `pendings`.
    pub outputs: Vec<ModelOutput>,
}

pub(crate) struct Block {
    pub project: Arc<ProjectView>,
    pub windows: Vec<Window>,
    pub lines: Vec<Line>,
}

/// The blocks of one file.
pub(crate) struct Episode {
    pub blocks: Vec<Block>,
    /// What each support window has to teach.
    pub windows: FxHashMap<u64, Vec<(ModelOutput, TokenId)>>,
}

/// How episodes are read.
#[derive(Clone, Copy)]
pub(crate) struct EpisodeOptions {
    /// Whether the prompts, the support and the text below differ from block to block as they do in use. Otherwise all
    /// are as the settings say.
    pub varied: bool,
    /// Whether the model's passes are kept on disk for another run.
    pub cached: bool,
    pub seed: u64,
}

/// Reads an episode from each sample.
pub(crate) fn read(
    samples: Vec<Sample>,
    EpisodeOptions { varied, cached, seed }: EpisodeOptions,
    settings: &Settings,
    fitted: &FittedWeights,
    report: Report,
) -> Result<Vec<Episode>> {
    let samples: Vec<Sample> = samples.into_iter().map(Sample::public).collect();
    let indexers = index_projects(&samples);
    let reader = || {
        let mut model = Model::load(&Settings { threads: 1, ..settings.clone() }, report)?;
        let caches = [model.cache(2 * settings.prompt_tokens + 2048)?, model.cache(AdapterGraphs::WINDOW_TOKENS)?];
        Ok(Reader { model, caches, varied, settings, fitted })
    };
    crate::base::threads::map(
        "Fitting the adapter and the gate to the model",
        &samples,
        settings.copies(),
        report,
        reader,
        |reader, sample| {
            let handle = DocumentHandle::new(0, Some(sample.path.clone()), Some(indexers[&sample.root].clone()));
            let outputs = if cached { OutputCache::of(&sample.path, settings)? } else { OutputCache::default() };
            reader.episode(sample, &handle, outputs, xxh3_64_with_seed(sample.document.text.as_bytes(), seed))
        },
    )
}

struct Reader<'a> {
    model: Model,
    /// For prompts, and for windows.
    caches: [KvCache; 2],
    varied: bool,
    settings: &'a Settings,
    fitted: &'a FittedWeights,
}

impl Reader<'_> {
    fn episode(
        &mut self,
        sample: &Sample,
        handle: &DocumentHandle,
        mut outputs: OutputCache,
        seed: u64,
    ) -> Result<Episode> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (source, head) = (&sample.document, self.model.head.clone());
        let mut starts = corpus::code_lines(source);
        random.shuffle(&mut starts);
        let all: Vec<Range<usize>> =
            text::lines(&source.text).filter(|line| !source.text[line.clone()].trim().is_empty()).collect();
        let support = Adapt {
            support_tokens: self.settings.adapt.support_tokens >> if self.varied { random.usize(..3) } else { 0 },
            ..self.settings.adapt
        };
        let alone = self.varied && random.usize(..10) == 0;

        let mut episode = Episode { blocks: Vec::new(), windows: FxHashMap::default() };
        for start in &starts[..BLOCKS_A_FILE.min(starts.len().div_ceil(8))] {
            let first = all.partition_point(|line| line.start < start.start);
            let length = if self.varied { random.usize(2..=BLOCK_LINES) } else { 4 };
            let lines = &all[first..all.len().min(first + length)];
            let (tokens, snippets) = match if self.varied { random.usize(..10) } else { 9 } {
                0 | 1 => (SHORT_TOKENS, 0),
                2 => (self.settings.prompt_tokens, 0),
                3 => (self.settings.prompt_tokens / 2, 0),
                _ => (self.settings.prompt_tokens, self.settings.memory.snippets),
            };
            // Below the line is the rest of the file, or what is after the block, or nothing.
            let block_end = lines[lines.len() - 1].end;
            let below = [None, None, None, Some(block_end), Some(source.text.len())]
                [if self.varied { random.usize(..5) } else { 0 }];
            let context = |line: &Range<usize>, end: usize| {
                let document = Document::new(
                    &[&source.text[..line.start], &source.text[below.unwrap_or(end)..]].concat(),
                    source.language,
                );
                FileContext::at(&Arc::new(document), line.start, true, None)
            };

            let blank = context(&lines[0], block_end);
            let project = if alone { Arc::default() } else { handle.project_view(&blank, true) };
            let plan = PromptPlan::new(&blank, &project, &head, tokens, snippets);
            let mut windows =
                adapt::support(&blank, blank.document.tree(&|| false), &project, &support, &head, self.fitted);
            if self.varied && random.bool() {
                // A user who does not pause gets only the windows that are at hand.
                windows.retain(|window| episode.windows.contains_key(&window.id));
            }
            for window in windows.iter().filter(|window| !episode.windows.contains_key(&window.id)).collect::<Vec<_>>()
            {
                let (tokens, from) = window.tokens(&head.vocabulary);
                let read = outputs.read(
                    &mut self.model,
                    &mut self.caches[1],
                    &tokens[..tokens.len() - 1],
                    from,
                    &Vec::new(),
                )?;
                episode.windows.insert(window.id, AdapterGraphs::surprises(&head, read, &tokens[from + 1..]));
            }

            let mut block = Block { project, windows, lines: Vec::new() };
            for line in lines.iter().take_while(|line| line.len() <= 200) {
                let (context, whole) = (context(line, line.end), source.text[line.clone()].trim_end());
                let (above, indent) = (plan.passage(&context, &head.vocabulary), text::indent(whole));
                let forced = ForcedLine::new(&head.vocabulary, &above, indent, &whole[indent.len()..], usize::MAX / 2);
                if forced.tokens.len() > (forced.first + LINE_TOKENS).min(self.caches[0].capacity - 1) {
                    break;
                }
                let pendings = pendings(&head.vocabulary, &forced, &above, whole, &mut random);
                let outputs =
                    outputs.read(&mut self.model, &mut self.caches[0], forced.inputs(), forced.from(), &pendings)?;
                block.lines.push(Line { context, forced, pendings, outputs });
            }
            episode.blocks.push(block);
        }
        outputs.save()?;
        Ok(episode)
    }
}

/// What healing leaves pending at a few cursors on the line, where it takes the prompt back to a true token.
fn pendings(
    vocabulary: &Vocabulary,
    forced: &ForcedLine,
    above: &PromptText,
    line: &str,
    random: &mut fastrand::Rng,
) -> Pendings {
    let indent = text::indent(line).len();
    let mut found = Pendings::new();
    for round in 0..4 {
        let mut cursor = line.floor_char_boundary(random.usize(indent..=line.len()));
        if round % 2 == 0 {
            cursor = text::word_start(&line.as_bytes()[..cursor]);
        }
        let healed = above.heal(vocabulary, &line[..cursor]);
        if !healed.pending.is_empty()
            && healed.tokens.len() >= forced.first
            && forced.inputs().starts_with(&healed.tokens)
        {
            found.push((healed.tokens.len() - forced.first, healed.pending));
        }
    }
    found.sort();
    found.dedup();
    found
}
