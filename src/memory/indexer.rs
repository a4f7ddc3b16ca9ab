//! The thread that keeps one root's index up to date.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::Dialect;
use super::project::Project;
use super::project_view::{ProjectView, Source};
use super::stored::WORTH_STORING_BYTES;
use crate::base::{limits, threads};
use crate::workspace::Root;
use crate::workspace::corpus::Sample;
use crate::workspace::stored::{self, Store};

/// How much of a new workspace is indexed first, so that answers need not wait for the whole.
const FIRST_BYTES: usize = 2 << 20;
/// Changes on disk come in bursts, and are read once this long has passed since the first.
const DISK_DELAY: Duration = Duration::from_millis(200);

/// The delay is at least this many times the last update, up to a limit, so that a busy disk cannot keep the thread busy.
const SCAN_REST: u32 = 10;
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How long after its cache was deleted a large root is indexed and cached anew. Files often go in several bursts.
const STORE_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
struct State {
    sources: [Source; 2],
    /// Counts the changes to what [`Indexer::other_files`] gives.
    generation: u64,
    scans: u64,
    /// Buffers that have not been indexed yet. Their old text is hidden at once.
    waiting: BTreeMap<PathBuf, Option<Arc<str>>>,
    in_progress: Vec<PathBuf>,
    focus: Option<PathBuf>,
    scan_at: Option<Instant>,
    disk_delay: Duration,
    busy: bool,
    /// Whether anything has been published.
    begun: bool,
    /// Whether the whole of a large root is being indexed.
    long: bool,
    closed: bool,
}

