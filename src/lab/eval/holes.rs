//! Chooses holes: a cursor on a real line, with the rest of that line hidden. That rest is more than punctuation.

use std::ops::Range;

use serde::Serialize;

use crate::base::text::{self, Nesting, is_word};
use crate::workspace::corpus::{self, Sample};

/// Where on its line a hole starts, and what is left around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// At the start of a word or of a run of signs, after the line's first.
    Token,
    /// Inside a word.
    MidWord,
    /// Just inside a bracket that the editor has closed.
    Brackets,
    /// At a token, with nothing below the line.
    HalfWritten,
}

#[derive(Debug, Clone)]
pub(super) struct Hole {
    pub kind: Kind,
    /// The line, without trailing space.
    pub line: Range<usize>,
    pub cursor: usize,
    /// What the editor has put after the cursor.
    pub closers: String,
}

impl Hole {
    /// The text with the line typed up to `cursor`, and `closers` after it.
    pub fn blanked(&self, source: &str, cursor: usize, closers: &str) -> String {
        let below = if self.kind == Kind::HalfWritten { "" } else { &source[text::line_at(source, self.cursor).end..] };
        [&source[..cursor], closers, below].concat()
    }

    /// Where the cursor is on arriving at the line.
    pub fn arrival(&self, source: &str) -> usize {
        self.line.start + text::indent(&source[self.line.clone()]).len()
    }

    pub fn answer<'a>(&self, source: &'a str) -> &'a str {
        &source[self.cursor..self.line.end]
    }
}

/// Holes on `lines` lines of a sample, in a random order of lines: `each` for every line, of `kinds` in turn.
pub(super) fn choose(
    sample: &Sample,
    lines: usize,
    each: usize,
    kinds: &[Kind],
    random: &mut fastrand::Rng,
) -> Vec<Vec<Hole>> {
    let (source, mut candidates) = (&sample.document.text, corpus::code_lines(&sample.document));
    random.shuffle(&mut candidates);
    let mut turn = random.usize(..kinds.len());
    let on_line = |line: Range<usize>| {
        let bytes = source.as_bytes();
        let first = line.start + text::indent(&source[line.clone()]).len();
        let closers = |at: usize| Nesting::of(&bytes[first..at], &sample.document.language.quotes).closers();
        let fits = |kind: Kind, at: usize| match (kind, bytes[at - 1], bytes[at]) {
            (Kind::MidWord, before, after) => is_word(before) && is_word(after),
            (Kind::Brackets, before, after) => {
                b"([".contains(&before)
                    && !b")]".contains(&after)
                    && text::is_subsequence(&closers(at), &source[at..line.end])
            }
            (_, before, after) => after != b' ' && (before == b' ' || is_word(before) != is_word(after)),
        };
        let mut holes: Vec<Hole> = Vec::new();
        for kind in kinds.iter().copied().cycle().skip(turn).take(each) {
            let free = |&at: &usize| {
                source.is_char_boundary(at)
                    && fits(kind, at)
                    && bytes[at..line.end].iter().any(|&byte| is_word(byte))
                    && holes.iter().all(|hole| (hole.cursor, hole.kind) != (at, kind))
            };
            let cursor = random.choice((first + 1..line.end).filter(free).collect::<Vec<_>>());
            let closers = |cursor| if kind == Kind::Brackets { closers(cursor) } else { String::new() };
            holes.extend(cursor.map(|cursor| Hole { kind, line: line.clone(), cursor, closers: closers(cursor) }));
        }
        // A kind that fits no more lines must not hold up the others.
        turn += each;
        holes.sort_by_key(|hole| hole.kind);
        (!holes.is_empty()).then_some(holes)
    };
    candidates.into_iter().filter_map(on_line).take(lines).collect()
}
