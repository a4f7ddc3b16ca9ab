//! The engine: open documents, their roots, and the worker that completes them.
//!
//! It takes byte offsets and gives plain data. The server, the command line and the benchmarks all call it.

mod completer;
mod compose;
mod job;
mod offers;
mod open_document;
mod pending;
mod refusal;
mod roots;
mod scheduler;
mod search;
mod status;
mod worker;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::base::clock::Clock;
use crate::completion::evidence::feature_names;
use crate::completion::explain::Explanation;
use dashmap::DashMap;
pub use job::Trigger;
use parking_lot::{Mutex, RwLock};
pub use pending::{Answer, CancelOnDrop, Origin, Pending};
pub use refusal::Refusal;
pub use status::{Phase, Status};

use self::completer::Completer;
use self::job::Job;
use self::open_document::OpenDocument;
use self::pending::State;
use self::roots::Roots;
use self::scheduler::Scheduler;
use self::worker::Worker;
use crate::base::{Error, Result, Settings, limits, text, threads};
use crate::completion::{DocumentHandle, Snapshot};
use crate::document::{Document, Language};
use crate::model::FittedWeights;
use crate::runtime::Interrupt;
use crate::workspace::{self, Access};

/// How often one who waits for the worker looks whether the model is being fetched.
const POLL: Duration = Duration::from_millis(50);
/// Closing a document of this size frees enough memory to be worth giving back to the system.
const LARGE_BYTES: usize = 128 << 10;

/// Completes lines in the documents that are opened in it. Documents are named by any string that the caller likes.
///
/// The model is loaded in the background when it is first needed, and the memory answers until then.
pub struct Engine {
    documents: DashMap<String, Arc<Mutex<OpenDocument>>>,
    /// The documents that were past a limit, until they are closed.
    refused: DashMap<String, Refusal>,
    roots: Mutex<Roots>,
    configuration: RwLock<(Arc<Settings>, Arc<FittedWeights>)>,
    /// The document that was last edited or asked about.
    in_use: Mutex<Option<Arc<Mutex<OpenDocument>>>>,
    numbers: AtomicU64,
    scheduler: Arc<Scheduler>,
    worker: Option<JoinHandle<()>>,
}

fn configuration(settings: Settings) -> Result<(Arc<Settings>, Arc<FittedWeights>)> {
    let fitted = FittedWeights::load(&settings, feature_names())?;
    Ok((Arc::new(settings), Arc::new(fitted)))
}

