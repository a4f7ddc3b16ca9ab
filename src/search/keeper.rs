//! The thread that keeps a root's catalogue up to date: it reads files, then makes vectors, then tunes the adapter.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nalgebra::DMatrix;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::adapter::{Adapter, Example, FEWEST_PAIRS, Tuner};
use super::catalogue::Card;
use super::encoder::Encoder;
use super::finder::{Pace, Shared, Stage, cards};
use super::pool::Lexicon;
use super::{Pair, transfer};
use crate::error::{AtPath, Error, Result};
use crate::memory::{Origin, Watch};
use crate::progress::Progress;
use crate::syntax::Language;
use crate::{cache, corpus, limits, threads, workspace};

/// Changes whenever the stored layout, an entry or a vector does.
const FORMAT: u64 = 1;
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

type Stored = (Vec<(PathBuf, Origin, Vec<Card>)>, Tuning);

/// An even sample of at most [`MOST_PAIRS`] items.
fn thinned<T>(items: Vec<T>) -> Vec<T> {
    let step = items.len().div_ceil(MOST_PAIRS).max(1);
    items.into_iter().step_by(step).collect()
}

fn folder() -> Result<PathBuf> {
    Ok(cache::folder()?.join("search"))
}

/// Deletes the stored index of a root that is gone for good.
pub(crate) fn forget(root: &Path) {
    folder().into_iter().for_each(|folder| drop(std::fs::remove_file(cache::path_for_root(&folder, root))));
}

pub(super) struct Keeper {
    shared: Arc<Shared>,
    tuning: Tuning,
    /// When the catalogue first differed from the stored one.
    changed: Option<Instant>,
    /// Whether it has been stored whole.
    whole: bool,
}

impl Keeper {
    pub fn run(shared: Arc<Shared>) {
        let watched = shared.clone();
        let mut watch = Watch::new(move || {
            watched.change(|state| state.scan_at = state.scan_at.or(Some(Instant::now() + DISK_DELAY)))
        });
        let mut keeper = Self { shared: shared.clone(), tuning: Tuning::default(), changed: None, whole: false };
        let mut restored = keeper.restore();
        while let Some(scan) = shared.next_work(keeper.store_at()) {
            let fault = shared.state.lock().fault.clone().filter(|fault| Instant::now() < fault.1);
            let (stage, fault) = match keeper.work(scan.then_some(&mut watch), &mut restored, fault.is_some()) {
                Ok(more) => (if more { Stage::Encoding } else { Stage::Ready }, fault),
                Err(Error::Interrupted) => break,
                Err(error) => (Stage::Ready, Some((error.to_string(), Instant::now() + RETRY))),
            };
            let is_first_whole = stage == Stage::Ready && !keeper.whole;
            if keeper.store_at().is_some_and(|due| due <= Instant::now() || is_first_whole) {
                keeper.store();
            }
            keeper.whole |= is_first_whole;
            shared.change(|state| (state.stage, state.fault) = (stage, fault));
        }
        if keeper.changed.is_some() {
            keeper.store();
        }
    }

    fn store_at(&self) -> Option<Instant> {
        self.changed.map(|since| since + STORE_AFTER[usize::from(self.whole)])
    }

    /// Does the next piece of work, and says whether there may be more. What has just `failed` is not tried again.
    fn work(
        &mut self,
        scan: Option<&mut Watch>,
        restored: &mut Vec<(PathBuf, Origin, Vec<Card>)>,
        failed: bool,
    ) -> Result<bool> {
        if let Some(watch) = scan {
            return self.scan(watch, std::mem::take(restored)).map(|()| true);
        }
        let shared = self.shared.clone();
        let encoder = match shared.encoder.get() {
            Some(encoder) => encoder,
            None if failed || shared.catalogue.read().len() == 0 => return Ok(false),
            None => {
                let loaded = Encoder::load(&shared.settings, &|progress| shared.report(progress))?;
                shared.encoder.get_or_init(|| loaded)
            }
        };
        Ok(self.encode(encoder)? || (!failed && self.tune(encoder)?))
    }

    fn threads(&self) -> usize {
        if self.shared.state.lock().pace == Pace::Hurried { self.shared.settings.thread_count() } else { 1 }
    }

