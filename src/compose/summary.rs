//! Drafts a doc comment of one line for a function that has none.

use std::sync::Arc;

use super::{Insertion, quoted, remark};
use crate::base::similarity::chrf;
use crate::base::{Result, text};
use crate::completion::{Writer, is_made_up};
use crate::document::Document;
use crate::document::syntax::Definition;
use crate::search::Entry;
use crate::search::words::{self, Term};

/// How much of the prompt the examples may take, and the code of one of them, and the function's own.
const EXAMPLES_BYTES: usize = 2_000;
const EXAMPLE_BYTES: usize = 320;
const OWN_BYTES: usize = 600;
/// How far below its first decorator a function may start.
const HEAD_BYTES: usize = 1_000;
/// What a sentence is chosen by: its likeness to the others, the share of its words that the code has, the share of the
/// name's words that it has, its probability, and whether it is a copy of an example other than the nearest.
const WEIGHTS: [f32; 5] = [0.77, 0.24, 0.09, 0.08, -0.06];

/// A function that lacks a doc comment.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub entry: Entry,
    /// Where the comment goes, and what stands before and after it.
    offset: usize,
    around: [String; 2],
}

impl Request {
    /// The undocumented definition whose head is on the line at `offset`, where its comment goes, and the indent there. A
    /// comment needs a line of its own.
    pub fn place(document: &Document, offset: usize) -> Option<(Definition, usize, &str)> {
        let (source, language) = (&*document.text, document.language);
        let line = text::line_at(source, offset);
        let is_here = |found: &Definition| {
            let head_end = found.body.as_ref().map_or(found.range.end, |body| source[..body.start].trim_end().len());
            found.doc.is_none() && found.range.start <= line.end && line.start <= head_end.max(found.name.end)
        };
        // The line may be a decorator, which the grammar puts before the function.
        let near = line.start..source.len().min(line.end + HEAD_BYTES);
        let found = document.tree(&|| false)?.definitions(language, source, near).into_iter().find(is_here)?;
        let first = if language.docstrings { found.body.as_ref()?.start } else { found.range.start };
        let indent = text::without_bom(&source[text::line_at(source, first).start..first]);
        indent.trim().is_empty().then_some((found, first, indent))
    }

    pub fn at(document: &Document, offset: usize) -> Option<Self> {
        let (wanted, offset, indent) = Self::place(document, offset)?;
        let (entry, _) =
            Entry::within(document, wanted.name.clone()).into_iter().find(|found| found.1.name == wanted.name)?;
        let [open, close] = document.language.doc.clone();
        Some(Self { entry, offset, around: [open, format!("{close}\n{indent}")] })
    }

    /// Each example with its summary, and then the function up to its own.
    pub fn prompt(&self, document: &Document, examples: &[Arc<Entry>]) -> String {
        let mut room = EXAMPLES_BYTES;
        // The name's words stand right before the sentence, where a small model will use them.
        let labelled = |entry: &Entry, bytes: usize| {
            let label = format!("Summary of \"{}\":", words::split(&entry.name).join(" "));
            format!("{}{} ", quoted(&entry.code, "", bytes), remark(document.language, &label))
        };
        let shown =
            examples.iter().map(|example| format!("{}{}\n\n", labelled(example, EXAMPLE_BYTES), example.summary));
        let mut shown: Vec<String> =
            shown.take_while(|text| room.checked_sub(text.len()).map(|left| room = left).is_some()).collect();
        shown.reverse();
        format!("\n{}{}", shown.concat(), labelled(&self.entry, OWN_BYTES))
    }

    /// `sentence` as it can stand in the comment: nothing in it ends that early. Where the examples start with their
    /// own names, as they do in Go, it starts with this one's.
    fn fitted(&self, sentence: &str, docstring: bool, examples: &[Arc<Entry>]) -> Option<String> {
        let plain = sentence.trim().replace("*/", "* /").replace('\\', "/");
        let plain = if docstring { plain.replace('"', "'") } else { plain };
        let (first, rest) = plain.split_once(' ').filter(|_| !is_made_up(&plain))?;
        let mut naming = examples.iter().filter(|example| example.summary.starts_with(&format!("{} ", example.name)));
        let is_name = naming.clone().count() * 2 > examples.len()
            && (first.eq_ignore_ascii_case(&self.entry.name) || naming.any(|example| example.name == first));
        Some(format!("{} {rest}", if is_name { &self.entry.name } else { first }))
    }

    /// Has `writer`, whose cursor is at the prompt's end, write the comment. `None` if it writes no sentence.
    ///
    /// The likeliest sentence is too often a copy of an example's. So several are written, with the memory and without
    /// it, and the one is taken that is most like the others and has most of the function's own words.
    pub fn write(&self, mut writer: Writer, document: &Document, examples: &[Arc<Entry>]) -> Result<Option<Insertion>> {
        writer.goal.lines = 3;
        let gated = writer.ends()?;
        (writer.project, writer.adapter, writer.goal.lines) = (None, None, 4);
        let (plain, most) = (writer.ends()?, gated.first().and_then(|best| best.hypothesis.whole).unwrap_or(1.0));
        let offered = gated.iter().map(|line| (&line.hypothesis.text, line.hypothesis.whole.unwrap_or(0.0) / most));
        let others = plain
            .iter()
            .map(|line| &line.hypothesis.text)
            .chain(examples.iter().take(2).map(|example| &example.summary));
        let mut sentences: Vec<(String, f32)> = Vec::new();
        for (sentence, probability) in offered.chain(others.map(|sentence| (sentence, 0.0))) {
            let new = self.fitted(sentence, document.language.docstrings, examples);
            sentences.extend(new.filter(|new| sentences.iter().all(|old| old.0 != *new)).map(|new| (new, probability)));
        }

        let (name, code) = (words::terms(&self.entry.name), words::terms(&self.entry.code));
        let shared = |some: &[Term], others: &[Term]| {
            some.iter().filter(|term| others.contains(term)).count() as f32 / some.len().max(1) as f32
        };
        let score = |(sentence, probability): &(String, f32)| {
            let agreement =
                sentences.iter().map(|other| chrf(sentence, &other.0) as f32).sum::<f32>() / sentences.len() as f32;
            let (own, copied) =
                (words::terms(sentence), examples.iter().position(|example| example.summary == *sentence));
            let features =
                [agreement, shared(&own, &code), shared(&name, &own), probability.sqrt(), f32::from(copied > Some(0))];
            features.into_iter().zip(WEIGHTS).map(|(feature, weight)| feature * weight).sum::<f32>()
        };
        let count = |tag: &str| examples.iter().filter(|example| example.tag == tag).count();
        let tag =
            examples.iter().map(|example| example.tag.as_str()).rev().max_by_key(|tag| count(tag)).unwrap_or_default();
        let ([open, close], best) = (&self.around, sentences.iter().max_by(|a, b| score(a).total_cmp(&score(b))));
        Ok(best.map(|best| {
            Insertion::new(&document.text, self.offset, &format!("{open}{tag}{}{close}", best.0), Vec::new())
        }))
    }
}
