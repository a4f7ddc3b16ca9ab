//! Which files may be read, and reading them.

pub mod corpus;
pub mod edit_log;
mod generated;
mod root;
pub(crate) mod secrets;
pub(crate) mod stored;
mod tracker;
mod walk;
mod watch;

use std::path::{Path, PathBuf};

pub(crate) use self::generated::is_generated;
pub(crate) use self::root::{FileList, Root};
pub(crate) use self::walk::{Stamp, list};
use crate::document::syntax;

/// What marks the top of a checkout.
const CHECKOUTS: [&str; 3] = [".git", ".hg", ".jj"];
const BUILD_FILES: [&str; 8] =
    ["Cargo.toml", "package.json", "pom.xml", "build.gradle", "pyproject.toml", "go.mod", "foundry.toml", "Makefile"];

/// Whether a folder is the top of a checkout or has a build file.
pub(crate) fn is_project(folder: &Path) -> bool {
    CHECKOUTS.iter().chain(&BUILD_FILES).any(|name| folder.join(name).exists())
}

/// A file's extension in lower case, or its name if it has none, as a `Dockerfile` does.
pub(crate) fn kind(file: &Path) -> String {
    file.extension().or(file.file_name()).unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What may be done with an open file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It is completed and learned from.
    Full,
    /// It is completed and learned from, but other files learn nothing from it: it is in a worktree, or is a notebook.
    Apart,
    /// It is completed, but nothing is learned from it: it is ignored, or a link out of the workspace.
    CompleteOnly,
    /// It is neither.
    Secret,
}

/// `path` with its links followed, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}

/// What may be done with the file at `path`, which was opened within `root`.
pub(crate) fn access(root: Option<&Path>, path: &Path) -> Access {
    let real = resolve(path);
    if secrets::is_secret_file(path) || secrets::is_secret_file(&real) {
        return Access::Secret;
    }
    let Some(root) = root.map(resolve) else { return Access::Full };
    let Ok(inside) = real.strip_prefix(&root) else { return Access::CompleteOnly };
    let mut folders = real.ancestors().skip(1).take_while(|folder| *folder != root);
    if walk::ignore_rules(&root, false).matched(inside, false).is_ignore() {
        Access::CompleteOnly
    } else if syntax::extension(path) == "ipynb" || folders.any(walk::is_worktree) {
        Access::Apart
    } else {
        Access::Full
    }
}

/// The project that a file belongs to when no editor says: the nearest folder above it that is under version
/// control, or else the nearest with a build file, or else the file's own.
pub fn project_of(file: &Path) -> PathBuf {
    let (home, file) =
        (dirs::home_dir(), resolve(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default()));
    let folders = || file.ancestors().skip(1).take_while(|folder| Some(*folder) != home.as_deref());
    let holding = |names: &[&str]| folders().find(|folder| names.iter().any(|name| folder.join(name).exists()));
    holding(&CHECKOUTS).or_else(|| holding(&BUILD_FILES)).or(file.parent()).unwrap_or(&file).to_owned()
}
