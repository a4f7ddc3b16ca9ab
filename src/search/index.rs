//! Searches one workspace root. Nothing of it exists until the root is first searched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};
use xxhash_rust::xxh3::xxh3_64;

use super::Entry;
use super::adapter::Adapter;
use super::catalogue::{Catalogue, IndexedEntry, Match};
use super::encoder::Encoder;
use super::indexer::SearchIndexer;
use super::pool::{Lexicon, Query, Terms};
use crate::base::{Error, Progress, Report, Result, Settings, threads};
use crate::document::Document;
use crate::memory::Origin;
use crate::workspace::{self, Access, Root, Stamp, corpus};

/// How often a thread that gives way to completions looks whether it may go on.
const POLL: Duration = Duration::from_millis(40);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// The files have not all been read once.
    Reading,
    /// Vectors are being made, or the adapter tuned.
    Encoding,
    Ready,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// One thread.
    Gentle,
    /// All threads, because someone waits for the whole.
    Hurried,
}

pub(super) struct State {
    pub stage: Stage,
    pub pace: Pace,
    pub scan_at: Option<Instant>,
    /// Files that stood open, and that the next scan must look at whether or not they have changed.
    pub closed_buffers: BTreeSet<PathBuf>,
    /// Why there are no vectors, and when a query may have them tried again.
    pub fault: Option<(String, Instant)>,
    /// Whether the encoder is being downloaded, which cannot be interrupted.
    pub is_fetching: bool,
    /// Whether a query has left work to do.
    nudged: bool,
    /// How many queries are waiting for the files to be read.
    waiting: usize,
    progress: (String, u64, u64),
    closed: bool,
}