impl Engine {
    /// Starts an engine with no roots and no documents.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_listener(settings, |_| ())
    }

    /// As [`Engine::new`], with a `listener` that is told of each change of [`Status`]. It must not call the engine.
    pub fn with_listener(settings: Settings, listener: impl Fn(&Status) + Send + Sync + 'static) -> Result<Self> {
        let (configuration, scheduler) = (
            RwLock::new(configuration(settings)?),
            Arc::new(Scheduler::new(Clock::System, status::StatusReporter::new(listener))),
        );
        let (theirs, roots) = (scheduler.clone(), Mutex::new(Roots::new(scheduler.clone())));
        let worker = Some(threads::spawn("worker", threads::Priority::Low, move || Worker::run(theirs)));
        Ok(Self {
            documents: DashMap::new(),
            refused: DashMap::new(),
            roots,
            configuration,
            in_use: Mutex::default(),
            numbers: AtomicU64::new(0),
            scheduler,
            worker,
        })
    }

    /// The settings in force.
    pub fn settings(&self) -> Arc<Settings> {
        self.configuration.read().0.clone()
    }

    /// Changes the settings. On an error the old ones stay.
    pub fn configure(&self, settings: Settings) -> Result<()> {
        let old = self.settings();
        if *old != settings {
            let reassign_roots = (old.enabled, old.memory.enabled) != (settings.enabled, settings.memory.enabled);
            let search_differs = (&old.search, old.offline) != (&settings.search, settings.offline);
            *self.configuration.write() = configuration(settings)?;
            if search_differs {
                self.roots.lock().forget_search();
            }
            self.scheduler.abandon(|_| true);
            for open in self.documents.iter() {
                open.lock().release();
            }
            if reassign_roots {
                self.roots.lock().forget();
                self.reassign_roots();
            }
        }
        Ok(())
    }

    /// Sets the workspace's root folders. Each has a memory of its own, which no other sees.
    pub fn set_roots(&self, folders: impl IntoIterator<Item = PathBuf>) {
        if self.roots.lock().set(folders) {
            self.reassign_roots();
        }
    }

    fn reassign_roots(&self) {
        self.scheduler.abandon(|_| true);
        for open in self.documents.iter() {
            let mut open = open.lock();
            open.change_edit_log(Arc::default());
            (open.handle, open.access) = self.handle(open.path.as_deref());
            self.choose_edit_log(&mut open);
            open.unindexed = true;
            Self::release(&mut open);
        }
    }

    fn handle(&self, path: Option<&Path>) -> (Arc<DocumentHandle>, Access) {
        let (settings, mut roots) = (self.settings(), self.roots.lock());
        let root = path.and_then(|path| roots.holding(path));
        let access = path.map_or(Access::Full, |path| workspace::access(root.as_deref(), path));
        let real = path.map(workspace::resolve);
        let remembers = settings.enabled && settings.memory.enabled && access != Access::Secret;
        let indexer = root.filter(|_| remembers).map(|root| roots.indexer(&root, real.as_deref()));
        (Arc::new(DocumentHandle::new(self.numbers.fetch_add(1, Ordering::Relaxed), real, indexer)), access)
    }

    fn choose_edit_log(&self, open: &mut OpenDocument) {
        let mut roots = self.roots.lock();
        let is_shared = open.access == Access::Full && open.handle.indexer.is_some();
        let root = open.path.as_deref().filter(|_| is_shared).and_then(|path| roots.holding(path));
        open.change_edit_log(root.map(|root| roots.edit_log(&root)).unwrap_or_default());
    }

    /// Opens a document, or replaces an open one. `path` is where it is saved, if anywhere; `language_id` is the
    /// editor's name for its language, or empty to go by the path.
    pub fn open(&self, name: &str, path: Option<&Path>, language_id: &str, text: &str) -> Result<()> {
        self.close(name);
        if text.len() > limits::DOCUMENT_BYTES {
            return Err(self.refuse(name, Refusal::TooLarge));
        }
        if self.documents.len() >= limits::OPEN_DOCUMENTS {
            return Err(self.refuse(name, Refusal::TooMany));
        }
        let (handle, access) = self.handle(path);
        let file = path.unwrap_or(Path::new(name));
        let document = Document::new(text, Language::detect(language_id, file));
        let language_id = if language_id.is_empty() { Language::id_of_file(file) } else { language_id.into() };
        let mut open = OpenDocument::new(handle, path.map(Path::to_owned), &language_id, access, document);
        self.choose_edit_log(&mut open);
        Self::release(&mut open);
        // Where the cursor is is not known yet, and the end of the text hides least of it.
        let snapshot = self.snapshot(name, &mut open, text.len()).ok().flatten();
        let (settings, wanted) = (self.settings(), self.refusal_of(&open).is_none());
        self.documents.insert(name.into(), Arc::new(Mutex::new(open)));
        self.focus(name)?;
        if let Some(snapshot) = snapshot {
            self.scheduler.opened(snapshot);
        }
        if wanted && self.status().phase == Phase::Idle {
            self.scheduler.reporter.loading(None);
            self.scheduler.queue_task(settings, Box::new(|_, _| Ok(())));
        }
        Ok(())
    }

    fn refuse(&self, name: &str, refusal: Refusal) -> Error {
        self.close(name);
        self.refused.insert(name.into(), refusal);
        refusal.of(name)
    }

    /// Closes a document. The memory goes back to its file on disk.
    pub fn close(&self, name: &str) {
        self.refused.remove(name);
        let Some((_, open)) = self.documents.remove(name) else { return };
        self.in_use.lock().take_if(|in_use| Arc::ptr_eq(in_use, &open));
        let handle = open.lock().handle.clone();
        self.scheduler.abandon(|snapshot| snapshot.handle.number == handle.number);
        if let (Some(indexer), Some(path)) = (&handle.indexer, &handle.path) {
            indexer.set_buffer(path, None);
        }
        if open.lock().document.text.len() >= LARGE_BYTES {
            drop(open);
            threads::release_memory_soon();
        }
    }

    /// The text of an open document.
    pub fn text(&self, name: &str) -> Option<Arc<str>> {
        Some(self.documents.get(name)?.lock().document.text.clone())
    }

    fn find(&self, name: &str) -> Result<Arc<Mutex<OpenDocument>>> {
        self.documents.get(name).map(|open| open.clone()).ok_or_else(|| self.absence(name).of(name))
    }

    /// Why a document is not among the open ones.
    fn absence(&self, name: &str) -> Refusal {
        let otherwise = if self.settings().enabled { Refusal::NotOpen } else { Refusal::Paused };
        self.refused.get(name).map_or(otherwise, |refusal| *refusal)
    }

    /// Why a document gets no suggestions; `None` if it gets them.
    pub fn refusal(&self, name: &str) -> Option<Refusal> {
        self.find(name).map_or_else(|_| Some(self.absence(name)), |open| self.refusal_of(&open.lock()))
    }

    /// Whether a document gets suggestions without being learned from, as one that is ignored does.
    pub fn is_unlearned(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|open| {
            let mut open = open.lock();
            self.check_access(&mut open);
            open.access == Access::CompleteOnly
        })
    }

    /// The id that `disabled_languages` knows an open document's language by, and that language.
    pub(crate) fn language(&self, name: &str) -> Result<(String, &'static Language)> {
        let open = self.find(name)?;
        let open = open.lock();
        Ok((open.language_id.clone(), open.document.language))
    }

    /// Finds a document and makes it the one in use. The one before it goes to the index as it now stands.
    fn focus(&self, name: &str) -> Result<Arc<Mutex<OpenDocument>>> {
        let open = self.find(name)?;
        let before = self.in_use.lock().replace(open.clone());
        if let Some(before) = before.filter(|before| !Arc::ptr_eq(before, &open)) {
            Self::release(&mut before.lock());
        }
        Ok(open)
    }

    fn release(open: &mut OpenDocument) {
        open.release();
        if let (Some(indexer), Some(path), true) =
            (&open.handle.indexer, &open.handle.path, std::mem::take(&mut open.unindexed))
        {
            indexer.set_buffer(path, (open.access == Access::Full).then(|| open.document.text.clone()));
        }
    }

    fn refusal_of(&self, open: &OpenDocument) -> Option<Refusal> {
        let settings = self.settings();
        if open.access == Access::Secret {
            Some(Refusal::Secret)
        } else if !settings.enabled {
            Some(Refusal::Paused)
        } else {
            settings.disabled_languages.contains(&open.language_id).then_some(Refusal::Language)
        }
    }

    /// An ignore file may have changed whenever the disk has been scanned.
    fn check_access(&self, open: &mut OpenDocument) {
        let scans = open.handle.indexer.as_ref().map_or(0, |indexer| indexer.scans());
        if let (Some(path), true) = (&open.path, std::mem::replace(&mut open.scans, scans) != scans) {
            let access = workspace::access(self.roots.lock().holding(path).as_deref(), path);
            if std::mem::replace(&mut open.access, access) != access {
                open.unindexed = true;
                self.choose_edit_log(open);
            }
        }
    }

    /// `None` if the document gets no completions.
    fn snapshot(&self, name: &str, open: &mut OpenDocument, offset: usize) -> Result<Option<Snapshot>> {
        if !open.document.text.is_char_boundary(offset) {
            return Err(Error::Input(format!("{name}: offset {offset} is not a place in the text")));
        }
        if text::line_at(&open.document.text, offset).len() > limits::LINE_BYTES {
            return Err(Error::Input(format!(
                "{name}: the line is longer than the limit of {} bytes",
                limits::LINE_BYTES
            )));
        }
        self.check_access(open);
        if self.refusal_of(open).is_some() {
            return Ok(None);
        }
        let ((settings, fitted), generation) = (self.configuration.read().clone(), open.handle.generation());
        Ok(Some(Snapshot { handle: open.handle.clone(), cursor: open.cursor(offset), settings, fitted, generation }))
    }

    /// Replaces a range of bytes, and starts on the completion at the end of the new text. A document that outgrows
    /// the limit is closed.
    pub fn edit(&self, name: &str, range: Range<usize>, inserted: &str) -> Result<()> {
        let shared = self.focus(name)?;
        let mut open = shared.lock();
        let removed = open.document.text.get(range.clone());
        let removed =
            removed.ok_or_else(|| Error::Input(format!("{name}: {range:?} is not a range of the text")))?.len();
        if open.document.text.len() - removed + inserted.len() > limits::DOCUMENT_BYTES {
            drop(open);
            return Err(self.refuse(name, Refusal::TooLarge));
        }
        let cursor = open.edit(range, inserted);
        // A line that is too long is refused when it is asked about.
        if let Ok(Some(snapshot)) = self.snapshot(name, &mut open, cursor) {
            // On a blank line the time is better spent on the prompt.
            let wanted = open.offers.rest(&snapshot).is_none() && !snapshot.cursor.before().trim().is_empty();
            let job = wanted.then(|| Arc::new(Job::new(snapshot.clone(), open.last_trigger, &self.scheduler.clock)));
            self.scheduler.edited(snapshot, job);
        }
        Ok(())
    }

    /// Asks for the rest of the line at a byte offset, and returns at once. It pre-empts all older work.
    pub fn request(&self, name: &str, offset: usize, trigger: Trigger) -> Result<Pending> {
        let (since, shared) = (self.scheduler.clock.now(), self.focus(name)?);
        let mut open = shared.lock();
        let Some(snapshot) = self.snapshot(name, &mut open, offset)? else {
            return Ok(Pending(State::Ready(Answer::none())));
        };
        if trigger != Trigger::Explicit {
            open.last_trigger = trigger;
        }
        if let Some(suggestions) = open.offers.rest(&snapshot).filter(|_| trigger != Trigger::Explicit) {
            self.scheduler.edited(snapshot, None);
            return Ok(Pending(State::Ready(Answer::instant(suggestions, Origin::Reuse))));
        }
        drop(open);
        Ok(Pending(State::Searching {
            job: self.scheduler.submit(Job::new(snapshot, trigger, &self.scheduler.clock)),
            open: shared,
            since,
        }))
    }

    /// [`Engine::request`], and then [`Pending::wait`].
    pub fn complete(&self, name: &str, offset: usize, trigger: Trigger) -> Result<Answer> {
        self.request(name, offset, trigger).map(Pending::wait)
    }

    /// Keeps the document's last suggestion from being made again, unless it is asked for explicitly. Once the user has typed
    /// past it, their line gets suggestions again.
    pub fn dismiss(&self, name: &str) -> Result<()> {
        self.find(name).map(|open| open.lock().offers.dismiss())
    }

    /// Notes that the document's last suggestion is being accepted, so that undoing it dismisses it. This is needed only
    /// if it goes in key by key.
    pub fn accept(&self, name: &str) -> Result<()> {
        self.find(name).map(|open| open.lock().offers.accept())
    }

    /// Loads the model, and waits for that however long its download takes.
    pub fn load(&self) -> Result<()> {
        let (reply, result) = mpsc::channel();
        let task = move |completer: Result<&mut Completer>, _: &Interrupt| {
            reply.send(completer.map(drop)).ok();
            Ok(())
        };
        self.scheduler.queue_task(self.settings(), Box::new(task));
        result.recv().unwrap_or_else(|_| Err(Error::internal()))
    }

    /// Runs `work` on the worker for a cursor, and waits for it. A request interrupts it, and it starts again
    /// afterwards. It fails at once while the model is being fetched.
    fn task<T: Send + 'static>(
        &self,
        name: &str,
        offset: usize,
        work: impl Fn(&mut Completer, &Snapshot, &Interrupt) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let snapshot = self.snapshot(name, &mut self.focus(name)?.lock(), offset)?;
        let snapshot = snapshot.ok_or_else(|| self.refusal(name).unwrap_or(Refusal::Paused).of(name))?;
        let (reply, result) = mpsc::channel();
        let settings = snapshot.settings.clone();
        let task = move |completer: Result<&mut Completer>, interrupt: &Interrupt| {
            let outcome = completer.and_then(|completer| work(completer, &snapshot, interrupt));
            let for_worker = match &outcome {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(Error::Runtime(cause)) => Err(Error::Runtime(cause.clone())),
                _ => Ok(()),
            };
            reply.send(outcome).ok();
            for_worker
        };
        self.scheduler.queue_task(settings, Box::new(task));
        loop {
            match (result.recv_timeout(POLL), self.status()) {
                (Ok(outcome), _) => return outcome,
                (Err(mpsc::RecvTimeoutError::Disconnected), _) => return Err(Error::internal()),
                (_, Status { message, percent: Some(percent), .. }) => {
                    return Err(Error::Unavailable(format!(
                        "the model is not ready ({message}, {percent}%); try again once it is"
                    )));
                }
                _ => {}
            }
        }
    }

    /// Blocks until the model is loaded and the index, the prompt and the adapter are all ready for a cursor, as they
    /// would be after a pause there. Fails with the cause if the model cannot be loaded.
    pub fn settle(&self, name: &str, offset: usize) -> Result<()> {
        self.scheduler.abandon(|_| true);
        self.refusal(name).map_or_else(|| self.load(), |refusal| Err(refusal.of(name)))?;
        self.task(name, offset, |completer, snapshot, interrupt| {
            if let Some(indexer) = &snapshot.handle.indexer {
                indexer.wait();
            }
            completer.warm_up(snapshot, interrupt)?;
            while completer.learn(snapshot, true, interrupt)? {}
            Ok(())
        })
    }

    /// Shows what was learned for a cursor, and what each part makes of `text` as the rest of the line there.
    pub fn explain(&self, name: &str, offset: usize, text: &str) -> Result<Explanation> {
        let text = text.to_owned();
        self.task(name, offset, move |completer, snapshot, interrupt| completer.explain(snapshot, &text, interrupt))
    }

    /// What the model is doing.
    pub fn status(&self) -> Status {
        self.scheduler.reporter.status()
    }

    /// Tells the listener the status again, for a front end to look at what else may have changed.
    pub(crate) fn repeat_status(&self) {
        self.scheduler.reporter.repeat();
    }

    /// How many files the memory holds.
    pub fn indexed_files(&self) -> usize {
        self.roots.lock().indexers().map(|indexer| indexer.files()).sum()
    }

    /// Whether the memory has yet to catch up with changes.
    pub fn is_indexing(&self) -> bool {
        self.roots.lock().indexers().any(|indexer| indexer.is_behind())
    }

    /// Whether any work is running or waiting, in the background too.
    pub fn is_busy(&self) -> bool {
        self.is_indexing() || self.roots.lock().is_search_behind() || !self.scheduler.is_idle()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // The runtime must not be in the middle of a pass when the process ends.
        if self.scheduler.close() {
            self.worker.take().map(JoinHandle::join);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_the_worker_fails_its_own_work_alone() {
        let (engine, text) = (
            Engine::new(Settings { threads: 1, budget_ms: 60_000, ..Settings::default() }).unwrap(),
            "import numpy as",
        );
        engine.open("a.py", None, "", text).unwrap();
        engine.load().unwrap();
        assert!(engine.task::<()>("a.py", 0, |_, _, _| panic!("injected")).is_err());
        let answer = engine.complete("a.py", text.len(), Trigger::Explicit).unwrap();
        assert_eq!((answer.origin, &*answer.suggestions[0].text), (Origin::Model, " np"));
    }
}
