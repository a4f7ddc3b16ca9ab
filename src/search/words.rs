//! Turns code and queries into words, as the encoder and the lexical features read them.

use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::text;

/// The stem of a word, by its hash.
pub(crate) type Term = u32;

/// Words that say nothing about which code is wanted.
const STOP_WORDS: [&str; 32] = [
    "a", "all", "an", "and", "are", "as", "at", "be", "by", "do", "does", "each", "for", "from", "if", "in", "is",
    "it", "its", "of", "on", "or", "that", "the", "their", "there", "this", "to", "we", "what", "which", "with",
];

/// The parts of the names in `text`, its numbers and its comparisons, in lower case.
pub(crate) fn split(text: &str) -> Vec<String> {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| text::pattern("[<>!=]+|[^<>!=]+"));
    let mut words = Vec::new();
    for run in SIGNS.find_iter(&text.nfc().collect::<String>()) {
        match run.as_str() {
            comparison @ ("<" | ">" | "<=" | ">=" | "!=") => words.push(comparison.to_owned()),
            other => words.extend(text::name_parts(other).map(str::to_lowercase)),
        }
    }
    words
}

/// The term of a word from [`split`]. `None` for a stop word.
pub(crate) fn term(word: &str) -> Option<Term> {
    static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));
    STOP_WORDS.binary_search(&word).is_err().then(|| xxh3_64(STEMMER.stem(word).as_bytes()) as Term)
}

/// The terms of `text`, in order.
pub(crate) fn terms(text: &str) -> Vec<Term> {
    split(text).iter().filter_map(|word| term(word)).collect()
}

/// The name that a piece of code in any language defines, going by its text alone. Empty for a query in SQL.
pub(crate) fn defined_name(code: &str) -> &str {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let defines =
            r"\b(?:contract|library|interface|modifier)\s+(\w+)|([@#\[]?)([\p{L}_][\w.]*)\s*(?:<[^()]*>)?\s*\(";
        [r"(?i)^\W*(select|with|insert|update|delete)\s", defines].map(text::pattern)
    });
    let head = &code[..code.floor_char_boundary(600)];
    let names = PATTERNS[1].captures_iter(head).filter(|found| found.get(2).is_none_or(|mark| mark.is_empty()));
    let mut names = names.filter_map(|found| found.get(1).or(found.get(3))).map(|name| name.as_str());
    let name = names.find(|name| !["func", "function", "pub"].contains(name));
    name.filter(|_| !PATTERNS[0].is_match(head)).unwrap_or_default()
}

/// `items` without repeats, in their order.
pub(crate) fn distinct<T: std::hash::Hash + Eq + Clone>(items: &[T]) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.iter().filter(|item| seen.insert(*item)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_into_words_and_their_forms_share_a_term() {
        assert_eq!(
            split("parseHTTPHeader2(max_größe >= 10, a == b)").join(" "),
            "parse http header 2 max größe >= 10 a b"
        );
        assert_eq!(split("cafe\u{301}s"), ["cafés"]);
        assert!(STOP_WORDS.is_sorted() && term("the").is_none() && term("parsing") == term("parses"));
    }

    #[test]
    fn the_defined_name_is_found_without_a_parser() {
        for (code, name) in [
            ("@Test(timeout = 3)\npublic <T> List<T> sortAll(T a) {", "sortAll"),
            ("function _mint ( address to ) public {", "_mint"),
            ("func (r *Reader) Next() bool {", "Next"),
            ("#[cfg(test)]\npub(crate) fn load<T>(a: T)", "load"),
            ("modifier onlyOwner { require(a); }", "onlyOwner"),
            ("SELECT count(*) FROM singer", ""),
        ] {
            assert_eq!(defined_name(code), name);
        }
    }
}
