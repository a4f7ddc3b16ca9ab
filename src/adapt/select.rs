//! Cuts text into support windows, and lets rare identifiers choose among them.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::settings::{Adapt, Selection};
use crate::base::text;
use crate::document::{Tree, syntax};
use crate::memory::{Excerpt, FileContext, Lines, Place, ProjectView, similar};
use crate::model::{FittedWeights, Head, TokenId, Vocabulary};

/// A window may end once it has the first many bytes, and must once it has the second.
const WINDOW_BYTES: (usize, usize) = (110, 260);
const BYTES_A_TOKEN: usize = 3;
/// The tokens of the line before a window that the model reads first.
const LEAD_TOKENS: usize = 10;
/// The most tokens of a window that the model reads.
pub(super) const WINDOW_TOKENS: usize = 160;
const ABOVE_BYTES: usize = 12_000;
/// How many places like the cursor's bring their windows.
const SIMILAR_PLACES: usize = 6;

/// A few lines to learn from. The model reads them apart from the file, so it cannot have copied their names.
#[derive(Debug, Clone)]
pub(crate) struct Window {
    /// The lines, after the line that leads into them if there is one.
    pub excerpt: Excerpt,
    lead_bytes: usize,
    /// Equal for equal text.
    pub id: u64,
}

impl Window {
    fn new(place: &Place, range: Range<usize>) -> Self {
        let lead = place.lines.around(range.start, 1, 0).start..range.start;
        let lead_bytes = place.lines.render(lead.clone()).len();
        let excerpt = place.excerpt(lead.start..range.end);
        Self { id: xxh3_64(excerpt.text.as_bytes()) ^ lead_bytes as u64, excerpt, lead_bytes }
    }

    /// The tokens, and the index of the first one whose successor is learned.
    pub fn tokens(&self, vocabulary: &Vocabulary) -> (Vec<TokenId>, usize) {
        let (lead, body) = self.excerpt.text.split_at(self.lead_bytes);
        let lead = vocabulary.encode(lead.trim_end());
        let lead = &lead[lead.len().saturating_sub(LEAD_TOKENS)..];
        let mut tokens = [lead, &vocabulary.encode(&format!("\n{body}"))].concat();
        tokens.truncate(WINDOW_TOKENS);
        (tokens, lead.len())
    }
}

/// Runs of code lines. Their own text decides where they end, so an edit changes only the windows near it.
fn cut(lines: &Lines, range: Range<usize>, is_code: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let (mut windows, mut start) = (Vec::new(), range.start);
    for line in range.clone() {
        let bytes = lines.start(line + 1) - lines.start(start);
        if lines.is_incomplete(line) || !is_code(lines.line(line)) {
            windows.push(start..line);
        } else if bytes >= WINDOW_BYTES.1
            || (bytes >= WINDOW_BYTES.0 && xxh3_64(lines.line(line).as_bytes()).is_multiple_of(2))
        {
            windows.push(start..line + 1);
        } else {
            continue;
        }
        start = line + 1;
    }
    windows.push(start..range.end);
    windows.retain(|window| !window.is_empty());
    windows
}

/// How much each identifier in the file wants to be learned.
fn priorities<'a>(
    context: &'a FileContext,
    tree: Option<&Tree>,
    selection: Selection,
    rarity: impl Fn(&str) -> f32,
) -> FxHashMap<&'a str, f32> {
    let mut counts: FxHashMap<&str, f32> = FxHashMap::default();
    let found = syntax::identifiers(context.language(), tree, &context.document.text, context.reach());
    for word in found.into_iter().filter(|word| !context.line.contains(&word.start)) {
        *counts.entry(&context.document.text[word]).or_default() += 1.0;
    }
    for (name, count) in &mut counts {
        *count = match selection {
            Selection::Vocab => rarity(name).powi(2),
            Selection::Proj => (rarity(name) + count.ln()).powi(2),
            Selection::Unique | Selection::Random => 1.0,
        };
    }
    counts
}

