//! The thread that keeps a root's catalogue up to date: it reads files, then makes vectors, then tunes the adapter.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nalgebra::DMatrix;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::adapter::{Adapter, Example, FEWEST_PAIRS, Tuner};
use super::catalogue::IndexedEntry;
use super::encoder::Encoder;
use super::index::{Pace, Shared, Stage, indexed_entries};
use super::pool::Lexicon;
use super::{Pair, transfer};
use crate::base::{AtPath, Error, Progress, Result, limits, threads};
use crate::document::Language;
use crate::memory::Origin;
use crate::workspace::stored::{self, Record, Store};
use crate::workspace::{FileList, Root, Stamp, corpus};

/// Changes whenever the stored layout, an entry or a vector does.
const FORMAT: u32 = 2;
/// Changes on disk come in bursts, and are read once this long has passed since the first.
const DISK_DELAY: Duration = Duration::from_millis(100);
/// How soon a change is stored while the index is first built, and how soon once it is whole. It is stored at the end too.
const STORE_AFTER: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(600)];
/// How long after a failure the work is tried again, on a query or a change.
const RETRY: Duration = Duration::from_secs(30);
/// The most pairs that the adapter is tuned on.
const MOST_PAIRS: usize = 4_000;

/// An adapter, with what it was tuned under and the number of doc comments that there were.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Tuning {
    recipe: String,
    described: usize,
    matrices: Vec<(usize, Vec<f32>)>,
}

type StoredFile = (PathBuf, Origin, Vec<IndexedEntry>);

/// An even sample of at most [`MOST_PAIRS`] items.
fn thinned<T>(items: Vec<T>) -> Vec<T> {
    let step = items.len().div_ceil(MOST_PAIRS).max(1);
    items.into_iter().step_by(step).collect()
}

/// Deletes the stored index of a root that is gone for good.
pub(crate) fn forget(root: &Path) {
    stored::forget(root, |_| true);
}

pub(super) struct SearchIndexer {
    shared: Arc<Shared>,
    disk: FileList,
    /// What the cache had, until the files have first been read.
    restored: Vec<StoredFile>,
    /// Whether the root has more source than is searched.
    is_over_limit: bool,
    tuning: Tuning,
    /// When the catalogue first differed from the stored one.
    changed: Option<Instant>,
    /// Whether it has been stored whole.
    whole: bool,
}

impl SearchIndexer {
    pub fn run(shared: Arc<Shared>, root: &Arc<Root>) {
        let watched = shared.clone();
        let disk = root.follow(
            |path| Language::of_file(path).is_some(),
            move || watched.change(|state| state.scan_at = state.scan_at.or(Some(Instant::now() + DISK_DELAY))),
        );
        let (tuning, restored) = restore(&shared.root).unwrap_or_default();
        let mut indexer =
            Self { shared: shared.clone(), disk, restored, is_over_limit: false, tuning, changed: None, whole: false };
        while let Some(scan) = shared.next_work(indexer.store_at()) {
            let fault = shared.state.lock().fault.clone().filter(|fault| Instant::now() < fault.1);
            let outcome = threads::catch_panic("indexing for search", || indexer.work(scan, fault.is_some()));
            let (stage, fault) = match outcome.unwrap_or_else(|| Err(Error::internal())) {
                Ok(more) => (if more { Stage::Encoding } else { Stage::Ready }, fault),
                Err(Error::Interrupted) => break,
                Err(error) => (Stage::Ready, Some((error.to_string(), Instant::now() + RETRY))),
            };
            let is_first_whole = stage == Stage::Ready && !indexer.whole;
            if indexer.store_at().is_some_and(|due| due <= Instant::now() || is_first_whole) {
                indexer.store();
            }
            indexer.whole |= is_first_whole;
            shared.change(|state| (state.stage, state.fault) = (stage, fault));
        }
        if indexer.changed.is_some() {
            indexer.store();
        }
        stored::sweep();
    }

    fn store_at(&self) -> Option<Instant> {
        self.changed.map(|since| since + STORE_AFTER[usize::from(self.whole)])
    }

    /// Does the next piece of work, and says whether there may be more. What has just `failed` is not tried again.
    fn work(&mut self, scan: bool, failed: bool) -> Result<bool> {
        if scan {
            return self.scan().map(|()| true);
        }
        let shared = self.shared.clone();
        let encoder = match shared.encoder.get() {
            Some(encoder) => encoder,
            None if failed || shared.catalogue.read().len() == 0 => return Ok(false),
            None => {
                let report = |progress: Progress| {
                    shared.state.lock().is_fetching = true;
                    shared.report(progress);
                };
                let loaded = Encoder::load(&shared.settings, &report);
                shared.state.lock().is_fetching = false;
                let loaded = loaded?;
                shared.encoder.get_or_init(|| loaded)
            }
        };
        Ok(self.encode(encoder)? || (!failed && self.tune(encoder)?))
    }

