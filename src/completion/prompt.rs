//! What the model reads before the cursor, and keeping that in its cache.
//!
//! A prompt is some snippets of similar code and then the text above the cursor; for a model that can fill in the middle,
//! the text below too. There are two caches, so that one prompt can answer while a better one is read.

use std::sync::Arc;

use super::Search;
use crate::base::{Error, Result, text};
use crate::memory::{CursorContext, Excerpt, FileContext, ProjectView, learnable, similar};
use crate::model::{Head, Healed, KvCache, Model, PromptText, Vocabulary};
use crate::runtime::Interrupt;

/// The prompt after a jump, when someone is waiting.
pub(crate) const SHORT_TOKENS: usize = 28;
/// How far a prompt may grow with typing before it is cut back.
const GROWTH_TOKENS: usize = 192;
/// The lines of a snippet above and below the one that is like the cursor's.
const SNIPPET_LINES: usize = 2;
/// The most of a prompt that snippets may take.
const SNIPPET_SHARE: f32 = 0.65;
/// The most of it that the text below may take.
const BELOW_SHARE: f32 = 0.2;

/// How a prompt begins. It stays in force while the text after its start is typed.
#[derive(Debug, Clone)]
pub(crate) struct PromptPlan {
    /// The best last, nearest the cursor.
    pub snippets: Vec<Excerpt>,
    /// The lines that chose the snippets.
    chosen_by: Vec<Excerpt>,
    /// Where the text above the cursor starts.
    start: usize,
    /// For filling in the middle: where the middle starts, and the most tokens of the text below. What is typed joins the
    /// middle, which comes last, so the text below need not be read again.
    middle: Option<(usize, usize)>,
    /// Whether it was made to be quick rather than good.
    short: bool,
    /// Whether lines of comments are kept.
    comments: bool,
}

/// The start of the most lines above the cursor that fit in `tokens`; at least one that is not blank.
fn start_above(context: &FileContext, head: &Head, tokens: usize) -> usize {
    let (text, mut start, mut used) = (&context.document.text, context.line.start, 0);
    while let Some(end) = text[..start].rfind(|letter: char| !letter.is_whitespace()) {
        let line = text::line_at(text, end);
        if !head.prompt_style.reads_comments && context.language().is_comment(text[line.clone()].trim()) {
            start = line.start;
            continue;
        }
        let length = if line.len() > crate::base::limits::LEARNED_LINE_BYTES {
            32
        } else {
            head.vocabulary.encode(text[line.clone()].trim()).len()
        };
        if used > 0 && used + length + 1 > tokens {
            break;
        }
        (start, used) = (line.start, used + length + 1);
    }
    start
}

/// Whether the model is to see the text below the cursor.
fn fills_middle(context: &FileContext, head: &Head) -> bool {
    head.vocabulary.filling.is_some() && context.body().next().is_some()
}

impl PromptPlan {
    /// A prompt of about `tokens` tokens, with up to `snippets` pieces from `project` and from far off in the file.
    pub fn new(context: &FileContext, project: &ProjectView, head: &Head, tokens: usize, snippets: usize) -> Self {
        let style = head.prompt_style;
        let tokens = tokens.min(style.max_tokens);
        let (short, fills) = (tokens <= SHORT_TOKENS, fills_middle(context, head));
        let below = if fills { (tokens as f32 * BELOW_SHARE).max(SHORT_TOKENS as f32 / 2.0) as usize } else { 0 };
        let tokens = if short { tokens } else { tokens - below };
        let mut room = (tokens as f32 * SNIPPET_SHARE) as usize;
        let (mut chosen, mut used) = (Vec::new(), 0);
        if style.takes_snippets && snippets > 0 && tokens > 4 * SHORT_TOKENS {
            let body = context.body();
            let in_sight = context
                .above(start_above(context, head, tokens - room))
                .lines()
                .filter(|line| !line.is_empty())
                .count();
            let unseen = similar(context, project, snippets + 3).into_iter().filter(|place| {
                place.path.is_some() || !(body.gap.saturating_sub(in_sight)..body.gap).contains(&place.line)
            });
            for place in unseen.take(snippets) {
                let snippet = place.excerpt(place.lines.around(place.line, SNIPPET_LINES, SNIPPET_LINES));
                let length = head.vocabulary.encode(&snippet.text).len();
                if length <= room {
                    (room, used) = (room - length, used + length);
                    chosen.insert(0, snippet);
                }
            }
        }
        let chosen_by = if chosen.is_empty() { Vec::new() } else { Excerpt::around_cursor(context) };
        Self {
            snippets: chosen,
            chosen_by,
            start: start_above(context, head, tokens - used),
            comments: style.reads_comments,
            short,
            middle: fills.then_some((context.line.start, below)),
        }
    }

