//! Learns a byte-level vocabulary by merging frequent pairs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use crate::base::text;
use crate::model::spellings;

/// The longest run that merges are learned from. Longer ones are data.
const LONGEST: usize = 40;

type Pair = (usize, usize);

/// How often each run that a token may lie within occurs. These are the tokenizer's own runs, cut again between the
/// parts of a name, so that a new name is spelt in known words.
fn runs(texts: &[String]) -> FxHashMap<&str, i64> {
    let pattern = text::pattern(r" ?\p{Lu}?\p{Ll}+| ?\p{Lu}+| ?\p{L}+| ?[^\s\p{L}\p{N}]+|\p{N}|\s+");
    let mut counts = FxHashMap::default();
    for text in texts {
        let mut at = 0;
        while let Some(found) = pattern.find_at(text, at) {
            let (run, rest) = (found.as_str(), &text[found.end()..]);
            // The last character of an indent, and the last of several capitals, start what follows.
            let yields = (run.ends_with([' ', '\t', '\n']) && !rest.is_empty())
                || (run.ends_with(|last: char| last.is_ascii_uppercase()) && rest.starts_with(char::is_lowercase));
            let run = if yields && run.len() > 1 { &run[..run.len() - 1] } else { run };
            *counts.entry(run).or_default() += 1;
            at = found.start() + run.len();
        }
    }
    counts
}

/// The text of a `tokenizer.json` with up to `size` tokens.
pub(super) fn learn(texts: &[String], size: usize) -> String {
    // The root of a count keeps one project's favourite names from filling the vocabulary.
    let word = |(run, count): (&str, i64)| (run.bytes().map(usize::from).collect(), count.isqrt());
    let mut words: Vec<(Vec<usize>, i64)> =
        runs(texts).into_iter().filter(|run| run.0.len() <= LONGEST).map(word).collect();
    let mut pairs: FxHashMap<Pair, (i64, FxHashSet<usize>)> = FxHashMap::default();
    let mut queue = BinaryHeap::new();
    let tally = |pairs: &mut FxHashMap<Pair, (i64, FxHashSet<usize>)>, word: &[usize], index: usize, change: i64| {
        let count = |pair: &[usize]| {
            let (count, holders) = pairs.entry((pair[0], pair[1])).or_default();
            *count += change;
            holders.insert(index);
            (*count, Reverse((pair[0], pair[1])))
        };
        word.windows(2).map(count).collect::<Vec<_>>()
    };
    for (index, (word, count)) in words.iter().enumerate() {
        queue.extend(tally(&mut pairs, word, index, *count));
    }

    let (mut tokens, mut merges) = (spellings().into_iter().map(String::from).collect::<Vec<_>>(), Vec::new());
    while let Some((count, Reverse(pair))) = queue.pop().filter(|best| best.0 > 1 && tokens.len() < size) {
        // Each change of a count queues the pair again, so an entry that differs is out of date.
        if pairs[&pair].0 != count {
            continue;
        }
        let joined = [&*tokens[pair.0], &tokens[pair.1]].concat();
        merges.push(format!("{} {}", tokens[pair.0], tokens[pair.1]));
        let merged = tokens.iter().position(|token| *token == joined).unwrap_or(tokens.len());
        tokens.extend((merged == tokens.len()).then_some(joined));
        for index in pairs[&pair].1.clone() {
            let (word, count) = &mut words[index];
            queue.extend(tally(&mut pairs, word, index, -*count));
            while let Some(at) = word.windows(2).position(|found| (found[0], found[1]) == pair) {
                word.splice(at..at + 2, [merged]);
            }
            queue.extend(tally(&mut pairs, word, index, *count));
        }
    }

    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let vocab: serde_json::Map<_, _> = tokens.into_iter().zip(0..).map(|(token, id)| (token, json!(id))).collect();
    let file = json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true}, bytes]},
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    });
    file.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Vocabulary;

    #[test]
    fn names_are_spelt_in_their_parts_and_any_text_comes_back() {
        let vocabulary = Vocabulary::parse(&learn(&["\n    ledger.readXMLTotal();".repeat(9)], 5700)).unwrap();
        let spell = |text| vocabulary.encode(text).into_iter().map(|token| vocabulary.bytes(token)).collect::<Vec<_>>();
        assert_eq!(spell("\n    ledgerTotalXML();"), ["\n   ", " ledger", "Total", "XML", "();"].map(str::as_bytes));
        assert_eq!(spell("é😀\t\0 12").concat(), "é😀\t\0 12".as_bytes());
    }
}
