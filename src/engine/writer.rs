//! Writes line after line, each with the search that finishes one.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::adapt::{Adapter, Learner};
use crate::decode::evidence::Evidence;
use crate::decode::{Goal, Guess, Search, Spent};
use crate::document::Document;
use crate::error::Result;
use crate::memory::Shelf;
use crate::model::{Cache, Fitted, Model, Passage, Tokens};
use crate::page::{Page, Site};
use crate::runtime::Interrupt;
use crate::text;

/// A line that has been written.
pub(crate) struct Line {
    /// The cursor from which it was written.
    pub site: Site,
    /// What was added there.
    pub guess: Guess,
}

impl Line {
    /// All of it, with its indent.
    pub fn text(&self) -> String {
        format!("{}{}", self.site.before(), self.guess.text)
    }
}

pub(crate) struct Writer<'a> {
    pub model: &'a mut Model,
    pub cache: &'a mut Cache,
    pub adapter: Option<(&'a mut Adapter, &'a mut Learner)>,
    pub shelf: Option<&'a Shelf>,
    pub fitted: &'a Fitted,
    pub goal: Goal,
    pub deadline: Instant,
    pub interrupt: &'a Interrupt,
    /// The prompt up to the cursor, with all that has been written.
    pub passage: Passage,
    /// The document with all that has been written, and the cursor after that.
    pub site: Site,
}

impl Writer<'_> {
    /// Adds `text` at the cursor.
    pub fn put(&mut self, text: &str) {
        self.replace(0, text);
    }

    /// Puts `text` in place of the last `bytes` before the cursor.
    pub fn replace(&mut self, bytes: usize, text: &str) {
        let Site { document, offset, page } = &self.site;
        let (document, offset): (Arc<Document>, _) =
            (document.edited(offset - bytes..*offset, text).into(), offset - bytes + text.len());
        self.site = Site { page: Page::at(&document, offset, page.learnable, Some(page)), document, offset };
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
            adapter: self.adapter.as_mut().map(|(adapter, learner)| (&mut **adapter, &mut **learner)),
            evidence: Evidence::new(&self.site.page, self.shelf, Tokens::new(&head.vocabulary)),
            fitted: self.fitted,
            goal: self.goal,
            spent: Spent::default(),
        };
        search
            .run(&prompt, self.site.before(), self.deadline, self.interrupt, &|guesses, _| *found.lock() = guesses)?;
        let whole = found.into_inner().into_iter().filter(|guess| guess.whole.is_some());
        Ok(whole.map(|guess| Line { site: self.site.clone(), guess }).collect())
    }
}