    /// Brings the catalogue up to date with the disk. What is `restored` is used only where its file is as it was.
    fn scan(&mut self, watch: &mut Watch, restored: Vec<(PathBuf, Origin, Vec<Card>)>) -> Result<()> {
        let shared = &self.shared;
        let mut listing =
            workspace::list(&shared.root, shared.fenced.clone(), |path| Language::of_file(path).is_some());
        let mut room = limits::WORKSPACE_BYTES as u64;
        listing.files.retain(|(_, stamp)| room.checked_sub(stamp.bytes).map(|left| room = left).is_some());
        watch.follow(&listing);
        let listed: FxHashSet<&Path> = listing.files.iter().map(|file| &*file.0).collect();
        let gone = shared.catalogue.read().paths(|path, origin| match origin {
            Origin::Disk(_) => !listed.contains(path),
            // The ignore files may have changed since it was opened.
            Origin::Buffer(_) => !shared.may_read(path),
        });
        gone.iter().for_each(|path| drop(shared.catalogue.write().remove(path)));

        let is_open = |origin: Option<Origin>| matches!(origin, Some(Origin::Buffer(_)));
        let stale = listing.files.iter().filter(|(path, stamp)| {
            let origin = shared.catalogue.read().origin(path);
            !is_open(origin) && origin != Some(Origin::Disk(*stamp))
        });
        let (stale, report) = (stale.collect::<Vec<_>>(), |progress: Progress| shared.report(progress));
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
                let mut with_terms =
                    |cards: &[Card]| cards.iter().map(|card| card.clone().with_terms(lexicon)).collect::<Vec<_>>();
                let old = old.map(|(_, origin, cards)| (*origin, with_terms(cards)));
                let is_fresh = old.as_ref().is_some_and(|old| old.0 == origin);
                let new = (!is_fresh).then(|| {
                    (origin, corpus::read(path).map(|document| cards(&document, lexicon)).unwrap_or_default())
                });
                // The old definitions go in first, so that the new ones can take over their vectors.
                let mut catalogue = shared.catalogue.write();
                if !is_open(catalogue.origin(path)) {
                    old.into_iter().chain(new).for_each(|(origin, cards)| catalogue.put(path, origin, cards));
                }
                Ok(!is_fresh)
            },
        )?;
        let dropped = restored.iter().any(|old| !listed.contains(&*old.0));
        if read.contains(&true) || !gone.is_empty() || dropped {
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
        let file = Some(Path::new(&settings.pairs)).filter(|_| !settings.pairs.is_empty());
        let stamp = file.map(|file| file.metadata().and_then(|found| found.modified()).at(file)).transpose()?;
        let (recipe, described) =
            (format!("{} {settings:?} {stamp:?}", env!("CARGO_PKG_VERSION")), shared.catalogue.read().described());
        if self.tuning.recipe != recipe || (file.is_none() && described.abs_diff(self.tuning.described) * 5 > described)
        {
            let cards: Vec<Card> = shared.catalogue.read().files().into_iter().flat_map(|file| file.2).collect();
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
                    let lessons: Vec<&Card> = cards
                        .iter()
                        .filter(|card| card.entry.is_described() && seen.insert(&card.entry.summary))
                        .collect();
                    thinned(lessons).into_iter().filter_map(|card| card.example(&mut lexicon)).collect()
                }
                None => Vec::new(),
            };
            shared.report(Progress { task: "Tuning the search adapter", done: 0, total: 1 });
            let vectors: Vec<_> = cards.iter().filter_map(|card| Some(&card.vectors.as_ref()?.0)).collect();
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

    /// The file is the format and a checksum, and then the contents. Unsaved text is left out.
    fn store(&mut self) {
        self.changed = None;
        let mut files = self.shared.catalogue.read().files();
        files.retain(|file| matches!(file.1, Origin::Disk(_)) && file.0.to_str().is_some());
        let contents = postcard::to_stdvec(&(files, &self.tuning)).expect("plain data");
        let header = [FORMAT, xxhash_rust::xxh3::xxh3_64(&contents)];
        folder()
            .and_then(|folder| {
                cache::write_for_root(&folder, &self.shared.root, &[bytemuck::cast_slice(&header), &contents])
            })
            .unwrap_or_else(|error| tracing::warn!("the search index was not cached: {error}"));
    }

    /// What was stored. Nothing if it is damaged or of another format.
    fn restore(&mut self) -> Vec<(PathBuf, Origin, Vec<Card>)> {
        let read = || -> Option<Stored> {
            let bytes = std::fs::read(cache::path_for_root(&folder().ok()?, &self.shared.root)).ok()?;
            let (header, contents) = bytes.split_at_checked(16)?;
            let expected = [FORMAT, xxhash_rust::xxh3::xxh3_64(contents)];
            postcard::from_bytes(Some(contents).filter(|_| header == bytemuck::cast_slice::<_, u8>(&expected))?).ok()
        };
        let (files, tuning) = read().unwrap_or_default();
        self.tuning = tuning;
        files
    }
}