impl State {
    fn is_behind(&self) -> bool {
        self.busy || self.scan_at.is_some() || !self.waiting.is_empty()
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

/// A handle on the thread, which ends when the handle is dropped.
pub(crate) struct Indexer(Arc<Shared>);

impl Indexer {
    /// Starts on the files of `root` that are nearest to `focus`. `published` is called after each update.
    pub fn start(root: Arc<Root>, focus: Option<&Path>, published: impl Fn() + Send + 'static) -> Self {
        let (scan_at, focus) = (Some(Instant::now()), focus.map(Path::to_owned));
        let state = State { scan_at, focus, disk_delay: DISK_DELAY, ..State::default() };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let (theirs, watched) = (shared.clone(), shared.clone());
        threads::spawn("indexer", threads::Priority::Background, move || {
            theirs.run(Project::new(&root, move || watched.scan_soon()), &published)
        });
        Self(shared)
    }

    /// Lets an open buffer override its file, or with `None` returns to the file.
    pub fn set_buffer(&self, path: &Path, text: Option<Arc<str>>) {
        let mut state = self.0.state.lock();
        if text.is_some() {
            state.focus = Some(path.to_owned());
        }
        state.waiting.insert(path.to_owned(), text);
        state.generation += 1;
        self.0.changed.notify_all();
    }

    pub fn generation(&self) -> u64 {
        self.0.state.lock().generation
    }

    /// How often the disk has been scanned.
    pub fn scans(&self) -> u64 {
        self.0.state.lock().scans
    }

    /// Everything indexed so far, without the file at `own`, for a document that the `suiting` dialects suit.
    pub fn view(&self, own: Option<&Path>, suiting: &[Dialect]) -> ProjectView {
        let state = self.0.state.lock();
        let mut rest = state.sources.clone();
        for path in state.waiting.keys().chain(&state.in_progress).map(PathBuf::as_path).chain(own) {
            for source in rest.iter_mut() {
                source.hide(path);
            }
        }
        ProjectView::new(rest, suiting)
    }

    /// How many files are indexed.
    pub fn files(&self) -> usize {
        self.0.state.lock().sources.iter().map(|source| source.visible().count()).sum()
    }

    pub fn is_behind(&self) -> bool {
        self.0.state.lock().is_behind()
    }

    /// Waits for the index to be up to date.
    pub fn wait(&self) {
        self.0.changed.wait_while(&mut self.0.state.lock(), |state| state.is_behind());
    }

    /// Waits up to `patience` for the quick updates: the nearest files of a new root, and edited buffers
    /// other than `own`.
    pub fn wait_for_first(&self, own: Option<&Path>, patience: Duration) {
        let others =
            |state: &State| state.in_progress.iter().chain(state.waiting.keys()).any(|path| Some(&**path) != own);
        let soon = |state: &mut State| !state.long && (!state.begun || others(state));
        self.0.changed.wait_while_for(&mut self.0.state.lock(), soon, patience);
    }
}

/// The finished index of each project that `samples` are in.
pub(crate) fn index_projects(samples: &[Sample]) -> FxHashMap<PathBuf, Arc<Indexer>> {
    let mut indexers = FxHashMap::default();
    for Sample { root, .. } in samples {
        indexers
            .entry(root.clone())
            .or_insert_with(|| Arc::new(Indexer::start(Root::new(root, Vec::new()), None, || ())));
    }
    indexers.values().for_each(|indexer| indexer.wait());
    indexers
}

impl Drop for Indexer {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn scan_soon(&self) {
        let mut state = self.state.lock();
        if state.scan_at.is_none() {
            state.scan_at = Some(Instant::now() + state.disk_delay);
            self.changed.notify_all();
        }
    }

    fn run(&self, mut project: Project, published: &dyn Fn()) {
        let mut store_at = None;
        while let Some(state) = self.next_work(store_at) {
            if threads::catch_panic("indexing", || self.update(state, &mut project, &mut store_at, published)).is_none()
            {
                // Whoever waits for the index gets what there is.
                self.publish(&project, false, published);
            }
        }
    }

    /// Takes in the waiting buffers and the changes on disk. `store_at` is when a cache that was deleted is due again.
    fn update(
        &self,
        mut state: MutexGuard<State>,
        project: &mut Project,
        store_at: &mut Option<Instant>,
        published: &dyn Fn(),
    ) {
        let began = Instant::now();
        let is_due = |due: &mut Instant| *due <= Instant::now();
        let is_first = !state.begun;
        let mut scan = state.scan_at.take_if(is_due).is_some();
        let buffers = std::mem::take(&mut state.waiting);
        let focus = state.focus.clone();
        state.in_progress = buffers.keys().cloned().collect();
        state.busy = true;
        drop(state);

        for (path, text) in buffers {
            scan |= project.set_buffer(path, text);
        }
        if scan {
            let gone = project.scan();
            if !gone.is_empty() {
                stored::forget(&project.root, |path| gone.contains(path));
            }
            self.state.lock().scans += 1;
        }
        let store = Store::memory().ok();
        if is_first && project.disk.bytes() > FIRST_BYTES {
            project.update(focus.as_deref(), FIRST_BYTES, false);
            self.publish(project, true, published);
            stored::sweep();
            if let Some(store) = &store {
                project.restore(store);
            }
        }
        let rebuilt = project.update(focus.as_deref(), limits::WORKSPACE_BYTES, store_at.take_if(is_due).is_some());
        if scan && !is_first {
            self.state.lock().disk_delay = (began.elapsed() * SCAN_REST).clamp(DISK_DELAY, LONGEST_DELAY);
        }
        let is_large = project.disk.bytes() > WORTH_STORING_BYTES;
        if let Some(store) = &store
            && std::mem::take(&mut project.has_withdrawn_text)
        {
            store.delete(&project.root);
            *store_at = is_large.then(|| Instant::now() + STORE_DELAY);
        }
        self.publish(project, false, published);
        if let Some(store) = store.filter(|_| rebuilt && is_large) {
            project.store(&store).unwrap_or_else(|error| tracing::warn!("the index was not cached: {error}"));
            *store_at = None;
        }
    }

    /// Waits for buffers, for a scan to be due, or for `alarm`. `None` once the handle is gone.
    fn next_work(&self, alarm: Option<Instant>) -> Option<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        while !state.closed && state.waiting.is_empty() {
            match state.scan_at.into_iter().chain(alarm).min() {
                Some(due) if due <= Instant::now() => break,
                Some(due) => drop(self.changed.wait_until(&mut state, due)),
                None => self.changed.wait(&mut state),
            }
        }
        (!state.closed).then_some(state)
    }

    fn publish(&self, project: &Project, more: bool, published: &dyn Fn()) {
        let (sources, mut state) = (project.sources(), self.state.lock());
        let same = |(a, b): (&Source, &Source)| Arc::ptr_eq(&a.index, &b.index) && a.hidden == b.hidden;
        let news = !std::mem::take(&mut state.in_progress).is_empty() || !sources.iter().zip(&state.sources).all(same);
        state.generation += u64::from(news);
        (state.sources, state.busy, state.long, state.begun) = (sources, more, more, true);
        drop(state);
        self.changed.notify_all();
        published();
    }
}
