//! The caches that hold a root's text, and taking text out of them again.
//!
//! A cache file is a header and then records. The header names the files that each record was made from, so a record can be
//! dropped by a process that knows nothing else of it.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::walk;
use crate::base::{AtPath, Result, cache, limits};

/// A cache that has not been used for this long is deleted.
const UNUSED: Duration = Duration::from_hours(30 * 24);

/// One kind of cache. It has a file for each root.
#[derive(Debug, Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

/// Bytes to keep, and the files whose text is in them.
pub(crate) struct Record<'a> {
    pub sources: Vec<PathBuf>,
    pub bytes: &'a [u8],
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    root: PathBuf,
    records: Vec<Label>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Label {
    sources: Vec<PathBuf>,
    length: u64,
    checksum: u64,
}

/// A cache file, from which the records are read in order.
pub(crate) struct Records {
    header: Header,
    file: BufReader<File>,
    next: usize,
}

impl Header {
    /// Its length and its checksum come first. Fails on a path that is not Unicode.
    fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        file.write_all(bytemuck::cast_slice(&[bytes.len() as u64, xxh3_64(&bytes)]))?;
        file.write_all(&bytes)
    }
}

impl Records {
    /// `None` if the file is missing, damaged or laid out otherwise.
    fn open(path: &Path) -> Option<Self> {
        let (mut file, mut start, mut bytes) = (BufReader::new(File::open(path).ok()?), [0u64; 2], Vec::new());
        file.read_exact(bytemuck::cast_slice_mut(&mut start)).ok()?;
        let [length, checksum] = start;
        file.by_ref().take(length).read_to_end(&mut bytes).ok()?;
        let header = (xxh3_64(&bytes) == checksum).then(|| postcard::from_bytes(&bytes).ok())??;
        Some(Self { header, file, next: 0 })
    }

    /// The next record. `None` after the last, or if it is damaged.
    pub fn read<T: Pod>(&mut self) -> Option<Vec<T>> {
        let label = self.header.records.get(self.next)?;
        self.next += 1;
        let mut values = vec![T::zeroed(); label.length as usize / size_of::<T>()];
        self.file.read_exact(bytemuck::cast_slice_mut(&mut values)).ok()?;
        (xxh3_64(bytemuck::cast_slice(&values)) == label.checksum).then_some(values)
    }
}

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The memory's indexes.
    pub fn memory() -> Result<Self> {
        Ok(Self::at(cache::folder()?.join("indexes")))
    }

    /// The definitions that search has read, with their vectors.
    pub fn search() -> Result<Self> {
        Ok(Self::at(cache::folder()?.join("search")))
    }

    fn all() -> impl Iterator<Item = Self> {
        [Self::memory(), Self::search()].into_iter().flatten()
    }

    pub fn path(&self, root: &Path) -> PathBuf {
        self.folder.join(format!("{:016x}", xxh3_64(root.as_os_str().as_encoded_bytes())))
    }

    /// Replaces what is kept for `root`. A record is left out if one of its files has gone in the meantime.
    pub fn write(&self, root: &Path, format: u32, mut records: Vec<Record>) -> Result<()> {
        let (path, lock) = (self.path(root), cache::lock_private(&self.folder)?);
        records.retain(|record| record.sources.iter().all(|source| source.exists()));
        let label = |Record { sources, bytes }: &Record| Label {
            sources: sources.clone(),
            length: bytes.len() as u64,
            checksum: xxh3_64(bytes),
        };
        let header = Header { format, root: root.to_owned(), records: records.iter().map(label).collect() };
        cache::write_private(&path, |file| {
            header
                .write(file)
                .and_then(|()| records.iter().try_for_each(|record| file.write_all(record.bytes)))
                .at(&path)
        })?;
        drop(lock);
        keep_within(Self::all().flat_map(|store| store.files()).collect(), limits::CACHED_TEXT_BYTES);
        Ok(())
    }

    /// What is kept for `root`, unless it is of another format.
    pub fn open(&self, root: &Path, format: u32) -> Option<Records> {
        let records = Records::open(&self.path(root)).filter(|records| records.header.format == format)?;
        // The caches that were used longest ago are the first to go.
        records.file.get_ref().set_modified(SystemTime::now()).ok();
        Some(records)
    }

    pub fn delete(&self, root: &Path) {
        fs::remove_file(self.path(root)).ok();
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| !path.ends_with(cache::LOCK)).collect()
    }

    /// Takes the records out of one cache file that have text of a file which is gone from its root. Where that cannot be
    /// done, or nothing is left, the whole file goes.
    fn prune<F: FnMut(&Path) -> bool>(&self, path: &Path, is_gone_from: impl FnOnce(&Path) -> F) {
        let _lock = cache::lock(&self.folder);
        let pruned = Records::open(path).filter(|_| path.extension().is_none()).and_then(
            |Records { header, mut file, .. }| {
                let mut is_gone = is_gone_from(&header.root);
                let stays: Vec<bool> =
                    header.records.iter().map(|label| !label.sources.iter().any(|source| is_gone(source))).collect();
                let labels = || header.records.iter().zip(&stays);
                let records: Vec<Label> =
                    labels().filter(|(_, stays)| **stays).map(|(label, _)| label.clone()).collect();
                records.iter().find(|label| !label.sources.is_empty())?;
                if records.len() == stays.len() {
                    return Some(());
                }
                let copy = |new: &mut dyn Write| {
                    Header { format: header.format, root: header.root.clone(), records }.write(new)?;
                    labels().try_for_each(|(label, &stays)| match stays {
                        true => io::copy(&mut file.by_ref().take(label.length), new).map(drop),
                        false => file.seek_relative(label.length as i64),
                    })
                };
                cache::write_private(path, |new| copy(new).at(path)).ok()
            },
        );
        if pruned.is_none() {
            fs::remove_file(path).ok();
        }
    }
}

