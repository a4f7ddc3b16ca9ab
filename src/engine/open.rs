//! An open document: its text, and what has been shown in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::job::Trigger;
use super::view::Home;
use crate::decode::{Suggestion, Vetoes};
use crate::document::Document;
use crate::page::{Page, Site};
use crate::text::{self, is_subsequence};
use crate::workspace::Access;

/// How many renamed names, and how many dismissed lines, are remembered.
const VETOES: usize = 64;

/// The last suggestion, which stays while the user types along it.
#[derive(Debug, Clone)]
struct Trail {
    page: u64,
    /// The whole line as it would be after accepting.
    line: String,
    /// How much of it had been typed when it was made.
    typed: usize,
    confidence: f32,
    whole: bool,
}

pub(super) struct Open {
    pub home: Arc<Home>,
    /// As the editor named it, before links were followed.
    pub path: Option<PathBuf>,
    pub language_id: String,
    pub access: Access,
    /// The index's count of scans when the access was last checked.
    pub scans: u64,
    pub document: Arc<Document>,
    pub vetoes: Vetoes,
    /// Whether the index has yet to be told of the latest text.
    pub unindexed: bool,
    /// How completions were last asked for, which is how they will be next.
    pub habit: Trigger,
    page: Option<Arc<Page>>,
    trail: Option<Trail>,
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(VETOES));
    list.push(item);
}

impl Open {
    pub fn new(home: Arc<Home>, path: Option<PathBuf>, language_id: &str, access: Access, document: Document) -> Self {
        let (language_id, document, vetoes) = (language_id.into(), Arc::new(document), Vetoes::default());
        Self {
            home,
            path,
            language_id,
            access,
            scans: 0,
            document,
            vetoes,
            unindexed: true,
            habit: Trigger::Automatic,
            page: None,
            trail: None,
        }
    }

    pub fn site(&mut self, offset: usize) -> Site {
        let page = Page::at(&self.document, offset, self.access == Access::Full, self.page.as_ref());
        Site { page: self.page.insert(page).clone(), document: self.document.clone(), offset }
    }

    /// Lets go of all that only a document in use needs.
    pub fn rest(&mut self) {
        (self.page, self.trail) = (None, None);
        self.home.rest();
    }

    /// Applies an edit, and returns where it ends. Text that it leaves as it was does not count as edited.
    pub fn edit(&mut self, range: Range<usize>, inserted: &str) -> usize {
        let old = self.document.clone();
        let (changed, inserted) = text::difference(&old.text[range.clone()], inserted);
        let range = range.start + changed.start..range.start + changed.end;
        self.document = Arc::new(old.edited(range.clone(), inserted));
        self.unindexed = true;
        if !range.is_empty() && !inserted.is_empty() {
            self.note_renames(&old.text, range.clone(), inserted.len());
        }
        range.start + inserted.len()
    }

    /// Notes the old name if an edit changed nothing but one name into another, in one place or many.
    fn note_renames(&mut self, old: &str, range: Range<usize>, length: usize) {
        let widen = |text: &str, end: usize| {
            let bytes = text.as_bytes();
            text::word_start(&bytes[..range.start])
                ..end + bytes[end..].iter().take_while(|&&byte| text::is_word(byte)).count()
        };
        let new = &self.document.text;
        let (old, new) = (&old[widen(old, range.end)], &new[widen(new, range.start + length)]);
        let mut changes = text::names(old).zip(text::names(new)).filter(|(old, new)| old != new);
        let Some(first) = changes.next() else { return };
        if changes.all(|change| change == first)
            && text::names(old).count() == text::names(new).count()
            && first.0.len() > 2
            && !self.document.language.is_keyword(first.0)
        {
            self.vetoes.renamed.retain(|name| name != first.0 && name != first.1);
            remember(&mut self.vetoes.renamed, first.0.into());
        }
    }

    /// The rest of the last suggestion, if the user has only typed along it. Empty once a whole line has been typed out.
    pub fn along_trail(&self, site: &Site) -> Option<Vec<Suggestion>> {
        let trail =
            self.trail.as_ref().filter(|trail| trail.page == site.page.key && site.before().len() >= trail.typed)?;
        let rest = trail.line.strip_prefix(site.before()).filter(|rest| is_subsequence(site.after(), rest))?;
        match rest == site.after() {
            true => trail.whole.then(Vec::new),
            false => Some(vec![Suggestion { text: rest.into(), confidence: trail.confidence, whole: trail.whole }]),
        }
    }

    pub fn set_trail(&mut self, site: &Site, suggestion: Option<&Suggestion>) {
        self.trail = suggestion.map(|Suggestion { text, confidence, whole }| {
            let (line, typed) = (format!("{}{text}", site.before()), site.before().len());
            Trail { page: site.page.key, line, typed, confidence: *confidence, whole: *whole }
        });
    }

    /// Keeps the last suggestion from being made again on its line.
    pub fn dismiss(&mut self) {
        if let Some(trail) = self.trail.take() {
            remember(&mut self.vetoes.dismissed, (trail.page, trail.line));
        }
    }
}
