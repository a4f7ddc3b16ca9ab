//! Drafts a doc comment of one line for a function that has none.

use std::sync::Arc;

use super::{Insertion, quoted, remark};
use crate::document::Document;
use crate::engine::writer::Writer;
use crate::error::Result;
use crate::search::{Entry, words};
use crate::syntax::Definition;
use crate::text;
use crate::workspace::secrets;

/// How much of the prompt the examples may take, and the code of one of them, and the function's own.
const EXAMPLES_BYTES: usize = 2_000;
const EXAMPLE_BYTES: usize = 320;
const OWN_BYTES: usize = 600;


/// A function that lacks a doc comment.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub entry: Entry,
    /// Where the comment goes, and what stands before and after it.
    offset: usize,
    around: [String; 2],
}

impl Request {
    /// The undocumented definition whose head is on the line at `offset`. A comment needs a line of its own there.
    pub fn at(document: &Document, offset: usize) -> Option<Self> {
        let (source, language) = (&*document.text, document.language);
        let line = text::line_at(source, offset);
        let is_here = |found: &Definition| {
            let head_end = found.body.as_ref().map_or(found.range.end, |body| source[..body.start].trim_end().len());
            found.doc.is_none() && found.range.start <= line.end && line.start <= head_end.max(found.name.end)
        };
        let (entry, found) = Entry::within(document, line.clone()).into_iter().find(|(_, found)| is_here(found))?;
        let first = if language.docstrings { found.body?.start } else { found.range.start };
        let indent = source[text::line_at(source, first).start..first].trim_start_matches('\u{feff}');
        let [open, close] = language.doc.clone();
        indent.trim().is_empty().then(|| Self { entry, offset: first, around: [open, format!("{close}\n{indent}")] })
    }

    /// Each example with its summary, and then the function up to its own.
    pub fn prompt(&self, document: &Document, examples: &[Arc<Entry>]) -> String {
        let mut room = EXAMPLES_BYTES;
        // The name's words stand right before the sentence, where a small model will use them.
        let labelled = |entry: &Entry, bytes: usize| {
            let label = format!("Summary of \"{}\":", words::split(&entry.name).join(" "));
            format!("{}{} ", quoted(&entry.code, "", bytes), remark(document.language, &label))
        };
        let shown = examples.iter().map(|example| format!("{}{}\n\n", labelled(example, EXAMPLE_BYTES), example.summary));
        let mut shown: Vec<String> = shown.take_while(|text| room.checked_sub(text.len()).map(|left| room = left).is_some()).collect();
        shown.reverse();
        format!("\n{}{}", shown.concat(), labelled(&self.entry, OWN_BYTES))
    }

    /// Has `writer`, whose cursor is at the prompt's end, write the comment. `None` if it writes no sentence.
    pub fn write(&self, mut writer: Writer, document: &Document, examples: &[Arc<Entry>]) -> Result<Option<Insertion>> {
        writer.goal.lines = 3;
        let [open, close] = &self.around;
        // Nothing in the sentence may end the comment early, or run it on into the next line.
        let sentence = |line: &crate::engine::writer::Line| {
            let plain = line.guess.text.replace("*/", "* /").replace('\\', "/").replace("\"\"\"", "'");
            let plain = if document.language.docstrings { plain.replace('"', "'") } else { plain };
            Some(plain.trim().to_owned())
                .filter(|plain| plain.contains(' ') && secrets::credentials(plain.as_bytes()).is_empty())
        };
        let sentences: Vec<String> = writer.ends()?.iter().filter_map(sentence).collect();
        let tag = examples
            .iter()
            .map(|example| &example.tag)
            .rev()
            .max_by_key(|&tag| examples.iter().filter(|other| other.tag == *tag).count());
        Ok(sentences.first().map(|sentence| {
            let text = format!("{open}{}{sentence}{close}", tag.map_or("", |tag| tag));
            Insertion::new(&document.text, self.offset, &text, Vec::new())
        }))
    }
}
