//! The model's passes over one training file, cached on disk: they are nearly all of the cost of training.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::error::bad_model;
use crate::base::{AtPath, Result, Settings, cache};
use crate::model::{EXPORT_FORMAT, FittedWeights, KvCache, Model, ModelOutput, Source, TokenId};
use crate::runtime::Interrupt;

/// For a position, the pending text that it is read under.
pub(crate) type Pendings = Vec<(usize, Vec<u8>)>;

#[derive(Default)]
pub(crate) struct OutputCache {
    /// `None` if they are not kept.
    path: Option<PathBuf>,
    stored: FxHashMap<u64, Vec<ModelOutput>>,
    changed: bool,
}

impl OutputCache {
    pub fn of(file: &Path, settings: &Settings) -> Result<Self> {
        let Source::Transformer(manifest) = Source::find(&settings.model)? else { return Ok(Self::default()) };
        let folder = FittedWeights::folder(&manifest)?
            .join(format!("training-{:?}-{EXPORT_FORMAT}", settings.precision).to_lowercase());
        std::fs::create_dir_all(&folder).at(&folder)?;
        let path = folder.join(format!("{:016x}", xxh3_64(file.as_os_str().as_encoded_bytes())));
        let stored = std::fs::read(&path).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default();
        Ok(Self { path: Some(path), stored, changed: false })
    }

    /// The output after each of `tokens` from index `from` on, and then one for each of `pendings`, which are in order.
    pub fn read(
        &mut self,
        model: &mut Model,
        cache: &mut KvCache,
        tokens: &[TokenId],
        from: usize,
        pendings: &Pendings,
    ) -> Result<Vec<ModelOutput>> {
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
