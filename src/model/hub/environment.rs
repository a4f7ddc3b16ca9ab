//! The variables and folders that the hub's own clients go by, so that one login and one download serve them and us.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::settings::is_switched_on;

/// How long a download may deliver nothing, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const STALL: Duration = Duration::from_secs(60);

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A relative path is passed over: it would name a folder of whatever repository is open.
fn path(name: &str) -> Option<PathBuf> {
    let value = variable(name)?;
    let path = match value.strip_prefix("~/") {
        Some(rest) => dirs::home_dir()?.join(rest),
        None => PathBuf::from(value),
    };
    path.is_absolute().then_some(path)
}

/// The hub's clients use `~/.cache` on every system.
fn home() -> Option<PathBuf> {
    let caches = || path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
    path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

pub(super) fn endpoint() -> String {
    variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into())
}

pub(super) fn stall() -> Duration {
    variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok()).map_or(STALL, Duration::from_secs)
}

/// `HF_TOKEN`, or what `hf auth login` stored.
pub(super) fn token() -> Option<String> {
    if is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    variable("HF_TOKEN").or_else(|| {
        let file = path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        let stored = crate::base::read::read_text(&file).ok()?;
        Some(stored.trim().to_owned()).filter(|token| !token.is_empty())
    })
}

/// The commit that `reference` was at when a client last fetched it, and the folder with that commit's files.
pub(super) fn snapshot(repository: &str, reference: &str) -> Option<(String, PathBuf)> {
    let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).or_else(|| Some(home()?.join("hub")))?;
    let model = cache.join(format!("models--{}", repository.replace('/', "--")));
    let commit = std::fs::read_to_string(model.join("refs").join(reference)).unwrap_or_else(|_| reference.into());
    let folder = model.join("snapshots").join(commit.trim());
    folder.is_dir().then(|| (commit.trim().into(), folder))
}
