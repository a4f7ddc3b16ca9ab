//! Which values are plainly ordinary: common words, a path, or a small number.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashSet;

use crate::base::text::{self, pattern};

/// The most digits that one value may have, and one number in it.
const DIGITS: usize = 6;
const NUMBER_DIGITS: usize = 5;

/// Words that many projects use, in lower case. `attune train words` lists them.
static COMMON: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("../../../models/words.txt").lines().collect());

/// Escapes and the marks of format strings, which only part words.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[a-z0]|%[-+#0-9.]{0,4}[a-z]{1,2}(?-u:\b)|&[a-z]{2,4};"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(?:(?:\.{0,2}/|~/|@)[\w./@~*-]+|[\w.-]+/[\w./-]+\.[a-z]{1,4})$"));
/// How people make a password of words: with a sign between them or a year after them.
static SEASONED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)[A-Za-z0-9][!#$^*+~][A-Za-z0-9]|[A-Za-z][-._@][0-9]{3}"));

/// Whether `value` gives nothing away. `code_names` are the names in its file's code, which leave the file anyway.
pub(super) fn is_ordinary(value: &str, code_names: &FxHashSet<&str>) -> bool {
    if value.chars().count() <= 3 || (value.starts_with("0x") && is_round(value)) {
        return true;
    }
    let plain = MARKUP.replace_all(value, " ");
    let mut words = text::words(plain.as_bytes()).map(|word| &plain[word]).filter(|word| !code_names.contains(word));
    if words.clone().flat_map(str::bytes).filter(u8::is_ascii_digit).count() > DIGITS {
        return is_round(value);
    }
    if PATH.is_match(value) {
        return words.all(|word| is_common(word) || is_wordlike(word));
    }
    !SEASONED.is_match(&plain) && words.all(is_common)
}

fn is_common(word: &str) -> bool {
    word.split('_').all(|part| {
        let is_number = part.len() <= NUMBER_DIGITS && part.bytes().all(|byte| byte.is_ascii_digit());
        let has_hump = part.as_bytes().array_windows().any(|&[before, byte]| text::is_hump(before, byte));
        part.len() <= 1 || is_number || (!has_hump && COMMON.contains(&*part.to_lowercase()))
    })
}

/// Whether each part of a file's name could be read aloud.
fn is_wordlike(name: &str) -> bool {
    let is_spoken = |part: &str| {
        let longest_cluster = part.split(|letter| "aeiouyAEIOUY".contains(letter)).map(str::len).max();
        part.len() >= 3 && part.len() <= 14 && longest_cluster <= Some(3) && part.chars().all(char::is_alphabetic)
    };
    let is_plain = |part: &str| is_spoken(part) || (part.len() > 1 && COMMON.contains(&*part.to_lowercase()));
    text::name_parts(name.trim_end_matches(|last: char| last.is_ascii_digit())).all(is_plain)
}

/// Whether a long number is a mask or a power, such as `0xffff0000` or `1_000_000`.
fn is_round(number: &str) -> bool {
    let digits: FxHashSet<char> =
        number.trim_start_matches("0x").trim_end_matches(['L', 'l', 'u', 'U', 'n']).chars().collect();
    digits.iter().filter(|digit| !"_.0".contains(**digit)).count() <= 2
}