    pub fn is_short(&self) -> bool {
        self.short
    }

    /// The lines from `start` down to the cursor's, as the model reads them.
    fn above(&self, context: &FileContext, start: usize) -> String {
        let is_read = |line: &&str| self.comments || !context.language().is_comment(line.trim());
        context.above(start).split_inclusive('\n').filter(is_read).collect()
    }

    /// The snippets and the text above, as one text.
    fn text(&self, context: &FileContext) -> String {
        let snippets: String = self.snippets.iter().flat_map(|snippet| [&snippet.text, "\n"]).collect();
        // The model needs a token to go on from, even at the top of a file.
        format!("\n{snippets}{}", self.above(context, self.start))
    }

    /// The prompt, up to the cursor's line.
    pub fn passage(&self, context: &FileContext, vocabulary: &Vocabulary) -> PromptText {
        let (mut lead, mut text) = (Vec::new(), self.text(context));
        if let Some(separator) = vocabulary.separator.filter(|_| !self.snippets.is_empty()) {
            // Each snippet is a file of a repository, and the document is the last.
            for snippet in &self.snippets {
                let name = snippet.path.as_deref().and_then(|path| path.file_name()).unwrap_or_default();
                lead.push(separator);
                lead.extend(vocabulary.encode(&format!("{}\n{}", name.display(), snippet.text)));
            }
            lead.push(separator);
            lead.extend(vocabulary.encode("\n"));
            text = format!("\n{}", self.above(context, self.start));
        }
        if let (Some([before, after, between]), Some((start, room))) = (vocabulary.filling, self.middle) {
            let middle = self.above(context, start);
            let below = context.without_secrets(context.line.end..context.reach().end);
            let lines = learnable(&below).skip(1).flatten();
            let below: String = lines.take(room / 2).flat_map(|line| [line, "\n"]).collect();
            let mut below = vocabulary.encode(&format!("{}\n", below.trim_end()));
            below.truncate(room);
            let above = vocabulary.encode(text.strip_suffix(&middle).unwrap_or(&text));
            lead.extend([before].into_iter().chain(above).chain([after]).chain(below).chain([between]));
            text = middle;
        }
        PromptText { lead, text }
    }

    /// Whether it can be used on `context`, in a prompt of at most `tokens`: nothing in it has been deleted or moved,
    /// and it does not leave out a text below.
    fn applies(&self, context: &FileContext, project: &ProjectView, head: &Head, tokens: usize) -> bool {
        let text = &context.document.text;
        let starts_line =
            |at: usize| at <= context.line.start && text.is_char_boundary(at) && text::line_at(text, at).start == at;
        (starts_line(self.start) && context.line.start - self.start < tokens * 24)
            && self.middle.map_or(!fills_middle(context, head), |(start, _)| starts_line(start))
            && self.snippets.iter().chain(&self.chosen_by).all(|excerpt| excerpt.stands(context, project))
    }
}

struct Slot {
    cache: KvCache,
    /// With the number of the document that it is for.
    plan: Option<(u64, Arc<PromptPlan>)>,
}

/// A slot's prompt for one cursor.
pub(crate) struct Prompt {
    slot: usize,
    pub plan: Arc<PromptPlan>,
    pub healed: Healed,
    /// How many of its tokens the cache lacks.
    missing: usize,
}

/// What a prompt is wanted for.
#[derive(Clone, Copy)]
pub(crate) struct PromptRequest<'a> {
    pub document: u64,
    pub cursor: &'a CursorContext,
    pub project: &'a ProjectView,
    pub head: &'a Head,
    pub snippets: usize,
}

pub(crate) struct Prompts {
    slots: [Slot; 2],
    tokens: usize,
    /// The file context that the best prompt was last planned for, and its slot.
    planned: Option<(u64, u64, usize)>,
}

impl Prompts {
    pub fn new(model: &mut Model, tokens: usize) -> Result<Self> {
        let room = model.reach().checked_sub(GROWTH_TOKENS + Search::SLOTS);
        let too_few = || Error::Model(format!("it reads only {} tokens, which is too few", model.reach()));
        let tokens = tokens.min(room.ok_or_else(too_few)?);
        let mut slot = || model.cache(tokens + GROWTH_TOKENS + Search::SLOTS).map(|cache| Slot { cache, plan: None });
        Ok(Self { slots: [slot()?, slot()?], tokens, planned: None })
    }

    /// Forgets the plans. What the caches hold is still reused where it matches.
    pub fn reset(&mut self) {
        for slot in self.slots.iter_mut() {
            slot.plan = None;
        }
        self.planned = None;
    }

