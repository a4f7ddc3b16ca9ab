//! Where a pretrained model's files come from: a preset in `models/`, a name on the hub, or a folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoint::{self, INDEX, WHOLE};
use super::config::Config;
use super::hub::{self, Pinned};
use crate::base::model_name::PRESETS;
use crate::base::read::read_text;
use crate::base::{AtPath, Error, Report, Result, cache};

/// The fitted weights of the first preset.
pub(super) const SHIPPED_WEIGHTS: &[u8] = include_bytes!("../../models/smollm2-135m/fitted.safetensors");
/// In a model's folder in the cache: the revision and the hashes that its first download found.
const PIN: &str = "pinned.toml";
const SMALL_FILES: [&str; 2] = ["config.json", "tokenizer.json"];

/// Where a model comes from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Manifest {
    /// What the `model` setting calls it.
    pub name: String,
    /// Its name on the Hugging Face hub. Empty for a folder.
    pub repository: String,
    /// The commit that is used. Until the files are pinned, it may be a branch or tag, or empty for `main`.
    pub revision: String,
    /// The licence of a preset's weights.
    pub licence: String,
    /// About how much a preset downloads.
    pub megabytes: u64,
    files: Vec<Pinned>,
    /// A folder of the user's that holds the files, so that nothing is downloaded.
    #[serde(skip)]
    local: Option<PathBuf>,
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Self {
        toml::from_str(text).expect("a valid manifest")
    }

    /// The transformers that have short names.
    pub fn presets() -> [Self; 4] {
        PRESETS.map(Self::parse)
    }

    pub(super) fn of_folder(folder: &Path) -> Self {
        Self { name: folder.display().to_string(), local: Some(folder.into()), ..Self::default() }
    }

    pub(super) fn of_hub(name: &str, repository: &str, revision: &str) -> Self {
        Self { name: name.into(), repository: repository.into(), revision: revision.into(), ..Self::default() }
    }

    /// The models that were named by their hub names, and are in the cache.
    pub fn downloaded() -> Result<Vec<Self>> {
        let folders = std::fs::read_dir(cache::folder()?).into_iter().flatten().flatten();
        let mut found: Vec<Self> = folders.filter_map(|entry| Self::pinned_in(&entry.path())).collect();
        found.retain(|manifest| manifest.name.contains('/'));
        found.sort_by(|a, b| a.name.cmp(&b.name));
        // Without its files, a manifest names the folder that it was found in.
        Ok(found.into_iter().map(|manifest| Self { files: Vec::new(), ..manifest }).collect())
    }

    fn pinned_in(folder: &Path) -> Option<Self> {
        toml::from_str(&read_text(&folder.join(PIN)).ok()?).ok()
    }

    /// This model's place in the cache.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(cache::folder()?.join(match &self.local {
            Some(_) => format!("local-{:016x}", xxh3_64(self.name.as_bytes())),
            None if self.files.is_empty() => self.name.replace('/', "--"),
            None => format!("{}-{}", self.name, &self.revision[..8]),
        }))
    }

    /// Whether the shipped weights were fitted to it: it is the first preset, or a copy of that.
    pub(crate) fn has_shipped_weights(&self) -> bool {
        let first = Self::parse(PRESETS[0]);
        let is_copy = |folder: &PathBuf| first.files.iter().all(|file| file.is_in(folder));
        self.name == first.name || self.local.as_ref().is_some_and(is_copy)
    }

    /// Changes whenever the files of a model in the user's own folder do.
    pub(super) fn version(&self) -> Result<String> {
        let Some(folder) = &self.local else { return Ok(String::new()) };
        Config::read(folder)?;
        let stamp = |name: String| {
            let found = folder.join(&name).metadata().at(&folder.join(&name))?;
            Ok(format!("{name} {} {:?}\n", found.len(), found.modified().ok()))
        };
        SMALL_FILES.map(String::from).into_iter().chain(checkpoint::shards(folder)?).map(stamp).collect()
    }

    /// A folder with all its files, downloading what is missing or has the wrong hash. Hold the lock on [`Self::folder`].
    pub(crate) fn checkpoint(&self, offline: bool, report: Report) -> Result<PathBuf> {
        let Some(folder) = self.local.is_none().then(|| self.folder()).transpose()? else {
            return Ok(self.name.clone().into());
        };
        let known = if self.files.is_empty() { Self::pinned_in(&folder) } else { Some(self.clone()) };
        match known {
            Some(known) => known.complete(&folder, offline, report)?,
            None => self.pin(&folder, offline, report)?,
        }
        Ok(folder)
    }

    fn complete(mut self, folder: &Path, offline: bool, report: Report) -> Result<()> {
        self.files.iter_mut().try_for_each(|file| file.fetch(&self.repository, &self.revision, folder, offline, report))
    }

    /// Downloads the model as the hub has it now, and notes its revision and hashes. A model that we cannot run is
    /// refused before its weights are fetched.
    fn pin(&self, folder: &Path, offline: bool, report: Report) -> Result<()> {
        let reference = if self.revision.is_empty() { "main" } else { &self.revision };
        let (revision, offered) = hub::describe(&self.repository, reference, offline, report)?;
        let mut pinned = Self { revision, ..self.clone() };
        let mut fetch = |name: &str| {
            let file = offered.iter().find(|file| file.name == name).cloned();
            let file = file.ok_or_else(|| Error::Model(format!("{} has no {name}", self.repository)))?;
            pinned.files.push_mut(file).fetch(&self.repository, &pinned.revision, folder, offline, report)
        };
        fetch(SMALL_FILES[0])?;
        Config::read(folder)?;
        fetch(SMALL_FILES[1])?;
        if offered.iter().all(|file| file.name != WHOLE) && offered.iter().any(|file| file.name == INDEX) {
            fetch(INDEX)?;
        }
        checkpoint::shards(folder)?.iter().try_for_each(|shard| fetch(shard))?;
        cache::write_bytes(&folder.join(PIN), toml::to_string(&pinned).expect("plain data").as_bytes())
    }
}

impl std::fmt::Display for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.local.is_some() {
            return write!(f, "the model in {}", self.name);
        }
        let pinned = self.folder().ok().and_then(|folder| Self::pinned_in(&folder));
        write!(f, "{}", self.repository)?;
        pinned.as_ref().unwrap_or(self).revision.get(..8).map_or(Ok(()), |commit| write!(f, " at {commit}"))?;
        if self.licence.is_empty() { Ok(()) } else { write!(f, " ({})", self.licence) }
    }
}
