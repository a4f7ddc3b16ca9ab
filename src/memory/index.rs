//! A suffix array over a set of files: where any string occurs, in logarithmic time.

use std::ops::Range;
use std::path::PathBuf;

use libsais::SuffixArrayConstruction;
use serde::{Deserialize, Serialize};

use super::Dialect;
use super::lines::Lines;

/// Some lines of a file, on their way into an [`Index`].
pub(crate) type Part<'a> = (PathBuf, &'a Lines, Range<usize>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IndexedFile {
    pub path: PathBuf,
    pub lines: Range<usize>,
    pub dialect: Dialect,
    start: usize,
}

/// Immutable. A changed file is hidden here and indexed anew elsewhere.
#[derive(Debug, Default)]
pub(crate) struct Index {
    pub lines: Lines,
    /// In the order of their paths.
    pub files: Vec<IndexedFile>,
    pub(super) suffixes: Vec<i32>,
}

impl Index {
    pub fn build(mut parts: Vec<Part>) -> Self {
        parts.sort_by(|a, b| a.0.cmp(&b.0));
        let mut index = Self::default();
        for (path, lines, range) in parts {
            let first = index.lines.len();
            let start = index.lines.start(first) - 1;
            index.lines.push_lines(lines, range);
            index.files.push(IndexedFile {
                dialect: Dialect::of_file(&path),
                path,
                lines: first..index.lines.len(),
                start,
            });
            index.lines.push_break();
        }
        if !index.files.is_empty() {
            let sorted =
                SuffixArrayConstruction::for_text(index.lines.bytes()).in_owned_buffer32().single_threaded().run();
            index.suffixes = sorted.expect("the workspace limit keeps offsets within 31 bits").into_vec();
        }
        index
    }

    pub fn part(&self, file: usize) -> Part<'_> {
        (self.files[file].path.clone(), &self.lines, self.files[file].lines.clone())
    }

    /// A file's text.
    pub fn span(&self, file: usize) -> &str {
        self.lines.span(self.files[file].lines.clone())
    }

    pub fn file_named(&self, path: &std::path::Path) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.as_path().cmp(path)).ok()
    }

    pub fn file_of(&self, offset: usize) -> usize {
        self.files.partition_point(|file| file.start <= offset) - 1
    }

    /// Where `pattern` starts, ordered by the text that follows it.
    pub fn find(&self, pattern: &[u8]) -> &[i32] {
        let text = self.lines.bytes();
        let head = |&start: &i32| &text[start as usize..text.len().min(start as usize + pattern.len())];
        let rest = &self.suffixes[self.suffixes.partition_point(|start| head(start) < pattern)..];
        // Most patterns are rare, so the end is sought in doubling steps from the start.
        let mut reach = 1;
        while reach < rest.len() && head(&rest[reach]) == pattern {
            reach *= 2;
        }
        &rest[..rest[..reach.min(rest.len())].partition_point(|start| head(start) == pattern)]
    }
}
