//! Reads files as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{AtPath, Error, Result};
use super::{limits, text};

/// A source file's text, without its byte-order mark. A byte that is not UTF-8 becomes U+FFFD, so never write it back.
pub fn read_source(path: &Path) -> Result<String> {
    let source = String::from_utf8_lossy_owned(read_within(path, limits::DOCUMENT_BYTES)?);
    let source = text::without_bom(&source).to_owned();
    match source.find('\0') {
        Some(at) => {
            let line = text::lines(&source[..at]).count();
            Err(refusal(path, &format!("line {line} has a NUL byte, as only binary and UTF-16 files do")))
        }
        None => Ok(source),
    }
}

/// The text of a file that must be read exactly, such as settings. Anything but UTF-8 is refused by name.
pub fn read_text(path: &Path) -> Result<String> {
    exactly(path, limits::DOCUMENT_BYTES)
}

/// [`read_text`] for a tokenizer or a file of pairs.
pub(crate) fn read_model_text(path: &Path) -> Result<String> {
    exactly(path, limits::DATA_BYTES)
}

fn exactly(path: &Path, limit: usize) -> Result<String> {
    match String::from_utf8(read_within(path, limit)?) {
        // UTF-16 of ASCII is valid UTF-8, with a NUL in every other byte.
        Ok(text) if text.contains('\0') => Err(refusal(path, "it has a NUL byte, as only binary and UTF-16 files do")),
        Ok(text) => Ok(text::without_bom(&text).into()),
        Err(_) => Err(refusal(path, "not UTF-8 text; save it as UTF-8")),
    }
}

fn read_within(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).at(path)?;
    if bytes.len() > limit {
        return Err(refusal(path, &format!("larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::Input(format!("{}: {why}", path.display()))
}
