//! Cuts code into whole tokens. The same rules cut the answer and the predictions, in any language.

use std::ops::Range;

use crate::base::text::{Nesting, is_word};

/// Each start of one of these is a token too, so one more byte always tells whether a token has ended. `>>` is two
/// tokens, as it is at the end of a generic type.
const OPERATORS: [&str; 26] = [
    "==", "===", "!=", "!==", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<",
    "<<=", "->", "=>", "::", "**", "..", "...",
];

/// The length of the token that `text` starts with; `None` if more text could make it longer.
pub(super) fn length(text: &[u8], quotes: &str) -> Option<usize> {
    let first = *text.first()?;
    if quotes.as_bytes().contains(&first) {
        let mut nesting = Nesting::default();
        return text.iter().enumerate().find_map(|(at, &byte)| {
            nesting.push(byte, quotes);
            if byte == b'\n' { Some(at) } else { nesting.open.is_empty().then_some(at + 1) }
        });
    }
    if is_word(first) {
        let mut prefix = first.is_ascii_digit();
        return text.iter().position(|&byte| !(is_word(byte) || (byte == b'.' && std::mem::take(&mut prefix))));
    }
    let goes_on = |start: &[u8]| OPERATORS.iter().any(|operator| operator.as_bytes().starts_with(start));
    let length = 1 + (2..=text.len()).take_while(|&length| goes_on(&text[..length])).count();
    let open = length == text.len() && OPERATORS.iter().any(|op| op.len() > length && op.as_bytes().starts_with(text));
    (!open).then_some(length)
}

/// The places of the tokens of `text`.
pub(super) fn tokens(text: &[u8], quotes: &str) -> Vec<Range<usize>> {
    let mut at = 0;
    let next = || {
        let start = at + text[at..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        at = length(&text[start..], quotes).map_or(text.len(), |length| start + length);
        Some(start..at)
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_has_ended_only_when_no_text_could_lengthen_it() {
        let text = "List<Set<É>> a_1=f(1.5f,\"x\\\" y\",'\"');a<<=b--->c;\"open\n.";
        let found: Vec<&str> = tokens(text.as_bytes(), "\"'").into_iter().map(|token| &text[token]).collect();
        assert_eq!(
            found.join("|"),
            "List|<|Set|<|É|>|>|a_1|=|f|(|1.5f|,|\"x\\\" y\"|,|'\"'|)|;|a|<<=|b|--|->|c|;|\"open|."
        );
        for (start, ended) in [("name", None), ("=", None), ("\"a", None), ("(", Some(1)), ("<=", Some(2))] {
            assert_eq!(length(start.as_bytes(), "\""), ended, "{start}");
        }
    }
}