/// What the index and its indexer share.
pub(super) struct Shared {
    pub root: PathBuf,
    pub settings: Arc<Settings>,
    pub catalogue: RwLock<Catalogue>,
    pub encoder: OnceLock<Encoder>,
    pub state: Mutex<State>,
    changed: Condvar,
    is_typing: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Shared {
    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    /// Whether an open document may be searched.
    pub fn may_read(&self, path: &Path) -> bool {
        workspace::access(Some(&self.root), path) == Access::Full
    }

    pub fn report(&self, Progress { task, done, total }: Progress) {
        self.state.lock().progress = (task.into(), done, total);
    }

    /// Waits while completions are being asked for, unless a query waits for the files to be read. Fails once the index is gone.
    pub fn give_way(&self) -> Result<()> {
        while !self.state.lock().closed {
            let awaited = self.state.lock().waiting > 0;
            if awaited || !(self.is_typing)() {
                return Ok(());
            }
            std::thread::sleep(POLL);
        }
        Err(Error::Interrupted)
    }

    /// Waits for work, or until `alarm`, and says whether a scan is due. `None` once the index is gone.
    pub fn next_work(&self, alarm: Option<Instant>) -> Option<bool> {
        let mut state = self.state.lock();
        while !state.closed {
            let scan = state.scan_at.take_if(|due| *due <= Instant::now()).is_some();
            if scan
                || std::mem::take(&mut state.nudged)
                || state.stage != Stage::Ready
                || alarm.is_some_and(|at| at <= Instant::now())
            {
                state.stage = state.stage.min(Stage::Encoding);
                return Some(scan);
            }
            match state.scan_at.into_iter().chain(alarm).min() {
                Some(due) => drop(self.changed.wait_until(&mut state, due)),
                None => self.changed.wait(&mut state),
            }
        }
        None
    }
}

pub(super) fn indexed_entries(document: &Document, lexicon: &mut Lexicon) -> Vec<(IndexedEntry, Terms)> {
    let indexed = |(entry, _)| IndexedEntry { entry: Arc::new(entry), vectors: None }.with_terms(lexicon);
    Entry::all(document).into_iter().map(indexed).collect()
}

/// What is looked for.
#[derive(Clone, Copy)]
pub(crate) enum SearchQuery<'a> {
    /// Code that fits a description.
    Described(&'a str),
    /// Code like this.
    Like(&'a Entry),
}

pub(crate) struct SearchIndex {
    shared: Arc<Shared>,
    indexer: Option<JoinHandle<()>>,
}

impl SearchIndex {
    /// Starts on the files of `root`. It does no work while `is_typing` says so.
    pub fn start(
        root: Arc<Root>,
        settings: Arc<Settings>,
        is_typing: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let (fault, nudged, waiting, progress, closed) = Default::default();
        let state = State {
            stage: Stage::Reading,
            pace: Pace::Gentle,
            scan_at: Some(Instant::now()),
            closed_buffers: BTreeSet::new(),
            fault,
            is_fetching: false,
            nudged,
            waiting,
            progress,
            closed,
        };
        let shared = Arc::new(Shared {
            root: root.path.clone(),
            settings,
            catalogue: RwLock::new(Catalogue::new(Adapter::shipped()?)),
            encoder: OnceLock::new(),
            state: Mutex::new(state),
            changed: Condvar::new(),
            is_typing: Box::new(is_typing),
        });
        let theirs = shared.clone();
        Ok(Self {
            shared,
            indexer: Some(threads::spawn("search", threads::Priority::Background, move || {
                SearchIndexer::run(theirs, &root)
            })),
        })
    }

    /// Has it use every thread from now on.
    pub fn hurry(&self) {
        self.shared.state.lock().pace = Pace::Hurried;
    }

    /// Waits until it has reached `stage`, or until `deadline`.
    pub fn wait(&self, stage: Stage, deadline: Instant, report: Report) {
        let mut state = self.shared.state.lock();
        let for_files = usize::from(stage == Stage::Encoding);
        state.waiting += for_files;
        while (state.stage < stage || (stage == Stage::Ready && state.nudged)) && Instant::now() < deadline {
            if self.shared.changed.wait_until(&mut state, deadline.min(Instant::now() + 4 * POLL)).timed_out() {
                let (task, done, total) = &state.progress;
                if !task.is_empty() {
                    report(Progress { task, done: *done, total: *total });
                }
            }
        }
        state.waiting -= for_files;
    }

    /// Lets the open documents, and no others, stand in for their files.
    pub fn set_buffers(&self, buffers: &[(PathBuf, Arc<Document>)]) {
        let (catalogue, mut lexicon) = (&self.shared.catalogue, Lexicon::default());
        let is_closed =
            |path: &Path, origin| matches!(origin, Origin::Buffer(_)) && buffers.iter().all(|open| open.0 != path);
        let closed = catalogue.read().paths(is_closed);
        for path in &closed {
            // The scan that follows drops it again if it is hidden or too large.
            let file = path.symlink_metadata().ok().filter(|file| file.is_file() && self.shared.may_read(path));
            match file.and_then(|file| {
                Some((Origin::Disk(Stamp::of(&file)), indexed_entries(&corpus::read(path)?, &mut lexicon)))
            }) {
                Some((origin, indexed_entries)) => catalogue.write().put(path, origin, indexed_entries),
                None => drop(catalogue.write().remove(path)),
            }
        }
        let mut changed = false;
        for (path, document) in buffers {
            let origin = Origin::Buffer(xxh3_64(document.text.as_bytes()));
            let known = catalogue.read().origin(path);
            if !self.shared.may_read(path) {
                catalogue.write().remove(path);
            } else if known != Some(origin) {
                let is_generated = workspace::is_generated(path, &document.text);
                let indexed_entries = if is_generated { Vec::new() } else { indexed_entries(document, &mut lexicon) };
                catalogue.write().put(path, origin, indexed_entries);
                changed = true;
            }
        }
        self.shared.change(|state| {
            state.nudged |= state.fault.as_ref().map_or(changed, |fault| fault.1 <= Instant::now());
            state.scan_at = if closed.is_empty() { state.scan_at } else { Some(Instant::now()) };
            state.closed_buffers.extend(closed);
        });
    }

    /// The `wanted` definitions that match best, and whether vectors had a say.
    pub fn find(&self, sought: SearchQuery, wanted: impl Fn(&Path, &Entry) -> bool) -> Result<(Vec<Match>, bool)> {
        let encoder = self.shared.encoder.get().filter(|_| self.shared.catalogue.read().has_vectors());
        let (text, vector, adapter) = match sought {
            SearchQuery::Described(text) => (
                text.to_owned(),
                encoder.map(|encoder| encoder.query(text)),
                self.shared.catalogue.read().adapter.clone(),
            ),
            // The adapter was tuned on descriptions, and this is code.
            SearchQuery::Like(entry) => {
                let vector = encoder.map(|encoder| encoder.code(entry.title(), &entry.code));
                (format!("{} {}", entry.title(), entry.code), vector, Adapter::untrained().into())
            }
        };
        let query = Query { terms: Lexicon::default().query(&text), vector: vector.transpose()? };
        Ok((self.shared.catalogue.read().rank(&query, &adapter, wanted), encoder.is_some()))
    }

    /// Some `wanted` definitions, whatever they do.
    pub fn any(&self, most: usize, wanted: impl Fn(&Path, &Entry) -> bool) -> Vec<Arc<Entry>> {
        self.shared.catalogue.read().any(most, wanted)
    }

    /// How many definitions it holds, whether it has work left, and why it has no vectors if it cannot make any.
    pub fn condition(&self) -> (usize, bool, Option<String>) {
        let (count, state) = (self.shared.catalogue.read().len(), self.shared.state.lock());
        (
            count,
            state.stage != Stage::Ready || state.nudged || state.scan_at.is_some(),
            state.fault.clone().map(|fault| fault.0),
        )
    }
}

impl Drop for SearchIndex {
    fn drop(&mut self) {
        self.shared.change(|state| state.closed = true);
        // It stores what it has, and must not be in the middle of a pass when the process ends.
        if !self.shared.state.lock().is_fetching {
            self.indexer.take().map(JoinHandle::join);
        }
    }
}
