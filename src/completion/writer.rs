//! Writes line after line, each with the search that finishes one.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::evidence::Evidence;
use super::{Goal, Hypothesis, Search, Spent};
use crate::adapt::{Adapter, AdapterGraphs};
use crate::base::{Result, text};
use crate::document::Document;
use crate::memory::{CursorContext, FileContext, ProjectView};
use crate::model::{FittedWeights, KvCache, Model, PromptText, Tokens};
use crate::runtime::Interrupt;

/// A line that has been written.
pub(crate) struct Line {
    /// The cursor from which it was written.
    pub cursor: CursorContext,
    /// What was added there.
    pub hypothesis: Hypothesis,
}

impl Line {
    /// All of it, with its indent.
    pub fn text(&self) -> String {
        format!("{}{}", self.cursor.before(), self.hypothesis.text)
    }
}

pub(crate) struct Writer<'a> {
    pub model: &'a mut Model,
    pub cache: &'a mut KvCache,
    pub adapter: Option<(&'a mut Adapter, &'a mut AdapterGraphs)>,
    pub project: Option<&'a ProjectView>,
    pub fitted: &'a FittedWeights,
    pub goal: Goal,
    pub deadline: Instant,
    pub interrupt: &'a Interrupt,
    /// The prompt up to the cursor, with all that has been written.
    pub passage: PromptText,
    /// The document with all that has been written, and the cursor after that.
    pub cursor: CursorContext,
}

impl Writer<'_> {
    /// Adds `text` at the cursor.
    pub fn put(&mut self, text: &str) {
        self.replace(0, text);
    }

    /// Puts `text` in place of the last `bytes` before the cursor.
    pub fn replace(&mut self, bytes: usize, text: &str) {
        let CursorContext { document, offset, context } = &self.cursor;
        let (document, offset): (Arc<Document>, _) =
            (document.edited(offset - bytes..*offset, text).into(), offset - bytes + text.len());
        self.cursor = CursorContext {
            context: FileContext::at(&document, offset, context.learnable, Some(context)),
            document,
            offset,
        };
        self.passage.text.replace_range(self.passage.text.len() - bytes.., text);
    }

    fn has_room(&self, tokens: usize) -> bool {
        tokens + Search::SLOTS / 4 < self.cache.capacity && Instant::now() < self.deadline
    }

    /// Ends the line, and indents the next as the model would. False if there is no room or time for one.
    pub fn start_line(&mut self) -> Result<bool> {
        let head = self.model.head.clone();
        let tokens = [self.passage.lead.clone(), head.vocabulary.encode(&self.passage.text)].concat();
        if !self.has_room(tokens.len()) {
            return Ok(false);
        }
        // A line end that is joined to the signs before it says nothing of the indent, which the search then spells.
        let last = &self.passage.text[text::line_at(&self.passage.text, self.passage.text.len())];
        if head.vocabulary.encode(&format!("{last}\n")).last() != Some(&head.vocabulary.line_end) {
            self.put("\n");
            return Ok(true);
        }
        // Other tokenizers join all but the last step of an indent to the line end before it.
        let mut end = head.vocabulary.line_end;
        self.model.scan(self.cache, &tokens, tokens.len() - 1, self.interrupt, |_, pass, row| {
            let logit = |token: &u32| pass.logits(row)[*token as usize];
            end = head.vocabulary.line_ends.iter().copied().max_by(|a, b| logit(a).total_cmp(&logit(b))).unwrap_or(end);
        })?;
        let end = String::from_utf8_lossy(head.vocabulary.bytes(end));
        let indent = text::indent(end.rsplit(['\n', '\r']).next().unwrap_or_default());
        let blank = if end.matches('\n').count() > 1 { "\n" } else { "" };
        self.put(&format!("\n{blank}{indent}{}", indent.chars().last().map(String::from).unwrap_or_default()));
        Ok(true)
    }

    /// The likeliest ways to finish the line, best first. None is put in yet.
    pub fn ends(&mut self) -> Result<Vec<Line>> {
        let (head, found) = (self.model.head.clone(), Mutex::new(Vec::new()));
        let prompt = self.passage.heal(&head.vocabulary, "");
        if !self.has_room(prompt.tokens.len()) {
            return Ok(Vec::new());
        }
        let search = Search {
            model: self.model,
            cache: self.cache,
            adapter: self.adapter.as_mut().map(|(adapter, graphs)| (&mut **adapter, &mut **graphs)),
            evidence: Evidence::new(&self.cursor.context, self.project, Tokens::new(&head.vocabulary)),
            fitted: self.fitted,
            goal: self.goal,
            spent: Spent::default(),
        };
        search.run(&prompt, self.cursor.before(), self.deadline, self.interrupt, &|hypotheses, _| {
            *found.lock() = hypotheses
        })?;
        let whole = found.into_inner().into_iter().filter(|hypothesis| hypothesis.whole.is_some());
        Ok(whole.map(|hypothesis| Line { cursor: self.cursor.clone(), hypothesis }).collect())
    }
}