    /// Has the best prompt planned again, because other files have changed.
    pub fn invalidate(&mut self) {
        if let Some(planned) = &mut self.planned {
            planned.1 = 0;
        }
    }

    pub fn cache(&mut self, prompt: &Prompt) -> &mut KvCache {
        &mut self.slots[prompt.slot].cache
    }

    fn prompt(&self, slot: usize, plan: Arc<PromptPlan>, request: PromptRequest) -> Prompt {
        let healed = plan
            .passage(&request.cursor.context, &request.head.vocabulary)
            .heal(&request.head.vocabulary, &request.cursor.typed());
        Prompt { slot, missing: healed.tokens.len() - self.slots[slot].cache.shared(&healed.tokens), plan, healed }
    }

    fn current(&self, slot: usize, request: PromptRequest) -> Option<Prompt> {
        let (_, plan) = self.slots[slot].plan.as_ref().filter(|(document, _)| *document == request.document)?;
        let prompt = plan
            .applies(&request.cursor.context, request.project, request.head, self.tokens)
            .then(|| self.prompt(slot, plan.clone(), request))?;
        (prompt.healed.tokens.len() <= self.tokens + GROWTH_TOKENS).then_some(prompt)
    }

    fn target(&self, request: PromptRequest) -> Option<usize> {
        self.planned
            .filter(|planned| (planned.0, planned.1) == (request.document, request.cursor.context.key))
            .map(|planned| planned.2)
    }

    /// The best prompt that lacks at most `allowance` tokens.
    pub fn ready(&self, request: PromptRequest, allowance: usize) -> Option<Prompt> {
        let usable = (0..2).filter_map(|slot| self.current(slot, request)).filter(|prompt| prompt.missing <= allowance);
        usable.max_by_key(|prompt| (Some(prompt.slot) == self.target(request), prompt.healed.tokens.len()))
    }

    fn install(&mut self, slot: usize, plan: PromptPlan, request: PromptRequest) -> Prompt {
        let plan = Arc::new(plan);
        self.slots[slot].plan = Some((request.document, plan.clone()));
        let mut prompt = self.prompt(slot, plan, request);
        // Only a very long line can outgrow the room, and then its start is dropped.
        let excess = prompt.healed.tokens.len().saturating_sub(self.tokens + GROWTH_TOKENS);
        prompt.healed.tokens.drain(..excess);
        prompt
    }

    /// A prompt of about `tokens`, in the slot that the best one is not being read into.
    pub fn sized(&mut self, request: PromptRequest, tokens: usize) -> Prompt {
        let typed = request.head.vocabulary.encode(request.cursor.before().trim()).len();
        let plan = PromptPlan::new(
            &request.cursor.context,
            request.project,
            request.head,
            tokens.saturating_sub(typed).min(self.tokens),
            request.snippets,
        );
        self.install(self.planned.map_or(0, |planned| 1 - planned.2), plan, request)
    }

    /// The best prompt for the cursor. One that is nearly as good and already read is kept.
    pub fn best(&mut self, request: PromptRequest) -> Prompt {
        if let Some(prompt) = self.target(request).and_then(|slot| self.current(slot, request)) {
            return prompt;
        }
        let context = &request.cursor.context;
        let plan = PromptPlan::new(context, request.project, request.head, self.tokens, request.snippets);
        let ready = self.ready(request, GROWTH_TOKENS);
        let enough = |prompt: &Prompt| {
            let text = prompt.plan.text(context);
            let has = |snippet: &Excerpt| snippet.text.lines().filter(|line| !text.contains(line.trim())).count() <= 1;
            !prompt.plan.short
                && (context.line.start - prompt.plan.start) * 4 >= (context.line.start - plan.start) * 3
                && plan.snippets.iter().rev().take(2).all(has)
        };
        let prompt = match ready {
            Some(ready) if enough(&ready) => ready,
            _ => {
                let plan_in = |slot: usize| self.prompt(slot, Arc::new(plan.clone()), request);
                let begun = (0..2).map(plan_in).find(|prompt| prompt.missing * 2 < prompt.healed.tokens.len());
                let slot = begun.map(|prompt| prompt.slot).or(ready.map(|ready| 1 - ready.slot)).unwrap_or(0);
                self.install(slot, plan, request)
            }
        };
        self.planned = Some((request.document, context.key, prompt.slot));
        prompt
    }

    /// Reads the best prompt for the cursor into its cache, but for the line being typed.
    pub fn prepare(&mut self, model: &mut Model, request: PromptRequest, interrupt: &Interrupt) -> Result<()> {
        let prompt = self.best(request);
        if prompt.missing <= 2 {
            return Ok(());
        }
        model.prefill(self.cache(&prompt), &prompt.healed.tokens, interrupt)
    }
}
