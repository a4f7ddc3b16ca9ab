//! An open document: its text, and what has been shown in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::job::Trigger;
use super::offers::Offers;
use crate::completion::{DocumentHandle, Rejections};
use crate::document::Document;
use crate::document::edit::Edit;
use crate::memory::{CursorContext, FileContext};
use crate::workspace::Access;
use crate::workspace::edit_log::{EditJoiner, EditLog};

pub(super) struct OpenDocument {
    pub handle: Arc<DocumentHandle>,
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
    pub last_trigger: Trigger,
    context: Option<Arc<FileContext>>,
    /// Its root's, if other files may learn from it, and else one of its own.
    edit_log: Arc<Mutex<EditLog>>,
    joiner: EditJoiner,
}

impl OpenDocument {
    pub fn new(
        handle: Arc<DocumentHandle>,
        path: Option<PathBuf>,
        language_id: &str,
        access: Access,
        document: Document,
    ) -> Self {
        Self {
            handle,
            path,
            language_id: language_id.into(),
            access,
            scans: 0,
            document: document.into(),
            offers: Offers::default(),
            unindexed: true,
            last_trigger: Trigger::Automatic,
            context: None,
            edit_log: Arc::default(),
            joiner: EditJoiner::default(),
        }
    }

    pub fn cursor(&mut self, offset: usize) -> CursorContext {
        let context = FileContext::at(
            &self.document,
            offset,
            matches!(self.access, Access::Full | Access::Apart),
            self.context.as_ref(),
        );
        CursorContext { context: self.context.insert(context).clone(), document: self.document.clone(), offset }
    }

    /// Lets go of all that only a document in use needs.
    pub fn release(&mut self) {
        self.context = None;
        self.joiner.finish(&mut self.edit_log.lock(), self.handle.number, &self.document);
        self.offers.retire();
        self.handle.release();
    }

    /// Applies an edit, and returns where it ends. Text that it leaves as it was does not count as edited.
    pub fn edit(&mut self, range: Range<usize>, inserted: &str) -> usize {
        let edit = Edit::minimal(&self.document.text, range, inserted);
        let new = Arc::new(self.document.edited(edit.range.clone(), &edit.inserted));
        self.offers.follow(&self.document, &new);
        self.joiner.follow(&mut self.edit_log.lock(), self.handle.number, &edit, [&self.document, &new]);
        self.document = new;
        self.unindexed = true;
        edit.end()
    }

    /// Takes its changes out of the log that it has, and goes on in another.
    pub fn change_edit_log(&mut self, log: Arc<Mutex<EditLog>>) {
        self.edit_log.lock().forget(self.handle.number);
        self.edit_log = log;
    }

    /// What the user has dismissed or renamed away here.
    pub fn rejections(&self) -> Rejections {
        let mut rejections = self.offers.rejections.clone();
        for (old, new) in self.edit_log.lock().renames(self.handle.number) {
            rejections.rename(old, new);
        }
        rejections
    }
}
