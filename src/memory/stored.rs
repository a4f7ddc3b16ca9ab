//! Keeps the index of a large root in the cache, so that the next start need only read what has changed.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::index::Index;
use super::project::{Origin, Project};
use super::shelf::Source;
use crate::cache;
use crate::error::Result;

/// Changes whenever the layout does, or what may be learned from a file.
const FORMAT: u64 = 2;
/// Smaller roots are indexed about as fast as they would be loaded.
pub(super) const WORTH_STORING_BYTES: usize = 8 << 20;

fn checksum(contents: &[u8], suffixes: &[i32]) -> u64 {
    xxh3_64_with_seed(bytemuck::cast_slice(suffixes), xxh3_64(contents))
}

impl Project {
    /// The file is four numbers (the format, two lengths and a checksum), the text and its files, and the suffixes.
    pub(super) fn store(&self, folder: &Path) -> Result<()> {
        let index = &*self.base.index;
        // The large index never has unsaved text, which its user may not mean to keep.
        let origins: FxHashMap<&PathBuf, &Origin> =
            self.origins.iter().filter(|(path, _)| !self.changed.contains_key(*path)).collect();
        // A path that is not Unicode cannot be written, and then the root is simply indexed each time.
        let Ok(contents) = postcard::to_stdvec(&(&index.lines, &index.files, origins)) else { return Ok(()) };
        let header = [FORMAT, contents.len() as u64, index.suffixes.len() as u64, checksum(&contents, &index.suffixes)];
        cache::write_for_root(
            folder,
            &self.root,
            &[bytemuck::cast_slice(&header), &contents[..], bytemuck::cast_slice(&index.suffixes)],
        )
    }

    /// Takes up the stored index. `None` if there is none, or it is damaged or of another format.
    pub(super) fn restore(&mut self, folder: &Path) -> Option<()> {
        let file = File::open(cache::path_for_root(folder, &self.root)).ok()?;
        let (size, mut file, mut header) = (file.metadata().ok()?.len(), BufReader::new(file), [0u64; 4]);
        file.read_exact(bytemuck::cast_slice_mut(&mut header)).ok()?;
        let [format, length, count, sum] = header;
        (format == FORMAT && count.checked_mul(4)?.checked_add(length)?.checked_add(32)? == size).then_some(())?;
        let (mut contents, mut suffixes) = (vec![0; length as usize], vec![0; count as usize]);
        file.read_exact(&mut contents).and_then(|()| file.read_exact(bytemuck::cast_slice_mut(&mut suffixes))).ok()?;
        (checksum(&contents, &suffixes) == sum).then_some(())?;
        let (lines, files, origins): (_, _, FxHashMap<PathBuf, Origin>) = postcard::from_bytes(&contents).ok()?;
        self.take_up(Source::new(Arc::new(Index { lines, files, suffixes })), origins);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_stored_index_is_brought_up_to_date_and_a_damaged_one_is_refused() {
        let [root, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let start = || {
            let mut project = Project::new(root.path(), Vec::new());
            let restored = project.restore(folder.path()).is_some();
            project.scan();
            project.update(None, usize::MAX);
            (project, restored)
        };
        for name in ["kept", "changed", "gone"] {
            fs::write(root.path().join(format!("{name}.py")), format!("{name}_value = 1\n").repeat(9)).unwrap();
        }
        let mut first = Project::new(root.path(), Vec::new());
        first.set_buffer(root.path().join("new.py"), Some("unsaved_value = 1\n".into()));
        first.scan();
        assert!(first.update(None, usize::MAX));
        first.store(folder.path()).unwrap();
        let stored = fs::read(cache::path_for_root(folder.path(), root.path())).unwrap();
        assert!(memchr::memmem::find(&stored, b"unsaved_").is_none());
        fs::write(root.path().join("changed.py"), "fresh_value = 2\n").unwrap();
        fs::remove_file(root.path().join("gone.py")).unwrap();
        let (project, restored) = start();
        let shelf = crate::memory::Shelf { rest: project.sources(), ..Default::default() };
        assert!(restored);
        assert_eq!(
            ["kept_", "fresh_", "changed_", "gone_"].map(|name| shelf.holds(name.as_bytes())),
            [true, true, false, false]
        );

        let (path, mut random) = (cache::path_for_root(folder.path(), root.path()), fastrand::Rng::with_seed(6));
        let good = fs::read(&path).unwrap();
        for round in 0..200 {
            let (mut bytes, at) = (good.clone(), if round < 32 { round } else { random.usize(..good.len()) });
            if round < 100 {
                bytes[at] ^= 1 << random.u8(..8)
            } else {
                bytes.truncate(at)
            }
            fs::write(&path, bytes).unwrap();
            assert!(!start().1, "round {round}");
        }
    }
}
