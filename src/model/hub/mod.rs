//! Gets a repository's files from the Hugging Face hub, or from the cache of the hub's own clients.

mod client;
mod download;
mod environment;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::client::Failure;
use crate::base::{Error, Progress, Report, Result, cache};

/// A file of a repository, with its size and hash once they are known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Pinned {
    pub name: String,
    pub bytes: Option<u64>,
    pub sha256: Option<String>,
}

/// The commit that a repository's `reference` is at, and its files. If the hub cannot be asked, those that its clients
/// have cached.
pub(super) fn describe(
    repository: &str,
    reference: &str,
    offline: bool,
    report: Report,
) -> Result<(String, Vec<Pinned>)> {
    let asked = if offline { Err(cache::offline(repository)) } else { ask(repository, reference, report) };
    asked.or_else(|error| {
        let (commit, folder) = environment::snapshot(repository, reference).ok_or(error)?;
        let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let file = |name: String| Pinned { name, bytes: None, sha256: None };
        Ok((commit, names.filter_map(|name| name.into_string().ok()).map(file).collect()))
    })
}

fn ask(repository: &str, reference: &str, report: Report) -> Result<(String, Vec<Pinned>)> {
    #[derive(Deserialize)]
    struct Described {
        sha: String,
        siblings: Vec<Sibling>,
    }
    #[derive(Deserialize)]
    struct Sibling {
        rfilename: String,
        size: Option<u64>,
        lfs: Option<Large>,
    }
    #[derive(Deserialize)]
    struct Large {
        sha256: String,
    }
    let tell = |task: &str| report(Progress { task, done: 0, total: 1 });
    let attempt = || -> Result<Described, Failure> {
        tell(&format!("Asking the hub for {repository}"));
        Ok(client::get(&format!("api/models/{repository}/revision/{reference}?blobs=true"), 0)?
            .body_mut()
            .read_json()?)
    };
    let described = client::retrying(attempt, |cause| tell(&format!("Waiting to ask the hub again: {cause}")));
    let Described { sha, siblings } =
        described.map_err(|failure| Error::Fetch { what: repository.into(), cause: failure.cause })?;
    let pinned =
        |file: Sibling| Pinned { name: file.rfilename, bytes: file.size, sha256: file.lfs.map(|lfs| lfs.sha256) };
    Ok((sha, siblings.into_iter().map(pinned).collect()))
}

impl Pinned {
    /// Where it is kept in `folder`.
    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(self.name.replace('/', "-"))
    }

    pub fn is_in(&self, folder: &Path) -> bool {
        self.sha256.is_some() && cache::sha256(&self.path(folder)).ok() == self.sha256
    }

    /// Puts it into `folder`, unless it is there, and notes its hash.
    pub fn fetch(
        &mut self,
        repository: &str,
        commit: &str,
        folder: &Path,
        offline: bool,
        report: Report,
    ) -> Result<()> {
        if self.is_in(folder) {
            return Ok(());
        }
        let (route, path) = (format!("{repository}/resolve/{commit}/{}", self.name), self.path(folder));
        self.sha256 = Some(match self.copy_cached(repository, commit, &path, report) {
            Some(sha256) => sha256,
            None if offline => return Err(cache::offline(repository)),
            None => download::download(self, &route, &path, report)
                .map_err(|failure| Error::Fetch { what: self.name.clone(), cause: failure.cause })?,
        });
        Ok(())
    }

    /// Copies it to `path` if the hub's clients have it whole, and gives its hash.
    fn copy_cached(&self, repository: &str, commit: &str, path: &Path, report: Report) -> Option<String> {
        let source = File::open(environment::snapshot(repository, commit)?.1.join(&self.name)).ok()?;
        let (task, total) = (&format!("Copying {} from the hub's cache", self.name), source.metadata().ok()?.len());
        cache::store(source, path, self.sha256.as_deref(), |done| report(Progress { task, done, total })).ok()
    }
}