/// Takes windows until `room` bytes are used, each time the one whose identifiers are rarest and least covered.
fn choose(
    offered: Vec<(Place, Range<usize>)>,
    priorities: &FxHashMap<&str, f32>,
    selection: Selection,
    mut room: usize,
) -> Vec<Window> {
    let mut numbers: FxHashMap<&str, usize> = FxHashMap::default();
    let mut worth: Vec<f32> = Vec::new();
    let mut left: Vec<(Place, Range<usize>, Vec<usize>)> = Vec::new();
    for (place, range) in offered {
        let known =
            text::names(place.lines.span(range.clone())).filter_map(|name| Some((name, *priorities.get(name)?)));
        let mut number =
            |(name, priority)| *numbers.entry(name).or_insert_with(|| (worth.push(priority), worth.len() - 1).1);
        let mut names: Vec<usize> = known.map(&mut number).collect();
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            left.push((place, range, names));
        }
    }
    let mut chosen = Vec::new();
    while room > 0 {
        let score = |(place, range, names): &(Place, Range<usize>, Vec<usize>)| {
            let text = place.lines.span(range.clone());
            match selection {
                Selection::Random => xxh3_64(text.as_bytes()) as f32,
                _ => names.iter().map(|&name| worth[name]).sum::<f32>() / (text.len() + 40) as f32,
            }
        };
        let Some((best, _)) = left.iter().map(score).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let (place, range, names) = left.remove(best);
        for name in names {
            worth[name] *= 0.6;
        }
        room = room.saturating_sub(place.lines.span(range.clone()).len());
        chosen.push(Window::new(&place, range));
    }
    chosen
}

/// The windows above the cursor, the nearest first, as far as an adapter can hold them.
pub(super) fn above(context: &FileContext) -> Vec<Window> {
    let (lines, gap) = (&context.body().lines, context.body().gap);
    let windows = cut(lines, 0..gap, &|line| context.language().is_code(line)).into_iter().rev();
    let near = windows.take_while(|range| lines.start(gap) - lines.start(range.start) < ABOVE_BYTES);
    near.map(|range| Window::new(&Place { lines, line: range.start, path: None }, range)).collect()
}

/// The support windows for a file context, in the order in which to encode them: those at places like the cursor's, then
/// the file context's own, then the related files'.
pub(crate) fn support(
    context: &FileContext,
    tree: Option<&Tree>,
    project: &ProjectView,
    settings: &Adapt,
    head: &Head,
    fitted: &FittedWeights,
) -> Vec<Window> {
    let rarity = |name: &str| {
        head.vocabulary.encode(name).iter().map(|&token| fitted.rarity[token as usize]).fold(0.0, f32::max)
    };
    let priorities = priorities(context, tree, settings.selection, rarity);
    let (language, own, related) = (context.language(), &context.body().lines, &project.related.index);
    // A model that cannot copy from its prompt has only the support from which to learn what is imported.
    let is_code = &|line: &str| {
        if head.prompt_style.learns_imports { !language.is_comment(line) } else { language.is_code(line) }
    };
    let offer = |lines, range, path| {
        cut(lines, range, is_code).into_iter().map(move |range| (Place { lines, line: range.start, path }, range))
    };

    let mut windows = Vec::new();
    for place in similar(context, project, SIMILAR_PLACES) {
        // Windows fall into step within a few lines of wherever the cutting starts.
        let holding = cut(place.lines, place.lines.around(place.line, 60, 12), is_code)
            .into_iter()
            .find(|range| range.end > place.line);
        windows.extend(holding.map(|range| Window::new(&place, range)));
    }
    let room = settings.support_tokens * BYTES_A_TOKEN;
    windows.extend(choose(offer(own, 0..own.len(), None).collect(), &priorities, settings.selection, room));
    let others =
        related.files.iter().flat_map(|file| offer(&related.lines, file.lines.clone(), Some(file.path.as_path())));
    windows.extend(choose(others.collect(), &priorities, settings.selection, room / 2));
    let mut seen = FxHashSet::default();
    windows.retain(|window| seen.insert(window.id));
    windows
}
