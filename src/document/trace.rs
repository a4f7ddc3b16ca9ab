//! Edit traces: the format, and reading and writing it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{AtPath, Error, Result, cache, text};

/// The largest trace that is read, once unpacked.
const TRACE_BYTES: u64 = 256 << 20;

/// What a trace has in place of each character of a value that must stay in its file.
pub(crate) const MASK: char = '*';

/// A recording of the edits to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "T: Deserialize<'de>"))]
pub struct Trace<T = Transaction> {
    /// The file's path within its project, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The text before the first transaction.
    pub start_content: String,
    pub end_content: String,
    pub txns: Vec<T>,
}

/// Edits that were made at once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub time: Timestamp,
    /// Each applies to the text that the one before it left.
    pub patches: Vec<Patch>,
}

/// A position and a number deleted there, both in code points, and the text inserted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Patch(pub usize, pub usize, pub String);

impl Patch {
    /// The bytes that it deletes, if they are within `text`.
    pub(crate) fn range(&self, text: &str) -> Option<Range<usize>> {
        let skip = |text: &str, count: usize| match text.get(..count) {
            Some(start) if start.is_ascii() => Some(count),
            _ => text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(count),
        };
        let start = skip(text, self.0)?;
        Some(start..start + skip(&text[start..], self.1)?)
    }
}

impl Trace {
    /// Reads a trace, plain or gzipped, and checks that every patch fits the text that it meets.
    pub fn read(path: &Path) -> Result<Self> {
        let broken = |why: String| Error::Input(format!("{}: {why}", path.display()));
        let mut file = BufReader::new(File::open(path).at(path)?);
        let zipped = file.fill_buf().at(path)?.starts_with(&[0x1f, 0x8b]);
        let source: Box<dyn Read> = if zipped { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
        let json = std::io::read_to_string(source.take(TRACE_BYTES + 1)).at(path)?;
        if json.len() as u64 > TRACE_BYTES {
            return Err(broken(format!("larger than the limit of {} MiB", TRACE_BYTES >> 20)));
        }
        let loose: Trace<serde_json::Value> =
            serde_json::from_str(text::without_bom(&json)).map_err(|error| broken(format!("not a trace: {error}")))?;
        let mut length = loose.start_content.chars().count();
        let check = |(index, value)| {
            let transaction: Transaction =
                serde_json::from_value(value).map_err(|error| broken(format!("transaction {index}: {error}")))?;
            for Patch(position, deleted, inserted) in &transaction.patches {
                if position.saturating_add(*deleted) > length {
                    return Err(broken(format!(
                        "transaction {index}: a patch at {position} that deletes {deleted} is past the end of the {length} characters"
                    )));
                }
                length = length - deleted + inserted.chars().count();
            }
            Ok(transaction)
        };
        let txns = loose.txns.into_iter().enumerate().map(check).collect::<Result<_>>()?;
        if loose
            .file
            .as_ref()
            .is_some_and(|file| !file.components().all(|part| matches!(part, std::path::Component::Normal(_))))
        {
            return Err(broken("`file` must be a path within the project".into()));
        }
        Ok(Self { file: loose.file, start_content: loose.start_content, end_content: loose.end_content, txns })
    }

    /// Writes the trace, gzipped if the path ends in `.gz`. Only the user may read it.
    pub fn save(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
        if super::syntax::extension(path) != "gz" {
            return cache::write_private(path, |file| file.write_all(&json).at(path));
        }
        cache::write_private(path, |file| {
            let mut zipped = GzEncoder::new(file, Compression::default());
            std::io::Write::write_all(&mut zipped, &json).and_then(|()| zipped.try_finish()).at(path)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_traces_are_refused_or_read_and_never_panic() {
        let folder = tempfile::tempdir().unwrap();
        let key = |(at, key): (usize, char)| Transaction {
            time: Timestamp::UNIX_EPOCH,
            patches: vec![Patch(at, 0, key.into())],
        };
        let text = "total = ledger.quota(year)";
        let trace = Trace {
            file: None,
            start_content: String::new(),
            end_content: text.into(),
            txns: text.char_indices().map(key).collect(),
        };
        let mut random = fastrand::Rng::with_seed(8);
        for name in ["t.json", "t.json.gz"] {
            trace.save(&folder.path().join(name)).unwrap();
            let good = std::fs::read(folder.path().join(name)).unwrap();
            let refused = (0..500).filter(|_| {
                let mut bytes = good.clone();
                let at = random.usize(..bytes.len());
                bytes.splice(
                    at..at + 1,
                    random.choice(["", "99999999999999999999", "-", "\"", "\u{feff}", "9"]).unwrap().bytes(),
                );
                std::fs::write(folder.path().join(name), bytes).unwrap();
                Trace::read(&folder.path().join(name)).is_err()
            });
            assert!(refused.count() > 150);
        }
    }
}