    fn threads(&self) -> usize {
        if self.shared.state.lock().pace == Pace::Hurried { self.shared.settings.thread_count() } else { 1 }
    }

    /// The paths to look at again, and those of them that are to be searched, in order and with their stamps.
    fn changes(&mut self) -> (BTreeSet<PathBuf>, Vec<(PathBuf, Stamp)>) {
        let mut paths = self.disk.refresh();
        // A buffer's file was read as it was closed, and is read again only if it is not listed so.
        let mut closed = std::mem::take(&mut self.shared.state.lock().closed_buffers);
        closed.retain(|path| {
            self.shared.catalogue.read().origin(path) != self.disk.files().get(path).copied().map(Origin::Disk)
        });
        paths.append(&mut closed);
        let (files, is_over_limit) = (self.disk.files(), self.disk.bytes() > limits::WORKSPACE_BYTES);
        let mut room = limits::WORKSPACE_BYTES as u64;
        let mut first_left_out = None;
        if std::mem::replace(&mut self.is_over_limit, is_over_limit) || is_over_limit {
            let is_left_out =
                |(_, stamp): &(_, &Stamp)| room.checked_sub(stamp.bytes).map(|left| room = left).is_none();
            first_left_out = files.iter().find(is_left_out).map(|file| file.0);
            let catalogue = self.shared.catalogue.read();
            let is_misplaced =
                |path: &&PathBuf| catalogue.origin(path).is_some() != first_left_out.is_none_or(|first| *path < first);
            paths.extend(files.keys().filter(is_misplaced).cloned());
        }
        let fitting = paths.iter().filter(|path| first_left_out.is_none_or(|first| *path < first));
        let searched = fitting.filter_map(|path| Some((path.clone(), *files.get(path)?))).collect();
        (paths, searched)
    }

    /// Brings the catalogue up to date with the disk. What was restored is used only where its file is as it was.
    fn scan(&mut self) -> Result<()> {
        let ((paths, mut stale), restored) = (self.changes(), std::mem::take(&mut self.restored));
        let (shared, is_open) = (&self.shared, |origin: Option<Origin>| matches!(origin, Some(Origin::Buffer(_))));
        let is_searched = |path: &PathBuf| stale.binary_search_by(|file| file.0.cmp(path)).is_ok();
        let mut gone: BTreeSet<PathBuf> = paths.into_iter().filter(|path| !is_searched(path)).collect();
        gone.extend(restored.iter().map(|old| &old.0).filter(|path| !is_searched(path)).cloned());
        if !gone.is_empty() {
            stored::forget(&shared.root, |path| gone.contains(path));
        }
        for path in &gone {
            if !is_open(shared.catalogue.read().origin(path)) || !shared.may_read(path) {
                shared.catalogue.write().remove(path);
            }
        }
        stale.retain(|(path, _)| !is_open(shared.catalogue.read().origin(path)));
        let report = |progress: Progress| shared.report(progress);
        let read = threads::map(
            "Reading the code",
            &stale,
            self.threads(),
            &report,
            || Ok(Lexicon::default()),
            |lexicon, (path, stamp)| {
                shared.give_way()?;
                let (origin, old) = (
                    Origin::Disk(*stamp),
                    restored.binary_search_by(|old| old.0.cmp(path)).ok().map(|at| &restored[at]),
                );
                let mut with_terms = |indexed_entries: &[IndexedEntry]| {
                    indexed_entries.iter().map(|indexed| indexed.clone().with_terms(lexicon)).collect::<Vec<_>>()
                };
                let old = old.map(|(_, origin, indexed_entries)| (*origin, with_terms(indexed_entries)));
                let is_fresh = old.as_ref().is_some_and(|old| old.0 == origin);
                let new = (!is_fresh).then(|| {
                    (origin, corpus::read(path).map(|document| indexed_entries(&document, lexicon)).unwrap_or_default())
                });
                // The old definitions go in first, so that the new ones can take over their vectors.
                let mut catalogue = shared.catalogue.write();
                if !is_open(catalogue.origin(path)) {
                    old.into_iter()
                        .chain(new)
                        .for_each(|(origin, indexed_entries)| catalogue.put(path, origin, indexed_entries));
                }
                Ok(!is_fresh)
            },
        )?;
        if read.contains(&true) {
            self.changed.get_or_insert(Instant::now());
        }
        Ok(())
    }

