//! Lines, words and brackets, in any language.

use std::ops::Range;

/// A regular expression that is written in the source.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}

/// Whether a byte is part of a word. Everything outside ASCII is, so a word never ends inside a character.
pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

/// The places of the words in `text`.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].iter().position(|&byte| is_word(byte))?;
        at = start + text[start..].iter().take_while(|&&byte| is_word(byte)).count();
        Some(start..at)
    })
}

/// The words of `text` that could be names: those that do not start with a digit.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    words(text.as_bytes()).map(|word| &text[word]).filter(|word| !word.as_bytes()[0].is_ascii_digit())
}

/// Whether a capital follows a small letter, as in `getName`.
pub(crate) fn is_hump(before: u8, byte: u8) -> bool {
    before.is_ascii_lowercase() && byte.is_ascii_uppercase()
}

/// The parts of the names in `text`, cut at humps, digits and signs: `parseHTTPHeader_2` has `parse`, `HTTP`, `Header` and `2`.
pub(crate) fn name_parts(text: &str) -> impl Iterator<Item = &str> {
    let is_small = |letter: char| letter.is_alphabetic() && !letter.is_uppercase();
    let is_digit = |letter: char| letter.is_numeric() && !letter.is_alphabetic();
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        let mut letters = rest.char_indices().peekable();
        let (_, mut before) = letters.next()?;
        let end = loop {
            let Some((at, letter)) = letters.next() else { break rest.len() };
            let goes_on = match letter.is_uppercase() {
                true => before.is_uppercase() && !letters.peek().is_some_and(|&(_, next)| is_small(next)),
                false => letter.is_alphanumeric() && is_digit(letter) == is_digit(before),
            };
            if !goes_on {
                break at;
            }
            before = letter;
        };
        let part;
        (part, rest) = rest.split_at(end);
        Some(part)
    })
}

/// `text` without a byte-order mark at its start.
pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Where the word that `text` ends in starts; its length if it ends in no word.
pub(crate) fn word_start(text: &[u8]) -> usize {
    text.iter().rposition(|&byte| !is_word(byte)).map_or(0, |at| at + 1)
}

/// The places of the lines of `text`, without their ends. Only LF, CRLF and CR end a line.
pub fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut next) = (text.as_bytes(), Some(0));
    std::iter::from_fn(move || {
        let start = next?;
        let end = memchr::memchr2(b'\n', b'\r', &bytes[start..]).map(|length| start + length);
        next = end.map(|end| end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 });
        Some(start..end.unwrap_or(bytes.len()))
    })
}

/// The line end that `text` uses first.
pub(crate) fn line_end(text: &str) -> &'static str {
    let rest = &text[line_at(text, 0).end..];
    ["\r\n", "\r"].into_iter().find(|end| rest.starts_with(end)).unwrap_or("\n")
}

/// The line that holds `offset`.
pub(crate) fn line_at(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset);
    let start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1);
    start..offset + memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())
}

/// The spaces and tabs that `line` starts with.
pub(crate) fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// `text` with each character that a terminal would act on written out, as JSON writes it.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if letter.is_control() => shown += &format!("\\u{:04x}", u32::from(letter)),
            _ => shown.push(letter),
        }
    }
    shown
}

/// What `attune/status` gives for a document's text, so that a client can check that they agree.
pub(crate) fn hash(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}

/// How many leading items two sequences share.
pub(crate) fn shared_prefix<T: PartialEq>(a: impl IntoIterator<Item = T>, b: impl IntoIterator<Item = T>) -> usize {
    a.into_iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The smallest edit that turns `old` into `new`: the bytes to replace, and what with.
pub(crate) fn difference<'a>(old: &str, new: &'a str) -> (Range<usize>, &'a str) {
    let head = old.floor_char_boundary(shared_prefix(old.bytes(), new.bytes()));
    let end = old.ceil_char_boundary(old.len() - shared_prefix(old[head..].bytes().rev(), new[head..].bytes().rev()));
    (head..end, &new[head..new.len() - (old.len() - end)])
}

/// Whether `whole` has every character of `part`, in order.
pub(crate) fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut rest = whole.chars();
    part.chars().all(|wanted| rest.any(|found| found == wanted))
}

/// The brackets and the string that are open at some point of a line.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Nesting {
    /// What would close each, innermost last.
    pub open: Vec<u8>,
    /// Closing brackets that had no opening one on the line.
    pub strays: usize,
    escaped: bool,
}

impl Nesting {
    pub fn of(text: &[u8], quotes: &str) -> Self {
        let mut nesting = Self::default();
        for &byte in text.iter() {
            nesting.push(byte, quotes);
        }
        nesting
    }

    pub fn in_string(&self) -> bool {
        self.open.last().is_some_and(|closer| !b")]}".contains(closer))
    }

    pub fn push(&mut self, byte: u8, quotes: &str) {
        let escaped = std::mem::take(&mut self.escaped);
        match byte {
            _ if escaped => {}
            _ if self.open.last() == Some(&byte) => drop(self.open.pop()),
            b'\\' if self.in_string() => self.escaped = true,
            _ if self.in_string() => {}
            b'(' => self.open.push(b')'),
            b'[' => self.open.push(b']'),
            b'{' => self.open.push(b'}'),
            b')' | b']' | b'}' => self.strays += 1,
            _ if quotes.as_bytes().contains(&byte) => self.open.push(byte),
            _ => {}
        }
    }

    /// The text that closes everything.
    pub fn closers(&self) -> String {
        self.open.iter().rev().map(|&byte| char::from(byte)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lf_crlf_and_cr_end_a_line() {
        let text = "a\u{2028}b\x0c\r\nc\rd\n";
        assert_eq!(lines(text).map(|line| &text[line]).collect::<Vec<_>>(), ["a\u{2028}b\x0c", "c", "d", ""]);
    }

    #[test]
    fn brackets_inside_strings_do_not_nest() {
        assert_eq!(Nesting::of(br#"f(a["(\"]"], g("x"#, "\"").closers(), "\"))");
    }
}
