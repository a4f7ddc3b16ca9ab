//! What the model reads before the cursor, and keeping that in its cache.
//!
//! A prompt is some snippets of similar code and then the text above the cursor; for a model that can fill in the middle,
//! the text below too. There are two caches, so that one prompt can answer while a better one is read.

use std::sync::Arc;

use crate::decode::Search;
use crate::error::{Error, Result};
use crate::memory::{Excerpt, Shelf, learnable, similar};
use crate::model::{Cache, Head, Healed, Model, Passage, Vocabulary};
use crate::page::{Page, Site};
use crate::runtime::Interrupt;
use crate::text;

/// The prompt after a jump, when someone is waiting.
pub(crate) const SHORT_TOKENS: usize = 28;
/// How far a prompt may grow with typing before it is cut back.
const GROWTH_TOKENS: usize = 192;
/// The longest prompt of a model that does not attend. Its state holds little of what came before that.
const RECURRENT_TOKENS: usize = 96;
/// The lines of a snippet above and below the one that is like the cursor's.
const SNIPPET_LINES: usize = 2;
/// The most of a prompt that snippets may take.
const SNIPPET_SHARE: f32 = 0.65;
/// The most of it that the text below may take.
const BELOW_SHARE: f32 = 0.2;

/// How a prompt begins. It stays in force while the text after its start is typed.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// The best last, nearest the cursor.
    pub snippets: Vec<Excerpt>,
    /// The lines that chose the snippets.
    grounds: Vec<Excerpt>,
    /// Where the text above the cursor starts.
    start: usize,
    /// For filling in the middle: where the middle starts, and the most tokens of the text below. What is typed joins the
    /// middle, which comes last, so the text below need not be read again.
    middle: Option<(usize, usize)>,
    /// Whether it was made to be quick rather than good.
    short: bool,
    /// Whether lines of comments are kept. The GRU has never seen one.
    comments: bool,
}

