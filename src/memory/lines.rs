//! Source text in the form that the memory matches on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::{limits, text};
use crate::workspace::secrets::WITHHELD;

/// The line that stands where text was left out, so that no match crosses it.
const BREAK: &str = "\0";
/// The bit of an indent that says it is made of tabs.
const TABS: u8 = 0x80;

/// The lines of `source` without trailing space; `None` for each that is too long to learn from.
pub(crate) fn learnable(source: &str) -> impl Iterator<Item = Option<&str>> {
    text::lines(source).map(|line| (line.len() <= limits::LEARNED_LINE_BYTES).then(|| source[line].trim_end()))
}

/// Lines with their indents set aside and with no blank ones, so that layout and line ends never break a match.
/// No match goes into a value that was withheld.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Lines {
    /// Each line between two line feeds.
    text: String,
    /// Where each line starts, and then where the next would.
    starts: Vec<u32>,
    indents: Vec<u8>,
}

impl Default for Lines {
    fn default() -> Self {
        Self { text: "\n".into(), starts: vec![1], indents: Vec::new() }
    }
}

impl Lines {
    pub fn of(source: &str) -> Self {
        let mut lines = Self::default();
        lines.push_source(source);
        lines
    }

    fn push(&mut self, line: &str, indent: u8) {
        self.text.push_str(line);
        self.text.push('\n');
        self.starts.push(self.text.len() as u32);
        self.indents.push(indent);
    }

    pub fn push_break(&mut self) {
        self.push(BREAK, 0);
    }

    pub fn push_source(&mut self, source: &str) {
        for line in learnable(source) {
            match line {
                None => self.push_break(),
                Some("") => {}
                Some(line) => {
                    let indent = text::indent(line);
                    let kind = if indent.starts_with('\t') { TABS } else { 0 };
                    self.push(&line[indent.len()..], indent.len().min(usize::from(!TABS)) as u8 | kind);
                }
            }
        }
    }

    pub fn push_lines(&mut self, other: &Self, range: Range<usize>) {
        range.for_each(|index| self.push(other.line(index), other.indents[index]));
    }

    pub fn len(&self) -> usize {
        self.indents.len()
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn start(&self, line: usize) -> usize {
        self.starts[line] as usize
    }

    pub fn line(&self, index: usize) -> &str {
        &self.text[self.start(index)..self.start(index + 1) - 1]
    }

    /// Several lines, with the line feeds before and after them.
    pub fn span(&self, range: Range<usize>) -> &str {
        &self.text[self.start(range.start) - 1..self.start(range.end)]
    }

    /// The line that holds a byte. A line feed belongs to the line that it ends.
    pub fn line_of(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= offset).saturating_sub(1)
    }

    pub fn is_break(&self, index: usize) -> bool {
        self.line(index) == BREAK
    }

    /// Whether a line is a break or lacks a value.
    pub fn is_incomplete(&self, index: usize) -> bool {
        self.line(index).contains(WITHHELD)
    }

    /// A line's indent, as it was written.
    pub fn indent(&self, index: usize) -> String {
        let indent = self.indents[index];
        (if indent & TABS == 0 { " " } else { "\t" }).repeat(usize::from(indent & !TABS))
    }

    /// Up to `before` lines above `line` and `after` below it, stopping at breaks.
    pub fn around(&self, line: usize, before: usize, after: usize) -> Range<usize> {
        let above = (0..line).rev().take(before).take_while(|&index| !self.is_break(index)).count();
        let below = (line + 1..self.len()).take(after).take_while(|&index| !self.is_break(index)).count();
        line - above..line + 1 + below
    }

    /// Lines as source text again, each with its indent and a line feed.
    pub fn render(&self, range: Range<usize>) -> String {
        range.map(|index| format!("{}{}\n", self.indent(index), self.line(index).replace(WITHHELD, ""))).collect()
    }
}
