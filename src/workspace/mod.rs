//! Which files may be read, and reading them.

pub(crate) mod secrets;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::limits;

/// What marks the top of a checkout.
const CHECKOUTS: [&str; 3] = [".git", ".hg", ".jj"];
const BUILD_FILES: [&str; 8] =
    ["Cargo.toml", "package.json", "pom.xml", "build.gradle", "pyproject.toml", "go.mod", "foundry.toml", "Makefile"];

/// Whether a folder is the top of a checkout or has a build file.
pub(crate) fn is_project(folder: &Path) -> bool {
    CHECKOUTS.iter().chain(&BUILD_FILES).any(|name| folder.join(name).exists())
}

/// A file's text, without its byte-order mark. Anything but UTF-8 is refused by name.
pub fn read_text(path: &Path) -> Result<String> {
    read_within(path, limits::DOCUMENT_BYTES)
}

/// [`read_text`] for a tokenizer or a file of pairs.
pub(crate) fn read_model_text(path: &Path) -> Result<String> {
    read_within(path, limits::DATA_BYTES)
}

fn read_within(path: &Path, limit: usize) -> Result<String> {
    let refuse = |why: &str| Err(Error::Input(format!("{}: {why}", path.display())));
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).at(path)?;
    if bytes.len() > limit {
        return refuse(&format!("larger than the limit of {} MiB", limit >> 20));
    }
    match String::from_utf8(bytes) {
        // UTF-16 of ASCII is valid UTF-8, with a NUL in every other byte.
        Ok(text) if !text.contains('\0') => Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)),
        _ => refuse("not UTF-8 text; save it as UTF-8"),
    }
}

/// What shows that a file on disk has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(file: &std::fs::Metadata) -> Self {
        Self { bytes: file.len(), modified: file.modified().ok() }
    }
}

/// What a walk of a root found, in the order of the paths.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub files: Vec<(PathBuf, Stamp)>,
    pub folders: Vec<PathBuf>,
}

fn rules(root: &Path) -> WalkBuilder {
    let mut rules = WalkBuilder::new(root);
    // In a checkout, as for git, a `.gitignore` above its top does not count. Elsewhere every one does.
    let in_checkout = root.ancestors().any(|folder| folder.join(".git").exists());
    rules.require_git(in_checkout).add_custom_ignore_filename(".attuneignore");
    rules
}

/// The files under `root`, outside the `fenced` folders, that may be learned from and that `wanted` accepts. Links are never followed.
pub(crate) fn list(root: &Path, fenced: Vec<PathBuf>, wanted: impl Fn(&Path) -> bool) -> Listing {
    let mut listing = Listing::default();
    let mut rules = rules(root);
    rules.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        entry.file_name() != "node_modules" && !fenced.iter().any(|folder| folder == entry.path())
    });
    for entry in rules.build().flatten() {
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            listing.folders.push(entry.into_path());
        } else if wanted(entry.path())
            && !secrets::is_secret_file(entry.path())
            && let Ok(found) = entry.metadata()
            && found.is_file()
            && found.len() <= limits::INDEXED_FILE_BYTES as u64
        {
            listing.files.push((entry.into_path(), Stamp::of(&found)));
        }
    }
    listing
}

/// What may be done with an open file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It is completed and learned from.
    Full,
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
    let allowed = |root: &Path| {
        let root = resolve(root);
        let mut matchers = rules(&root).hidden(false).build_matchers();
        real.strip_prefix(&root).is_ok_and(|inside| !matchers[0].matched(inside, false).is_ignore())
    };
    if root.is_none_or(allowed) { Access::Full } else { Access::CompleteOnly }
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