    fn encode(&mut self, encoder: &Encoder) -> Result<bool> {
        let (shared, threads) = (&self.shared, self.threads());
        let (batch, left, total) = {
            let catalogue = shared.catalogue.read();
            (catalogue.unencoded().take(16 * threads).collect::<Vec<_>>(), catalogue.unencoded().len(), catalogue.len())
        };
        if batch.is_empty() {
            return Ok(false);
        }
        shared.report(Progress { task: "Encoding the code", done: (total - left) as u64, total: total as u64 });
        self.changed.get_or_insert(Instant::now());
        threads::map(
            "",
            &batch,
            threads,
            &|_| (),
            || Ok(()),
            |(), (number, entry)| {
                shared.give_way()?;
                entry.encode(encoder).map(|vectors| shared.catalogue.write().encoded(*number, entry, vectors))
            },
        )
        .map(|_| true)
    }

    /// Tunes the adapter, unless the one at hand was tuned on much the same.
    fn tune(&mut self, encoder: &Encoder) -> Result<bool> {
        let (shared, settings) = (&self.shared, &self.shared.settings.search);
        let file = (!settings.pairs.is_empty()).then(|| Path::new(&settings.pairs));
        let stamp = file.map(|file| file.metadata().and_then(|found| found.modified()).at(file)).transpose()?;
        let (recipe, described) =
            (format!("{} {settings:?} {stamp:?}", env!("CARGO_PKG_VERSION")), shared.catalogue.read().described());
        if self.tuning.recipe != recipe || (file.is_none() && described.abs_diff(self.tuning.described) * 5 > described)
        {
            let indexed_entries: Vec<IndexedEntry> =
                shared.catalogue.read().files().into_iter().flat_map(|file| file.2).collect();
            let mut lexicon = Lexicon::default();
            let examples = match file.map(Pair::read).transpose()? {
                Some(pairs) => {
                    let pairs = thinned(Pair::by_group(pairs.iter().map(|pair| (pair, pair))));
                    let encode = |lexicon: &mut Lexicon, pair: &&Pair| {
                        shared.give_way().and_then(|()| Example::of(pair, encoder, lexicon))
                    };
                    let report = |progress: Progress| shared.report(progress);
                    threads::map(
                        "Encoding the pairs",
                        &pairs,
                        self.threads(),
                        &report,
                        || Ok(Lexicon::default()),
                        encode,
                    )?
                }
                None if settings.learn => {
                    // Two definitions with one comment could not be told apart.
                    let mut seen = FxHashSet::default();
                    let surprises: Vec<&IndexedEntry> = indexed_entries
                        .iter()
                        .filter(|indexed| indexed.entry.is_described() && seen.insert(&indexed.entry.summary))
                        .collect();
                    thinned(surprises).into_iter().filter_map(|indexed| indexed.example(&mut lexicon)).collect()
                }
                None => Vec::new(),
            };
            shared.report(Progress { task: "Tuning the search adapter", done: 0, total: 1 });
            let vectors: Vec<_> =
                indexed_entries.iter().filter_map(|indexed| Some(&indexed.vectors.as_ref()?.0)).collect();
            let Adapter(matrices) = match examples.len() >= FEWEST_PAIRS {
                true => Tuner::new(&encoder.runtime)?.tune(&Adapter::shipped()?, &examples, &|| shared.give_way())?,
                false => transfer::without_pairs(&vectors, settings)?.0,
            };
            let matrices = matrices.into_iter().map(|matrix| (matrix.nrows(), matrix.data.into())).collect();
            self.tuning = Tuning { recipe, described, matrices };
            self.changed.get_or_insert(Instant::now());
        }
        let matrix =
            |(rows, values): &(usize, Vec<f32>)| DMatrix::from_column_slice(*rows, values.len() / rows, values);
        shared.catalogue.write().adapter = Adapter(self.tuning.matrices.iter().map(matrix).collect()).into();
        Ok(false)
    }

    /// The first record is the tuning, and each of the others one file. Unsaved text is left out.
    fn store(&mut self) {
        self.changed = None;
        let mut files = self.shared.catalogue.read().files();
        files.retain(|file| matches!(file.1, Origin::Disk(_)) && file.0.to_str().is_some());
        let tuning = postcard::to_stdvec(&self.tuning).expect("plain data");
        let encoded: Vec<Vec<u8>> = files.iter().map(|file| postcard::to_stdvec(file).expect("plain data")).collect();
        let records = files.into_iter().zip(&encoded).map(|(file, bytes)| Record { sources: vec![file.0], bytes });
        let records = [Record { sources: Vec::new(), bytes: &tuning }].into_iter().chain(records).collect();
        Store::search()
            .and_then(|store| store.write(&self.shared.root, FORMAT, records))
            .unwrap_or_else(|error| tracing::warn!("the search index was not cached: {error}"));
    }
}

/// What was stored, up to the first damage.
fn restore(root: &Path) -> Option<(Tuning, Vec<StoredFile>)> {
    let mut records = Store::search().ok()?.open(root, FORMAT)?;
    let tuning = postcard::from_bytes(&records.read()?).ok()?;
    Some((tuning, std::iter::from_fn(|| postcard::from_bytes(&records.read()?).ok()).collect()))
}
