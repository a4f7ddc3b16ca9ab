//! Edit traces: reading, writing, and making them from source files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::syntax::Language;
use crate::workspace::{self, secrets};
use crate::{cache, corpus, text};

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
    /// The text after the last.
    pub end_content: String,
    /// The transactions, in order.
    pub txns: Vec<T>,
}

/// Edits that were made at once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    /// When.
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
        let loose: Trace<serde_json::Value> = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| broken(format!("not a trace: {error}")))?;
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
        if crate::syntax::extension(path) != "gz" {
            return cache::write_private(path, |file| file.write_all(&json).at(path));
        }
        cache::write_private(path, |file| {
            let mut zipped = GzEncoder::new(file, Compression::default());
            std::io::Write::write_all(&mut zipped, &json).and_then(|()| zipped.try_finish()).at(path)
        })
    }

    /// Removes lines from a file and types them again at a human pace, with the indents made by the editor.
    ///
    /// `source` is a file, or a folder from which one is drawn. `lines` are 1-based and inclusive; if there are none,
    /// `blocks` blocks, such as functions, are drawn. The trace's `file` is relative to the project, which is given too.
    pub fn retype(source: &Path, lines: &[(usize, usize)], blocks: usize, seed: u64) -> Result<(Self, PathBuf)> {
        let (mut random, source) = (fastrand::Rng::with_seed(seed), source.canonicalize().at(source)?);
        let (root, path) = match source.is_dir() {
            true => corpus::draw(&source, 1, 30, &mut random)
                .map(|mut samples| samples.remove(0))
                .map(|sample| (sample.root, sample.path))?,
            false => (workspace::project_of(&source), source),
        };
        let whole = workspace::read_source(&path)?;
        if secrets::is_secret_file(&path) {
            return Err(Error::Input(format!("{} is a file of secrets, so no trace is made of it", path.display())));
        }
        let private = secrets::private_values(&whole, Language::detect("", &path)).into_iter().map(|value| value.range);
        let whole = secrets::replaced(&whole, private, |value| value.chars().map(|_| MASK).collect());
        let spans: Vec<Range<usize>> = text::lines(&whole).collect();
        let mut chosen = vec![false; spans.len()];
        for &(first, last) in lines {
            let range = chosen.get_mut(first.wrapping_sub(1)..last).filter(|range| !range.is_empty());
            range.ok_or_else(|| Error::Input(format!("{} has no lines {first} to {last}", path.display())))?.fill(true);
        }
        if lines.is_empty() {
            let mut found = indented_blocks(&whole, &spans);
            random.shuffle(&mut found);
            found.into_iter().take(blocks).for_each(|block| chosen[block].fill(true));
        }
        if !chosen.contains(&true) {
            return Err(Error::Input(format!("{} has no indented block to retype; name the lines", path.display())));
        }

        let (mut start_content, mut txns, mut time, mut position) =
            (String::new(), Vec::new(), Timestamp::UNIX_EPOCH, 0);
        for (index, span) in spans.iter().enumerate() {
            // A line is taken with the line end before it, as Enter would make it.
            let start = index.checked_sub(1).map_or(0, |before| spans[before].end);
            let typed = span.start + text::indent(&whole[span.clone()]).len();
            if !chosen[index] {
                start_content.push_str(&whole[start..span.end]);
                position += whole[start..span.end].chars().count();
                continue;
            }
            let keys = whole[typed..span.end]
                .chars()
                .map(|key| (key.to_string(), random.i64(80..if key.is_alphanumeric() { 200 } else { 360 })));
            let mut keys: Vec<(String, i64)> = keys.collect();
            keys.iter_mut().take(1).for_each(|first| first.1 += random.i64(300..1200));
            for (key, wait) in [(whole[start..typed].to_owned(), 400)].into_iter().chain(keys) {
                time += SignedDuration::from_millis(wait);
                txns.push(Transaction { time, patches: vec![Patch(position, 0, key.clone())] });
                position += key.chars().count();
            }
        }
        Ok((
            Self { file: path.strip_prefix(&root).ok().map(Path::to_owned), start_content, end_content: whole, txns },
            root,
        ))
    }
}

/// The lines that head a deeper block of modest length, each with that block.
fn indented_blocks(source: &str, lines: &[Range<usize>]) -> Vec<Range<usize>> {
    let line = |index: usize| &source[lines[index].clone()];
    let block = |head: usize| {
        let deeper = |&index: &usize| {
            line(index).trim().is_empty() || text::indent(line(index)).len() > text::indent(line(head)).len()
        };
        let length = (head + 1..lines.len()).take(26).take_while(deeper).count();
        (line(head).trim_end().ends_with(['{', ':']) && (2..=25).contains(&length)).then_some(head..head + 1 + length)
    };
    (0..lines.len()).filter_map(block).collect()
}
