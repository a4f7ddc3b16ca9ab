//! What each token of a `tokenizer.json` spells, for byte-level tokenizers and for those made from SentencePiece.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value;

use super::TokenId;
use crate::base::error::bad_model;
use crate::base::{Error, Result};

/// How SentencePiece writes a space.
const SPACE: char = '▁';

/// How a byte-level tokenizer writes each byte: a printable one as itself, and the others as the characters from U+0100 on.
pub(crate) fn spellings() -> Vec<char> {
    let mut others = '\u{100}'..;
    let spell =
        |byte: u8| if matches!(byte, 33..=126 | 161..=172 | 174..=255) { Some(byte.into()) } else { others.next() };
    (0..=255).filter_map(spell).collect()
}

#[derive(Deserialize)]
struct File {
    added_tokens: Vec<Added>,
    model: Merges,
}

#[derive(Deserialize)]
struct Added {
    id: TokenId,
    content: String,
}

#[derive(Deserialize)]
struct Merges {
    vocab: FxHashMap<String, TokenId>,
    #[serde(default)]
    byte_fallback: bool,
}

pub(super) struct Spelling {
    /// By token. Empty for control tokens.
    pub bytes: Vec<Box<[u8]>>,
    pub controls: FxHashMap<String, TokenId>,
}

impl Spelling {
    pub fn parse(json: &str) -> Result<Self> {
        let unsupported = |why| Error::Model(format!("only BPE tokenizers are supported: {why}"));
        let File { added_tokens, model } = serde_json::from_str(json).map_err(unsupported)?;
        let ids = || model.vocab.values().copied().chain(added_tokens.iter().map(|added| added.id));
        let count = ids().max().map_or(0, |last| last as usize + 1);
        if count > ids().count() {
            return Err(Error::Model("the tokenizer's ids have gaps".into()));
        }
        let letters: FxHashMap<char, u8> = spellings().into_iter().zip(0..=255).collect();
        let spell = |written: &str| -> Box<[u8]> {
            if !model.byte_fallback {
                return written.chars().filter_map(|letter| letters.get(&letter).copied()).collect();
            }
            let digits = written.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>'));
            match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                // A byte that has a token of its own is never written so.
                Some(byte @ 0..0x80) if model.vocab.contains_key(&char::from(byte).to_string().replace(' ', "▁")) => {
                    Box::default()
                }
                Some(byte) => [byte].into(),
                None => written.replace(SPACE, " ").into_bytes().into(),
            }
        };
        let control: FxHashSet<TokenId> = added_tokens.iter().map(|added| added.id).collect();
        let mut bytes = vec![Box::<[u8]>::default(); count];
        for (written, &id) in model.vocab.iter().filter(|(_, id)| !control.contains(id)) {
            bytes[id as usize] = spell(written);
        }
        Ok(Self { bytes, controls: added_tokens.into_iter().map(|added| (added.content, added.id)).collect() })
    }
}

/// The tokenizer, changed to take any piece of a file as it is: it puts no space first, pads and cuts nothing, and
/// reads the spelling of every control token as text.
pub(crate) fn for_fragments(json: &str) -> Result<String> {
    fn mend(part: &mut Value) {
        if let Some(parts) = part.as_array_mut() {
            parts.retain(|part| part["type"] != "Prepend");
            parts.iter_mut().for_each(mend);
        } else if let Some(fields) = part.as_object_mut() {
            fields.entry("add_prefix_space").and_modify(|value| *value = false.into());
            fields.entry("prepend_scheme").and_modify(|value| *value = "never".into());
            fields.entry("special").and_modify(|value| *value = true.into());
            fields.values_mut().for_each(mend);
        }
    }
    let mut parts: FxHashMap<&str, Box<serde_json::value::RawValue>> = serde_json::from_str(json).map_err(bad_model)?;
    parts.retain(|key, _| !["padding", "truncation"].contains(key));
    for (_, raw) in parts.iter_mut().filter(|(key, _)| ["normalizer", "pre_tokenizer", "added_tokens"].contains(key)) {
        let mut part = serde_json::from_str(raw.get()).map_err(bad_model)?;
        mend(&mut part);
        *raw = serde_json::value::to_raw_value(&part).map_err(bad_model)?;
    }
    serde_json::to_string(&parts).map_err(bad_model)
}
