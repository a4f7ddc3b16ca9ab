//! Lists the files of a root that may be learned from.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::{IncrementalIgnore, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::secrets;
use crate::base::limits;

/// The files in any folder that say what is ignored below it.
pub(super) const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".attuneignore"];

/// What shows that a file on disk has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub bytes: u64,
    modified: Option<SystemTime>,
    /// A program can set the time of a file that it puts in another's place, but not these.
    inode_and_change_time: (u64, i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let inode_and_change_time = cfg_select! {
            unix => {{
                use std::os::unix::fs::MetadataExt;
                (file.ino(), file.ctime(), file.ctime_nsec())
            }}
            _ => Default::default(),
        };
        Self { bytes: file.len(), modified: file.modified().ok(), inode_and_change_time }
    }

    /// The stamp of a file that may be learned from, as far as its name, its kind and its size tell.
    pub(super) fn if_readable(path: &Path, file: &Metadata) -> Option<Self> {
        let is_small = file.len() <= limits::INDEXED_FILE_BYTES as u64;
        (file.is_file() && is_small && !secrets::is_secret_file(path)).then(|| Self::of(file))
    }
}

/// What a walk found, in the order of the paths.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub files: Vec<(PathBuf, Stamp)>,
    pub folders: Vec<PathBuf>,
}

/// A walk from `start` under the rules of `root`.
fn walker(root: &Path, start: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(start);
    // In a checkout, as for git, a `.gitignore` above its top does not count. Elsewhere every one does.
    let in_checkout = root.ancestors().any(|folder| folder.join(".git").exists());
    walker.require_git(in_checkout).add_custom_ignore_filename(IGNORE_FILES[2]);
    walker
}

/// Tells which paths within `root` are ignored, by the ignore files as they are when it first needs each.
pub(super) fn ignore_rules(root: &Path, hidden_too: bool) -> IncrementalIgnore {
    walker(root, root).hidden(hidden_too).build_matchers().swap_remove(0)
}

/// Git's own folder for the checkout at `top`. A worktree or a submodule has a file that names it.
fn git_folder(top: &Path) -> Option<PathBuf> {
    let named = std::fs::read_to_string(top.join(".git")).ok()?;
    Some(top.join(named.strip_prefix("gitdir:")?.trim()))
}

/// Whether a folder is a second checkout of a repository, and so mostly a copy.
pub(super) fn is_worktree(folder: &Path) -> bool {
    git_folder(folder).is_some_and(|git| git.parent().is_some_and(|parent| parent.ends_with("worktrees")))
}

/// The ignore files that bear on `root`, there or not, and that no watch inside it would see.
pub(super) fn outer_ignore_files(root: &Path) -> Vec<PathBuf> {
    let above = root.ancestors().skip(1).flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
    let excludes = root.ancestors().map(|top| match git_folder(top) {
        Some(git) if is_worktree(top) => git.join("../../info/exclude"),
        git => git.unwrap_or_else(|| top.join(".git")).join("info/exclude"),
    });
    above.chain(excludes).chain(ignore::gitignore::gitconfig_excludes_path()).collect()
}

/// Whether a folder inside a root is left out whatever the ignore files say.
pub(super) fn is_excluded(folder: &Path, excluded: &[PathBuf]) -> bool {
    folder.ends_with("node_modules") || excluded.iter().any(|other| other == folder) || is_worktree(folder)
}

/// The files from `start` down that `wanted` accepts, outside the `excluded` folders of `root`. Links are never followed.
pub(crate) fn list(root: &Path, start: &Path, excluded: &[PathBuf], wanted: impl Fn(&Path) -> bool) -> Listing {
    let (mut listing, mut walker, excluded) = (Listing::default(), walker(root, start), excluded.to_vec());
    let is_folder = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
    walker
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| !is_folder(entry) || !is_excluded(entry.path(), &excluded));
    for entry in walker.build().flatten() {
        if is_folder(&entry) {
            listing.folders.push(entry.into_path());
        } else if wanted(entry.path())
            && let Some(stamp) = entry.metadata().ok().and_then(|file| Stamp::if_readable(entry.path(), &file))
        {
            listing.files.push((entry.into_path(), stamp));
        }
    }
    listing
}
