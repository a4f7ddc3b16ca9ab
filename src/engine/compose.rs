//! The engine's scaffolds and summaries.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Engine;
use crate::base::{Error, Result};
use crate::compose::{Action, Insertion, scaffold, summary};
use crate::document::{Document, Language};
use crate::memory::{CursorContext, FileContext};
use crate::runtime::Interrupt;
use crate::search::{Entry, SearchQuery, Stage};

/// How many examples are retrieved. The prompt takes as many as it has room for.
const EXAMPLES: usize = 8;
/// About how long writing takes. The search index leaves the CPU to it meanwhile.
const WRITING: Duration = Duration::from_secs(2);
/// How long a request waits for the workspace's files to be read for the first time.
const INDEX_WAIT: Duration = Duration::from_secs(2);

impl Engine {
    /// A document in which something can be written at a byte offset.
    fn document(&self, name: &str, offset: usize) -> Result<Arc<Document>> {
        let open = self.find(name)?;
        let open = open.lock();
        if let Some(refusal) = self.refusal_of(&open) {
            return Err(refusal.of(name));
        }
        match open.document.text.is_char_boundary(offset) {
            true => Ok(open.document.clone()),
            false => Err(Error::Input(format!("{name}: offset {offset} is not a place in the text"))),
        }
    }

    /// What can be written at a byte offset. It needs no model and no index.
    pub fn actions(&self, name: &str, offset: usize) -> Result<Vec<Action>> {
        self.actions_until(name, offset, &Interrupt::default())
    }

    /// [`Self::actions`], which gives none once `interrupt` is raised.
    pub(crate) fn actions_until(&self, name: &str, offset: usize, interrupt: &Interrupt) -> Result<Vec<Action>> {
        if self.refusal_of(&self.find(name)?.lock()).is_some() {
            return Ok(Vec::new());
        }
        let document = self.document(name, offset)?;
        if document.tree(&|| interrupt.check().is_err()).is_none() {
            return Ok(Vec::new());
        }
        let scaffold = scaffold::Request::at(&document, offset).map(|_| Action::Scaffold);
        Ok(scaffold
            .or_else(|| summary::Request::place(&document, offset).map(|_| Action::Summary))
            .into_iter()
            .collect())
    }

    /// The definitions in a document's root and language that are nearest to what is sought, the best first.
    fn examples(&self, name: &str, sought: SearchQuery, wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Arc<Entry>>> {
        let open = self.find(name)?;
        let (path, language) =
            Some(open.lock()).map(|open| (open.path.clone(), open.document.language)).expect("it is there");
        let root = path.and_then(|path| self.roots.lock().holding(&path)).filter(|_| self.settings().memory.enabled);
        let Some(search_index) = root.map(|root| self.search_index(&root)).transpose()? else { return Ok(Vec::new()) };
        search_index.wait(Stage::Encoding, Instant::now() + INDEX_WAIT, &|_| ());
        self.scheduler.reserve_cpu(WRITING);
        let is_example = |path: &Path, entry: &Entry| {
            wanted(entry) && Language::of_file(path).is_some_and(|found| found.name == language.name)
        };
        let mut examples: Vec<Arc<Entry>> =
            search_index.find(sought, is_example)?.0.into_iter().map(|found| found.entry).collect();
        examples.dedup_by(|a, b| a.code == b.code);
        examples.truncate(EXAMPLES);
        // While only words are matched there may be no match, and any example still shows the style.
        Ok(if examples.is_empty() { search_index.any(EXAMPLES, is_example) } else { examples })
    }

    /// Writes a scaffold for the comment at a byte offset, or a doc comment for the function whose head is there. The
    /// document is left as it is. `None` if nothing that the model wrote fits.
    pub fn compose(&self, name: &str, offset: usize, action: Action) -> Result<Option<Insertion>> {
        self.compose_after(name, offset, action, true).map(|composed| composed.0)
    }

    /// [`Self::compose`], with the examples that it was given if it was to `retrieve` any.
    pub(crate) fn compose_after(
        &self,
        name: &str,
        offset: usize,
        action: Action,
        retrieve: bool,
    ) -> Result<(Option<Insertion>, Vec<Arc<Entry>>)> {
        let refused = |why: &str| Error::Input(format!("{name}: {why}"));
        let document = self.document(name, offset)?;
        if !document.language.has_grammar() {
            return Err(refused(
                "attune has no grammar for its language, and writes code and doc comments only with one",
            ));
        }
        if document.tree(&|| false).is_none() {
            return Err(refused("it is too large or too slow to parse, and so counts as plain text"));
        }
        let examples = |sought, wanted: &dyn Fn(&Entry) -> bool| {
            if retrieve { self.examples(name, sought, wanted) } else { Ok(Vec::new()) }
        };
        match action {
            Action::Scaffold => {
                let request = scaffold::Request::at(&document, offset);
                let request =
                    request.ok_or_else(|| refused("there is no comment on that line that describes missing code"))?;
                let found = examples(SearchQuery::Described(&request.description), &request.wants(&document))?;
                let (examples, request) = (found.clone(), request.clone());
                let written = self.task(name, request.end, move |completer, snapshot, interrupt| {
                    if !Arc::ptr_eq(&snapshot.cursor.document, &document) {
                        return Ok(None);
                    }
                    let prompt = request.prompt(&snapshot.cursor, &examples);
                    completer.write(snapshot, prompt, snapshot.cursor.clone(), interrupt, |writer| {
                        request.write(writer, &examples)
                    })
                });
                Ok((written?, found))
            }
            Action::Summary => {
                let request = summary::Request::at(&document, offset);
                let request =
                    request.ok_or_else(|| refused("no function without a doc comment starts on that line"))?;
                let found = examples(SearchQuery::Like(&request.entry), &Entry::is_described)?;
                let (examples, request) = (found.clone(), request.clone());
                let written = self.task(name, offset, move |completer, snapshot, interrupt| {
                    // The memory reads the prompt as its file context, and so can carry a summary over with the names swapped.
                    let prompt = request.prompt(&document, &examples);
                    let context = Arc::new(Document::new(&prompt, document.language));
                    let cursor = CursorContext {
                        context: FileContext::whole(&context),
                        offset: prompt.len(),
                        document: context,
                    };
                    completer.write(snapshot, prompt, cursor, interrupt, |writer| {
                        request.write(writer, &document, &examples)
                    })
                });
                Ok((written?, found))
            }
        }
    }
}
