//! Makes an edit trace from a source file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use crate::base::read::read_source;
use crate::base::{AtPath, Error, Result, text};
use crate::document::Language;
use crate::document::trace::{MASK, Patch, Trace, Transaction};
use crate::workspace::{self, corpus, secrets};

/// Removes lines from a file and types them again at a human pace, with the indents made by the editor.
///
/// `source` is a file, or a folder from which one is drawn. `lines` are 1-based and inclusive; if there are none,
/// `blocks` blocks, such as functions, are drawn. The trace's `file` is relative to the project, which is given too.
pub fn retype(source: &Path, lines: &[(usize, usize)], blocks: usize, seed: u64) -> Result<(Trace, PathBuf)> {
    let (mut random, source) = (fastrand::Rng::with_seed(seed), source.canonicalize().at(source)?);
    let (root, path) = match source.is_dir() {
        true => corpus::draw(&source, 1, 30, &mut random)
            .map(|mut samples| samples.remove(0))
            .map(|sample| (sample.root, sample.path))?,
        false => (workspace::project_of(&source), source),
    };
    let whole = read_source(&path)?;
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

    let (mut start_content, mut txns, mut time, mut position) = (String::new(), Vec::new(), Timestamp::UNIX_EPOCH, 0);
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
        Trace { file: path.strip_prefix(&root).ok().map(Path::to_owned), start_content, end_content: whole, txns },
        root,
    ))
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
