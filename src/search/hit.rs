//! A search result, as front ends show it.

use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;

use super::{Match, words};
use crate::base::text;
use crate::document::syntax::Kind;

const EXCERPT_LINES: usize = 4;

/// A definition that answers a query.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    /// Its file.
    pub path: PathBuf,
    /// The line of its name, from 1.
    pub line: u32,
    /// That line up to the name.
    #[serde(skip)]
    pub before_name: String,
    /// Its name, or a statement's first line.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Higher is better. Scores can be compared only within one query.
    pub score: f32,
    /// The first sentence of its doc comment, or nothing.
    pub summary: String,
    /// Its first line and those with most of the query's words, without comments.
    pub excerpt: String,
    /// The bytes of `excerpt` that are names with a word of the query in them.
    pub highlights: Vec<Range<usize>>,
}

/// The results of a query.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Found {
    /// The best first.
    pub hits: Vec<Hit>,
    /// False while the vectors are not ready, so that only words were matched.
    pub semantic: bool,
    /// False while files are being read or encoded, or the adapter tuned.
    pub settled: bool,
    /// How many definitions were searched.
    pub indexed: usize,
    /// Why no vectors can be made, or if it is `semantic`, why the adapter cannot be tuned.
    pub fault: Option<String>,
}

impl Hit {
    pub(crate) fn new(Match { path, entry, score }: Match, query: &str) -> Self {
        let asked = words::terms(query);
        let marked = |text: &str| -> Vec<Range<usize>> {
            text::words(text.as_bytes())
                .filter(|name| words::terms(&text[name.clone()]).iter().any(|term| asked.contains(term)))
                .collect()
        };
        let mut lines: Vec<(usize, &str)> = entry.code.lines().enumerate().collect();
        let head = lines.iter().position(|line| line.1.contains(&entry.name));
        lines.sort_by_cached_key(|&(at, line)| (Some(at) != head, std::cmp::Reverse(marked(line).len())));
        lines.truncate(EXCERPT_LINES);
        lines.sort_unstable();
        let excerpt = lines.into_iter().map(|line| line.1).collect::<Vec<_>>().join("\n");
        let super::Entry { name, kind, summary, before_name, line, .. } = (*entry).clone();
        Self {
            path: path.to_path_buf(),
            line: line + 1,
            before_name,
            name,
            kind,
            score,
            summary,
            highlights: marked(&excerpt),
            excerpt,
        }
    }
}
