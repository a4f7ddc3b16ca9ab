//! The user's cache folder: checked, atomic writes that are safe between processes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::error::{AtPath, Error, Result};
use super::progress::{Progress, Report};

/// The file in a folder that [`lock`] takes.
pub(crate) const LOCK: &str = ".lock";

/// `ATTUNE_CACHE_DIR`, or `attune` in the system's cache folder.
pub fn folder() -> Result<PathBuf> {
    user_folder("ATTUNE_CACHE_DIR", dirs::cache_dir())
}

/// The folder that an environment `variable` names, or else ours in a `standard` folder of the system.
pub(crate) fn user_folder(variable: &str, standard: Option<PathBuf>) -> Result<PathBuf> {
    let folder = std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(standard?.join("attune")));
    // A relative path would name a folder of whatever repository is open.
    folder
        .filter(|folder| folder.is_absolute())
        .ok_or_else(|| Error::Setting(format!("set {variable} to the absolute path of a folder")))
}

/// Creates `folder` and waits for the sole right to write in it, held until the result is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    lock_reporting(folder, &|_| ())
}

/// [`lock`] for a folder that another process may hold for as long as a download takes. Such a wait is reported.
pub(crate) fn lock_reporting(folder: &Path, report: Report) -> Result<File> {
    fs::create_dir_all(folder).at(folder)?;
    let path = folder.join(LOCK);
    let file = File::create(&path).at(&path)?;
    if file.try_lock().is_err() {
        report(Progress { task: "Waiting for another attune that is setting up", done: 0, total: 1 });
        file.lock().at(&path)?;
    }
    Ok(file)
}

/// [`lock`] for a folder that holds the user's text, and that only they may read.
pub(crate) fn lock_private(folder: &Path) -> Result<File> {
    let lock = lock(folder)?;
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700)).at(folder)?;
    Ok(lock)
}

/// Writes `path` whole or not at all. The scratch name is fixed, so that what a killed process left is
/// overwritten and never piles up; where writers may race, hold the folder's [`lock`].
pub(crate) fn write<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    write_with_mode(path, 0o666, fill)
}

/// [`write`] for a file that only the user may read.
pub(crate) fn write_private<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    write_with_mode(path, 0o600, fill)
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "elsewhere a file takes its folder's rights"))]
fn write_with_mode<T>(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let scratch = path.with_added_extension("part");
    let attempt = || {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let mut file = BufWriter::new(options.write(true).create(true).truncate(true).open(&scratch).at(path)?);
        let value = fill(&mut file)?;
        file.flush().at(path)?;
        fs::rename(&scratch, path).at(path)?;
        Ok(value)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&scratch)))
}

/// [`write`] for bytes that are at hand.
pub(crate) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, |file| file.write_all(bytes).at(path))
}

/// Passes every block of `source` to `each`, and returns the SHA-256 of them all.
fn digest(
    mut source: impl Read,
    unreadable: impl Fn(io::Error) -> Error,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<String> {
    let (mut hash, mut block) = (Sha256::new(), vec![0; 1 << 18]);
    loop {
        match source.read(&mut block).map_err(&unreadable)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => {
                hash.update(&block[..length]);
                each(&block[..length])?;
            }
        }
    }
}

/// The SHA-256 of a file.
pub(crate) fn sha256(path: &Path) -> Result<String> {
    digest(File::open(path).at(path)?, |cause| Error::Io { path: path.to_owned(), cause }, |_| Ok(()))
}

/// Stores `source` at `path`, unless it lacks the SHA-256 `expected`, and gives its own. `received` is told the bytes so far.
pub(crate) fn store(source: impl Read, path: &Path, expected: Option<&str>, received: impl Fn(u64)) -> Result<String> {
    let failed =
        |cause: String| Error::Fetch { what: path.file_name().unwrap_or_default().display().to_string(), cause };
    write(path, |file| {
        let mut done = 0;
        let keep = |block: &[u8]| {
            done += block.len() as u64;
            received(done);
            file.write_all(block).at(path)
        };
        let found = digest(source, |cause| failed(cause.to_string()), keep)?;
        match expected.filter(|&expected| expected != found) {
            Some(expected) => Err(failed(format!("its SHA-256 is {found}, not {expected}"))),
            None => Ok(found),
        }
    })
}

/// The error for something that is missing while downloads are forbidden.
pub(crate) fn offline(what: &str) -> Error {
    Error::Fetch { what: what.into(), cause: "it is not cached, and `offline` or HF_HUB_OFFLINE is set".into() }
}
