//! Tells which signs of a line open and close something.
//!
//! Unlike [`crate::base::text::Nesting`] it sees the whole line, and so can tell a quote from an apostrophe, and an angle bracket
//! from a comparison or an arrow.

use crate::base::text::{self, is_word};
use crate::document::Language;

/// What a byte does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    Opens,
    Closes,
    /// It closes something from an earlier line.
    Stray,
}

/// Letters that can stand right before a string, as in `f'…'`.
const STRING_PREFIXES: [&str; 11] = ["b", "e", "f", "l", "n", "r", "u", "x", "br", "rb", "fr"];

/// The role of each byte of `line`.
pub(super) fn roles(line: &str, language: &Language) -> Vec<Role> {
    let bytes = line.as_bytes();
    let mut roles = vec![Role::Plain; bytes.len()];
    // What would close each open thing, and where it opened.
    let mut open: Vec<(u8, usize)> = Vec::new();
    // Editors close brackets in strings too, as in `${name}`. There only a pair counts.
    let mut open_in_string: Vec<(u8, usize)> = Vec::new();
    let mut in_prose = language.is_comment(line.trim_start());
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate() {
        if std::mem::take(&mut escaped) {
            continue;
        }
        if let Some(&(quote @ (b'"' | b'\'' | b'`'), _)) = open.last() {
            escaped = byte == b'\\';
            if byte == quote {
                open.pop();
                roles[at] = Role::Closes;
                open_in_string.clear();
            } else if let Some(closer) = closer_of(byte) {
                open_in_string.push((closer, at));
            } else if let Some((_, opener)) = open_in_string.pop_if(|top| top.0 == byte) {
                roles[opener] = Role::Opens;
                roles[at] = Role::Closes;
            }
            continue;
        }
        in_prose |= bytes[at..].starts_with(language.line_comment().as_bytes());
        if b")]};".contains(&byte) {
            while let Some((_, comparison)) = open.pop_if(|top| top.0 == b'>') {
                roles[comparison] = Role::Plain;
            }
        }
        let closer = match byte {
            b'<' if opens_angle(bytes, at) => Some(b'>'),
            b'"' | b'\'' | b'`' if opens_string(line, at, language, in_prose) => Some(byte),
            _ => closer_of(byte),
        };
        let is_arrow = byte == b'>' && at > 0 && b"-=".contains(&bytes[at - 1]);
        if let Some(closer) = closer {
            open.push((closer, at));
            roles[at] = Role::Opens;
        } else if b")]}>".contains(&byte) && !is_arrow {
            roles[at] = if open.pop_if(|top| top.0 == byte).is_some() { Role::Closes } else { Role::Stray };
        }
    }
    for (_, comparison) in open.into_iter().filter(|open| open.0 == b'>') {
        roles[comparison] = Role::Plain;
    }
    roles
}

fn closer_of(bracket: u8) -> Option<u8> {
    b"([{".iter().position(|&opener| opener == bracket).map(|kind| b")]}"[kind])
}

fn opens_angle(line: &[u8], at: usize) -> bool {
    !line[..at].ends_with(b"<") && line.get(at + 1).is_some_and(|next| !b" =<".contains(next))
}

fn opens_string(line: &str, at: usize, language: &Language, in_prose: bool) -> bool {
    let (bytes, quote) = (line.as_bytes(), line.as_bytes()[at]);
    let word_before = line[text::word_start(&bytes[..at])..at].to_ascii_lowercase();
    if quote == b'\'' && !word_before.is_empty() && (in_prose || !STRING_PREFIXES.contains(&&*word_before)) {
        return false;
    }
    if !in_prose && language.quotes.as_bytes().contains(&quote) {
        return true;
    }
    let next = memchr::memchr(quote, &bytes[at + 1..]).map(|length| at + 1 + length);
    next.is_some_and(|next| bytes.get(next + 1).is_none_or(|&after| !is_word(after)))
}