/// The start of the most lines above the cursor that fit in `tokens`; at least one that is not blank.
fn start_above(page: &Page, head: &Head, tokens: usize) -> usize {
    let (text, mut start, mut used) = (&page.document.text, page.line.start, 0);
    while let Some(end) = text[..start].rfind(|letter: char| !letter.is_whitespace()) {
        let line = text::line_at(text, end);
        if !head.attends() && page.language().is_comment(text[line.clone()].trim()) {
            start = line.start;
            continue;
        }
        let length = if line.len() > crate::limits::LEARNED_LINE_BYTES {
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
fn fills_middle(page: &Page, head: &Head) -> bool {
    head.vocabulary.filling.is_some() && page.body().next().is_some()
}

impl Plan {
    /// A prompt of about `tokens` tokens, with up to `snippets` pieces from `shelf` and from far off on the page.
    pub fn new(page: &Page, shelf: &Shelf, head: &Head, tokens: usize, snippets: usize) -> Self {
        let (tokens, snippets) = if head.attends() { (tokens, snippets) } else { (tokens.min(RECURRENT_TOKENS), 0) };
        let (short, fills) = (tokens <= SHORT_TOKENS, fills_middle(page, head));
        let below = if fills { (tokens as f32 * BELOW_SHARE).max(SHORT_TOKENS as f32 / 2.0) as usize } else { 0 };
        let tokens = if short { tokens } else { tokens - below };
        let mut room = (tokens as f32 * SNIPPET_SHARE) as usize;
        let (mut chosen, mut used) = (Vec::new(), 0);
        if snippets > 0 && tokens > 4 * SHORT_TOKENS {
            let body = page.body();
            let in_sight =
                page.above(start_above(page, head, tokens - room)).lines().filter(|line| !line.is_empty()).count();
            let unseen = similar(page, shelf, snippets + 3).into_iter().filter(|place| {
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
        let grounds = if chosen.is_empty() { Vec::new() } else { Excerpt::around_cursor(page) };
        Self {
            snippets: chosen,
            grounds,
            start: start_above(page, head, tokens - used),
            comments: head.attends(),
            short,
            middle: fills.then_some((page.line.start, below)),
        }
    }

    pub fn is_short(&self) -> bool {
        self.short
    }

    /// The lines from `start` down to the cursor's, as the model reads them.
    fn above(&self, page: &Page, start: usize) -> String {
        let is_read = |line: &&str| self.comments || !page.language().is_comment(line.trim());
        page.above(start).split_inclusive('\n').filter(is_read).collect()
    }

    /// The snippets and the text above, as one text.
    fn text(&self, page: &Page) -> String {
        let snippets: String = self.snippets.iter().flat_map(|snippet| [&snippet.text, "\n"]).collect();
        // The model needs a token to go on from, even at the top of a file.
        format!("\n{snippets}{}", self.above(page, self.start))
    }

    /// The prompt, up to the cursor's line.
    pub fn passage(&self, page: &Page, vocabulary: &Vocabulary) -> Passage {
        let (mut lead, mut text) = (Vec::new(), self.text(page));
        if let Some(separator) = vocabulary.separator.filter(|_| !self.snippets.is_empty()) {
            // Each snippet is a file of a repository, and the document is the last.
            for snippet in &self.snippets {
                let name = snippet.path.as_deref().and_then(|path| path.file_name()).unwrap_or_default();
                lead.push(separator);
                lead.extend(vocabulary.encode(&format!("{}\n{}", name.display(), snippet.text)));
            }
            lead.push(separator);
            lead.extend(vocabulary.encode("\n"));
            text = format!("\n{}", self.above(page, self.start));
        }
        if let (Some([before, after, between]), Some((start, room))) = (vocabulary.filling, self.middle) {
            let middle = self.above(page, start);
            let below = page.without_secrets(page.line.end..page.reach().end);
            let lines = learnable(&below).skip(1).flatten();
            let below: String = lines.take(room / 2).flat_map(|line| [line, "\n"]).collect();
            let mut below = vocabulary.encode(&format!("{}\n", below.trim_end()));
            below.truncate(room);
            let above = vocabulary.encode(text.strip_suffix(&middle).unwrap_or(&text));
            lead.extend([before].into_iter().chain(above).chain([after]).chain(below).chain([between]));
            text = middle;
        }
        Passage { lead, text }
    }

    /// Whether it can be used on `page`, in a prompt of at most `tokens`: nothing in it has been deleted or moved,
    /// and it does not leave out a text below.
    fn applies(&self, page: &Page, shelf: &Shelf, head: &Head, tokens: usize) -> bool {
        let text = &page.document.text;
        let starts_line =
            |at: usize| at <= page.line.start && text.is_char_boundary(at) && text::line_at(text, at).start == at;
        (starts_line(self.start) && page.line.start - self.start < tokens * 24)
            && self.middle.map_or(!fills_middle(page, head), |(start, _)| starts_line(start))
            && self.snippets.iter().chain(&self.grounds).all(|excerpt| excerpt.stands(page, shelf))
    }
}

struct Slot {
    cache: Cache,
    /// With the number of the document that it is for.
    plan: Option<(u64, Arc<Plan>)>,
}

/// A slot's prompt for one cursor.
pub(super) struct Prompt {
    slot: usize,
    pub plan: Arc<Plan>,
    pub healed: Healed,
    /// How many of its tokens the cache lacks.
    missing: usize,
}

/// What a prompt is wanted for.
#[derive(Clone, Copy)]
pub(super) struct Want<'a> {
    pub document: u64,
    pub site: &'a Site,
    pub shelf: &'a Shelf,
    pub head: &'a Head,
    pub snippets: usize,
}

pub(super) struct Prompts {
    slots: [Slot; 2],
    tokens: usize,
    /// The page that the best prompt was last planned for, and its slot.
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
        self.slots.iter_mut().for_each(|slot| slot.plan = None);
        self.planned = None;
    }

    /// Has the best prompt planned again, because other files have changed.
    pub fn doubt(&mut self) {
        self.planned.iter_mut().for_each(|planned| planned.1 = 0);
    }

    pub fn cache(&mut self, prompt: &Prompt) -> &mut Cache {
        &mut self.slots[prompt.slot].cache
    }

    fn prompt(&self, slot: usize, plan: Arc<Plan>, want: Want) -> Prompt {
        let healed =
            plan.passage(&want.site.page, &want.head.vocabulary).heal(&want.head.vocabulary, &want.site.typed());
        Prompt { slot, missing: healed.tokens.len() - self.slots[slot].cache.shared(&healed.tokens), plan, healed }
    }

    fn current(&self, slot: usize, want: Want) -> Option<Prompt> {
        let (_, plan) = self.slots[slot].plan.as_ref().filter(|(document, _)| *document == want.document)?;
        let prompt = plan
            .applies(&want.site.page, want.shelf, want.head, self.tokens)
            .then(|| self.prompt(slot, plan.clone(), want))?;
        (prompt.healed.tokens.len() <= self.tokens + GROWTH_TOKENS).then_some(prompt)
    }

    fn target(&self, want: Want) -> Option<usize> {
        self.planned
            .filter(|planned| (planned.0, planned.1) == (want.document, want.site.page.key))
            .map(|planned| planned.2)
    }

    /// The best prompt that lacks at most `allowance` tokens.
    pub fn ready(&self, want: Want, allowance: usize) -> Option<Prompt> {
        let usable = (0..2).filter_map(|slot| self.current(slot, want)).filter(|prompt| prompt.missing <= allowance);
        usable.max_by_key(|prompt| (Some(prompt.slot) == self.target(want), prompt.healed.tokens.len()))
    }

    fn install(&mut self, slot: usize, plan: Plan, want: Want) -> Prompt {
        let plan = Arc::new(plan);
        self.slots[slot].plan = Some((want.document, plan.clone()));
        let mut prompt = self.prompt(slot, plan, want);
        // Only a very long line can outgrow the room, and then its start is dropped.
        let excess = prompt.healed.tokens.len().saturating_sub(self.tokens + GROWTH_TOKENS);
        prompt.healed.tokens.drain(..excess);
        prompt
    }

    /// A prompt of about `tokens`, in the slot that the best one is not being read into.
    pub fn sized(&mut self, want: Want, tokens: usize) -> Prompt {
        let typed = want.head.vocabulary.encode(want.site.before().trim()).len();
        let plan = Plan::new(
            &want.site.page,
            want.shelf,
            want.head,
            tokens.saturating_sub(typed).min(self.tokens),
            want.snippets,
        );
        self.install(self.planned.map_or(0, |planned| 1 - planned.2), plan, want)
    }

    /// The best prompt for the cursor. One that is nearly as good and already read is kept.
    pub fn best(&mut self, want: Want) -> Prompt {
        if let Some(prompt) = self.target(want).and_then(|slot| self.current(slot, want)) {
            return prompt;
        }
        let page = &want.site.page;
        let plan = Plan::new(page, want.shelf, want.head, self.tokens, want.snippets);
        let ready = self.ready(want, GROWTH_TOKENS);
        let enough = |prompt: &Prompt| {
            let text = prompt.plan.text(page);
            let has = |snippet: &Excerpt| snippet.text.lines().filter(|line| !text.contains(line.trim())).count() <= 1;
            !prompt.plan.short
                && (page.line.start - prompt.plan.start) * 4 >= (page.line.start - plan.start) * 3
                && plan.snippets.iter().rev().take(2).all(has)
        };
        let prompt = match ready {
            Some(ready) if enough(&ready) => ready,
            _ => {
                let plan_in = |slot: usize| self.prompt(slot, Arc::new(plan.clone()), want);
                let begun = (0..2).map(plan_in).find(|prompt| prompt.missing * 2 < prompt.healed.tokens.len());
                let slot = begun.map(|prompt| prompt.slot).or(ready.map(|ready| 1 - ready.slot)).unwrap_or(0);
                self.install(slot, plan, want)
            }
        };
        self.planned = Some((want.document, page.key, prompt.slot));
        prompt
    }

    /// Reads the best prompt for the cursor into its cache, but for the line being typed.
    pub fn prepare(&mut self, model: &mut Model, want: Want, interrupt: &Interrupt) -> Result<()> {
        let prompt = self.best(want);
        if prompt.missing <= 2 {
            return Ok(());
        }
        model.prefill(self.cache(&prompt), &prompt.healed.tokens, interrupt)
    }
}
