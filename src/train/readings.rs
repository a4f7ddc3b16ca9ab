//! The model's passes over one training file, cached on disk: they are nearly all of the cost of training.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{AtPath, Result, bad_model};
use crate::model::{Cache, EXPORT_FORMAT, Fitted, Manifest, Model, Reading, TokenId};
use crate::runtime::Interrupt;
use crate::{Settings, cache};

/// For a position, the pending text that it is read under.
pub(super) type Pendings = Vec<(usize, Vec<u8>)>;

#[derive(Default)]
pub(super) struct Readings {
    /// `None` if they are not kept.
    path: Option<PathBuf>,
    stored: FxHashMap<u64, Vec<Reading>>,
    changed: bool,
}

impl Readings {
    pub fn of(file: &Path, settings: &Settings) -> Result<Self> {
        let folder = Fitted::folder(&Manifest::find(&settings.model)?)?
            .join(format!("training-{:?}-{EXPORT_FORMAT}", settings.precision).to_lowercase());
        std::fs::create_dir_all(&folder).at(&folder)?;
        let path = folder.join(format!("{:016x}", xxh3_64(file.as_os_str().as_encoded_bytes())));
        let stored = std::fs::read(&path).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default();
        Ok(Self { path: Some(path), stored, changed: false })
    }

    /// The reading after each of `tokens` from index `from` on, and then one for each of `pendings`, which are in order.
    pub fn read(
        &mut self,
        model: &mut Model,
        cache: &mut Cache,
        tokens: &[TokenId],
        from: usize,
        pendings: &Pendings,
    ) -> Result<Vec<Reading>> {
        let key = xxh3_64(&postcard::to_stdvec(&(tokens, from, pendings)).map_err(bad_model)?);
        if let Some(stored) = self.stored.get(&key) {
            return Ok(stored.clone());
        }
        let (mut plain, mut healed) = (Vec::new(), Vec::new());
        model.scan(cache, tokens, from, &Interrupt::default(), |index, pass, row| {
            plain.push(pass.read(row, &[]));
            healed.extend(
                pendings.iter().filter(|(at, _)| from + at == index).map(|(_, pending)| pass.read(row, pending)),
            );
        })?;
        plain.append(&mut healed);
        if self.path.is_some() {
            self.stored.insert(key, plain.clone());
            self.changed = true;
        }
        Ok(plain)
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| self.changed) else { return Ok(()) };
        cache::write_bytes(path, &postcard::to_stdvec(&self.stored).map_err(bad_model)?)
    }
}