/// Takes the text of the files that are `gone` from `root` out of every cache.
pub(crate) fn forget(root: &Path, gone: impl Fn(&Path) -> bool) {
    for store in Store::all().filter(|store| store.path(root).exists()) {
        store.prune(&store.path(root), |_| &gone);
    }
}

/// Takes out of every cache what was deleted or ignored while no server was watching. A process does this once.
pub(crate) fn sweep() {
    static SWEPT: Once = Once::new();
    SWEPT.call_once(|| {
        for store in Store::all() {
            for path in store.files() {
                store.prune(&path, |root| {
                    let (root, mut rules) = (root.to_owned(), walk::ignore_rules(root, true));
                    move |file: &Path| {
                        let is_ignored =
                            file.strip_prefix(&root).is_ok_and(|inside| rules.matched(inside, false).is_ignore());
                        is_ignored || !file.exists()
                    }
                });
            }
        }
        keep_within(Store::all().flat_map(|store| store.files()).collect(), limits::CACHED_TEXT_BYTES);
    });
}

/// Deletes those of `files` that are long unused, and then the least recently used until the rest fit in `room` bytes.
fn keep_within(files: Vec<PathBuf>, mut room: u64) {
    let described = |path: PathBuf| {
        let found = path.metadata().ok()?;
        Some((found.modified().ok()?.elapsed().unwrap_or_default(), found.len(), path))
    };
    let mut files: Vec<(Duration, u64, PathBuf)> = files.into_iter().filter_map(described).collect();
    files.sort();
    for (age, bytes, path) in files {
        match room.checked_sub(bytes).filter(|_| age < UNUSED) {
            Some(left) => room = left,
            None => drop(fs::remove_file(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caches_used_longest_ago_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let file = |days: u64| {
            let path = folder.path().join(days.to_string());
            fs::write(&path, [0; 100]).unwrap();
            File::open(&path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
            path
        };
        let files = [3, 1, 2, 31].map(file);
        keep_within(files.to_vec(), 1000);
        assert_eq!(files.each_ref().map(|file| file.exists()), [true, true, true, false]);
        keep_within(files.to_vec(), 250);
        assert_eq!(files.each_ref().map(|file| file.exists()), [false, true, true, false]);
    }
}
