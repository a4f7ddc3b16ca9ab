//! An open document: its text, and what has been shown in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::job::Trigger;
use super::offers::Offers;
use super::view::Home;
use crate::document::Document;
use crate::page::{Page, Site};
use crate::text;
use crate::workspace::Access;

pub(super) struct Open {
    pub home: Arc<Home>,
    /// As the editor named it, before links were followed.
    pub path: Option<PathBuf>,
    pub language_id: String,
    pub access: Access,
    /// The index's count of scans when the access was last checked.
    pub scans: u64,
    pub document: Arc<Document>,
    pub offers: Offers,
    /// Whether the index has yet to be told of the latest text.
    pub unindexed: bool,
    /// How completions were last asked for, which is how they will be next.
    pub habit: Trigger,
    page: Option<Arc<Page>>,
}

impl Open {
    pub fn new(home: Arc<Home>, path: Option<PathBuf>, language_id: &str, access: Access, document: Document) -> Self {
        Self {
            home,
            path,
            language_id: language_id.into(),
            access,
            scans: 0,
            document: document.into(),
            offers: Offers::default(),
            unindexed: true,
            habit: Trigger::Automatic,
            page: None,
        }
    }

    pub fn site(&mut self, offset: usize) -> Site {
        let page =
            Page::at(&self.document, offset, matches!(self.access, Access::Full | Access::Apart), self.page.as_ref());
        Site { page: self.page.insert(page).clone(), document: self.document.clone(), offset }
    }

    /// Lets go of all that only a document in use needs.
    pub fn rest(&mut self) {
        self.page = None;
        self.offers.retire();
        self.home.rest();
    }

    /// Applies an edit, and returns where it ends. Text that it leaves as it was does not count as edited.
    pub fn edit(&mut self, range: Range<usize>, inserted: &str) -> usize {
        let old = self.document.clone();
        let (changed, inserted) = text::difference(&old.text[range.clone()], inserted);
        let range = range.start + changed.start..range.start + changed.end;
        self.document = Arc::new(old.edited(range.clone(), inserted));
        self.unindexed = true;
        self.offers.follow(&old, &self.document);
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
            self.offers.vetoes.rename(first.0, first.1);
        }
    }
}
