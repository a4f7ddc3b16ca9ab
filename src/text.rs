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

/// The parts of a name, cut at humps, digits and signs: `parseHTTPHeader_2` has `parse`, `HTTP`, `Header` and `2`.
pub(crate) fn name_parts(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        let bytes = rest.as_bytes();
        let starts_part = |&at: &usize| {
            let (before, byte) = (bytes[at - 1], bytes[at]);
            let ends_capitals = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            let is_hump = byte.is_ascii_uppercase() && (!before.is_ascii_uppercase() || ends_capitals);
            !is_word(byte) || byte == b'_' || is_hump || before.is_ascii_digit() != byte.is_ascii_digit()
        };
        let part;
        (part, rest) = rest.split_at((1..bytes.len()).find(starts_part).unwrap_or(bytes.len()));
        Some(part).filter(|part| !part.is_empty())
    })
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
        text.iter().for_each(|&byte| nesting.push(byte, quotes));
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
