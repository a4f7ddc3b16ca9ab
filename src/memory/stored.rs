//! Keeps the index of a large root in the cache, so that the next start need only read what has changed.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::index::Index;
use super::project::{Known, Project};
use super::project_view::Source;
use crate::base::Result;
use crate::workspace::stored::{Record, Store};

/// Changes whenever the layout does, or what may be learned from a file.
const FORMAT: u32 = 3;
/// Smaller roots are indexed about as fast as they would be loaded.
pub(super) const WORTH_STORING_BYTES: usize = 8 << 20;

impl Project {
    /// Stores the large index, just after it has been rebuilt. It never has unsaved text.
    pub(super) fn store(&self, store: &Store) -> Result<()> {
        let index = &*self.base.index;
        let known: FxHashMap<&PathBuf, &Known> =
            self.known.iter().filter(|(path, _)| !self.changed.contains_key(*path)).collect();
        // A path that is not Unicode cannot be written, and then the root is simply indexed each time.
        let Ok(contents) = postcard::to_stdvec(&(&index.lines, &index.files, known)) else { return Ok(()) };
        let record = |bytes| Record { sources: index.files.iter().map(|file| file.path.clone()).collect(), bytes };
        store.write(&self.root, FORMAT, vec![record(&contents), record(bytemuck::cast_slice(&index.suffixes))])
    }

    /// Takes up the stored index. `None` if there is none, or it is damaged or of another format.
    pub(super) fn restore(&mut self, store: &Store) -> Option<()> {
        let mut records = store.open(&self.root, FORMAT)?;
        let (lines, files, known) = postcard::from_bytes(&records.read()?).ok()?;
        self.take_up(Source::new(Arc::new(Index { lines, files, suffixes: records.read()? })), known);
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
        let store = Store::at(folder.path().into());
        let start = || {
            let mut project = Project::new(&crate::workspace::Root::new(root.path(), Vec::new()), || ());
            let restored = project.restore(&store).is_some();
            project.scan();
            project.update(None, usize::MAX, false);
            (project, restored)
        };
        for name in ["kept", "changed", "gone"] {
            fs::write(root.path().join(format!("{name}.py")), format!("{name}_value = 1\n").repeat(9)).unwrap();
        }
        let mut first = Project::new(&crate::workspace::Root::new(root.path(), Vec::new()), || ());
        first.set_buffer(root.path().join("new.py"), Some("unsaved_value = 1\n".into()));
        first.scan();
        assert!(first.update(None, usize::MAX, false));
        first.store(&store).unwrap();
        let stored = fs::read(store.path(root.path())).unwrap();
        assert!(memchr::memmem::find(&stored, b"unsaved_").is_none());
        fs::write(root.path().join("changed.py"), "fresh_value = 2\n").unwrap();
        fs::remove_file(root.path().join("gone.py")).unwrap();
        let (project, restored) = start();
        let view = crate::memory::ProjectView { rest: project.sources(), ..Default::default() };
        assert!(restored);
        assert_eq!(
            ["kept_", "fresh_", "changed_", "gone_"].map(|name| view.holds(name.as_bytes())),
            [true, true, false, false]
        );

        let (path, mut random) = (store.path(root.path()), fastrand::Rng::with_seed(6));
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
