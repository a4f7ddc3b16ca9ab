//! Finds the strings and long numbers of a program, and what the code around each says of it.
//!
//! It needs no grammar, and so reads broken code and any language. A telling name covers the rest of its statement or
//! argument, and all the brackets that open there.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Findings, compile, config};
use crate::base::text::{self, is_word};
use crate::document::Language;

/// A number with this many digits is a value like a string. Under a telling name, fewer will do.
const LONG_NUMBER: usize = 7;
const SECRET_NUMBER: usize = 4;
/// A comment of at most this many words labels the code beside or below it.
const LABEL_WORDS: usize = 5;
/// Functions and maps whose first argument names a value, and is not one.
const LOOKUPS: [&str; 8] = ["getenv", "get", "var", "env", "getproperty", "fetch", "getparameter", "getitem"];

/// Functions whose arguments are two of a kind, as in `strcmp(password, "…")`.
static PAIRING: LazyLock<Regex> = LazyLock::new(|| compile("(?i) cmp | cpy | equal | compare | verify"));
/// Lua's `[[…]]` and Ruby's `%q(…)`, or the start of a here-document. The group is the contents, or else the end mark.
static UNQUOTED: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^(?: \[=*\[ ([^\[\]"',]*) \]=*\] | %[qQwW][(\[{] ([^)\]}]*) [)\]}] | <<[<~-]? ['"]? ([A-Z_]+) ['"]? )"#)
});
/// How long such a string can be.
const UNQUOTED_BYTES: usize = 4_000;

/// What is known inside one pair of brackets.
#[derive(Default)]
struct Scope {
    /// Whether it holds statements, which a line end ends. Otherwise it holds items, which a comma ends.
    is_block: bool,
    /// Whether all that is in it is secret.
    inherited: bool,
    /// Whether the rest of the statement or item is.
    telling: bool,
    /// Whether the statement stays secret to its semicolon, as the rows of an `INSERT` do.
    rows: bool,
    /// Whether the item is a telling string, which then speaks for the next item and for what follows the brackets.
    has_key: bool,
    has_telling_name: bool,
    /// Whether it holds the arguments of a function in [`PAIRING`].
    is_pairing: bool,
}

impl Scope {
    fn is_secret(&self) -> bool {
        self.inherited || self.telling || self.rows
    }
}

struct Reader<'a, 'b> {
    found: &'b mut Findings<'a>,
    text: &'a str,
    language: &'b Language,
    scope: Scope,
    outer: Vec<Scope>,
    /// Where the last word or sign ends.
    last_end: usize,
    /// How many values had been found when the line began.
    before_line: usize,
    /// Whether a comment has just said that the next statement holds a secret.
    labelled: bool,
}

pub(super) fn read(found: &mut Findings, language: &Language) {
    let (text, scope) = (found.text, Scope { is_block: true, ..Scope::default() });
    let mut reader =
        Reader { found, text, language, scope, outer: Vec::new(), last_end: 0, before_line: 0, labelled: false };
    let mut at = 0;
    while at < text.len() {
        at = reader.step(at);
    }
}

impl Reader<'_, '_> {
    /// Reads what starts at `at`, and gives its end.
    fn step(&mut self, at: usize) -> usize {
        let byte = self.text.as_bytes()[at];
        if byte.is_ascii_whitespace() {
            if matches!(byte, b'\n' | b'\r') {
                self.end_line(at);
            }
            return at + 1;
        }
        if let Some(end) = self.comment_end(at) {
            self.comment(at..end);
            return end;
        }
        self.scope.telling |= std::mem::take(&mut self.labelled);
        self.last_end = match byte {
            _ if is_word(byte) => self.word(at),
            b'"' | b'\'' | b'`' => self.string(at),
            b'[' | b'%' | b'<' if let Some(end) = self.unquoted_string(at) => end,
            _ => self.sign(at),
        };
        self.last_end
    }

    fn last_byte(&self) -> u8 {
        self.last_end.checked_sub(1).map_or(b';', |last| self.text.as_bytes()[last])
    }

    fn end_line(&mut self, at: usize) {
        self.before_line = self.found.values.len();
        if self.scope.is_block && self.scope.telling {
            let next = self.text.as_bytes()[at..].iter().take(200).find(|byte| !byte.is_ascii_whitespace());
            let goes_on = b"=+\\|?.".contains(&self.last_byte()) || next.is_some_and(|next| b"=+.?|".contains(next));
            self.scope.telling = goes_on;
        }
    }

    fn sign(&mut self, at: usize) -> usize {
        match self.text.as_bytes()[at] {
            bracket @ (b'(' | b'[' | b'{') => {
                let follows_type = self.last_end == at && is_word(self.last_byte());
                let is_block = bracket == b'{' && !follows_type && !b"=:(,[]".contains(&self.last_byte());
                let before = &self.text.as_bytes()[..at];
                let is_pairing = bracket == b'(' && PAIRING.is_match(&before[text::word_start(before)..]);
                let inherited = !is_block && self.scope.is_secret();
                let inner = Scope { is_block, inherited, is_pairing, ..Scope::default() };
                self.scope.telling &= !is_block;
                self.outer.push(std::mem::replace(&mut self.scope, inner));
            }
            b')' | b']' | b'}' if let Some(outer) = self.outer.pop() => {
                let inner = std::mem::replace(&mut self.scope, outer);
                let next = self.text[at + 1..].trim_start().get(..6);
                self.scope.telling |= inner.has_key && !inner.is_block;
                self.scope.rows |=
                    inner.has_telling_name && next.is_some_and(|next| next.eq_ignore_ascii_case("values"));
            }
            b',' if self.scope.is_pairing => {}
            b',' if !self.scope.is_block => self.scope.telling = std::mem::take(&mut self.scope.has_key),
            b':' => self.scope.has_key = false,
            b';' => (self.scope.telling, self.scope.rows) = (false, false),
            _ => {}
        }
        at + 1
    }

    fn word(&mut self, at: usize) -> usize {
        let word = at..at + self.text.as_bytes()[at..].iter().take_while(|&&byte| is_word(byte)).count();
        if self.text.as_bytes()[at].is_ascii_digit() {
            let is_secret = self.scope.is_secret() && word.len() >= SECRET_NUMBER;
            if is_secret || word.len() >= LONG_NUMBER {
                self.found.add(word.clone(), is_secret);
            }
        } else {
            self.found.code_names.push(word.clone());
            if !self.found.telling_in(word.clone()).is_empty() {
                (self.scope.telling, self.scope.has_telling_name) = (true, true);
            }
        }
        word.end
    }

    /// The contents of the string that starts at `at`, and its end. One that is never closed ends with its line.
    fn string_at(&self, at: usize) -> (Range<usize>, usize) {
        let (bytes, quote) = (self.text.as_bytes(), self.text.as_bytes()[at]);
        let is_triple = bytes[at..].starts_with(&[quote; 3]) && !self.language.raw_quotes.contains(char::from(quote));
        let hashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'#').count();
        let closer = [vec![quote; if is_triple { 3 } else { 1 }], vec![b'#'; hashes]].concat();
        let is_long = is_triple || self.language.long_quotes.contains(char::from(quote));
        let is_raw = hashes > 0 || self.language.raw_quotes.contains(char::from(quote));
        let start = at + closer.len() - hashes;
        let mut end = start;
        while end < bytes.len() && (is_long || !matches!(bytes[end], b'\n' | b'\r')) {
            if bytes[end..].starts_with(&closer) {
                return (start..end, end + closer.len());
            }
            end += if bytes[end] == b'\\' && !is_raw { 2 } else { 1 };
        }
        let end = end.min(bytes.len());
        (start..end, end)
    }

    fn string(&mut self, at: usize) -> usize {
        let rest = &self.text[at..];
        if !self.language.quotes.contains(&rest[..1]) {
            // A character such as `'"'` opens no string.
            return at
                + ["'\"'", "'\\\"'"]
                    .iter()
                    .find(|literal| rest.starts_with(**literal))
                    .map_or(1, |literal| literal.len());
        }
        let (contents, end) = self.string_at(at);
        let is_docstring =
            self.language.docstrings && contents.start - at == 3 && self.scope.is_block && !self.scope.telling;
        if is_docstring && self.text[self.last_end..at].contains(['\n', '\r']) | (self.last_end == 0) {
            config::read_prose(self.found, contents);
            return end;
        }
        let is_name = !self.text[contents.clone()].contains(' ');
        let is_key =
            is_name && self.found.telling_in(contents.clone()).last().is_some_and(|name| name.end == contents.end);
        let is_secret = (self.scope.is_secret() && !(is_key && self.is_lookup()))
            || self.is_compared_with_secret(end)
            // Java's libraries take passwords, and little else, in this form.
            || self.text[end..].starts_with(".toCharArray")
            || config::has_assignment(self.found, contents.clone());
        self.found.add(contents, is_secret);
        if is_key {
            (self.scope.telling, self.scope.has_key, self.scope.has_telling_name) = (true, true, true);
        }
        end
    }

    /// Reads a string that has no quotes, which only languages without a grammar here have. Gives its end.
    fn unquoted_string(&mut self, at: usize) -> Option<usize> {
        let near = &self.text.as_bytes()[at..self.text.len().min(at + UNQUOTED_BYTES)];
        let groups = UNQUOTED.captures(near).filter(|_| !self.language.has_grammar())?;
        let opened = groups.get_match().end();
        let (contents, end) = match groups.get(3) {
            Some(mark) => {
                let first = opened + memchr::memchr(b'\n', &near[opened..])?;
                let last = first + memchr::memmem::find(&near[first..], mark.as_bytes())?;
                (first..last, last + mark.len())
            }
            None => (groups.get(1).or(groups.get(2))?.range(), opened),
        };
        let contents = at + contents.start..at + contents.end;
        let is_secret = self.scope.is_secret() || config::has_assignment(self.found, contents.clone());
        self.found.add(contents, is_secret);
        Some(at + end)
    }

    /// Whether the last sign opens `form[` or `getenv(`.
    fn is_lookup(&self) -> bool {
        let before = &self.text[..self.text.floor_char_boundary(self.last_end.saturating_sub(1))];
        let name = before[text::word_start(before.as_bytes())..].to_lowercase();
        (self.last_byte() == b'[' && !name.is_empty()) || (self.last_byte() == b'(' && LOOKUPS.contains(&&*name))
    }

    fn is_compared_with_secret(&self, end: usize) -> bool {
        let rest = self.text[end..].trim_start_matches(' ');
        [".equals", "==", "!="].iter().any(|sign| rest.starts_with(sign))
            && !self.found.telling_in(end..end + 32).is_empty()
    }

    fn comment_end(&self, at: usize) -> Option<usize> {
        let rest = &self.text.as_bytes()[at..];
        let starts = |mark: &&String| !mark.starts_with('*') && rest.starts_with(mark.as_bytes());
        match self.language.comments.iter().find(starts)?.as_str() {
            "/*" => Some(memchr::memmem::find(&rest[2..], b"*/").map_or(self.text.len(), |length| at + length + 4)),
            _ => Some(at + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
        }
    }

    fn comment(&mut self, comment: Range<usize>) {
        let is_label = !self.found.telling_in(comment.clone()).is_empty()
            && text::names(&self.text[comment.clone()]).nth(LABEL_WORDS).is_none();
        if is_label {
            self.labelled = self.last_end == 0 || self.text[self.last_end..comment.start].contains(['\n', '\r']);
            for value in self.found.values[self.before_line..].iter_mut() {
                value.is_secret = true;
            }
        }
        config::read_prose(self.found, comment);
        self.before_line = self.found.values.len();
    }
}
