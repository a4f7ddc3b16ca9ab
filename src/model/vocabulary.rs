//! A byte-level tokenizer, and healing the token that the cursor stands in.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use tokenizers::{EncodeOptions, Tokenizer};

use crate::error::{Error, Result, bad_model};
use crate::memory::recall::Units;

pub(crate) type TokenId = u32;

/// How many tokens before the cursor may be taken back.
const HEALED_TOKENS: usize = 3;

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// Empty for control tokens, which are never read from text or written to it.
    bytes: Vec<Box<[u8]>>,
    /// The tokens that stay within a line, in the order of their bytes.
    sorted: Vec<TokenId>,
    /// Whether each token can be offered within a line: it is space alone, or ends in something visible.
    pub inside_line: Vec<bool>,
    /// Every token that is only a line end and space.
    pub line_ends: Vec<TokenId>,
    /// The one that stands for them all.
    pub line_end: TokenId,
}

/// A prompt whose last tokens were taken back, because the text may go on into a longer token.
#[derive(Debug, Clone)]
pub(crate) struct Healed {
    pub tokens: Vec<TokenId>,
    /// The text that the next tokens must spell first.
    pub pending: Vec<u8>,
}

impl Healed {
    /// What `spelt`, the text of the tokens after the prompt's, adds after the cursor.
    pub fn added<'a>(&self, spelt: &'a [u8]) -> &'a [u8] {
        spelt.get(self.pending.len()..).unwrap_or_default()
    }

    /// What is still pending after `spelt`.
    pub fn pending_after(&self, spelt: &[u8]) -> &[u8] {
        self.pending.get(spelt.len()..).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct File {
    added_tokens: Vec<Added>,
    model: Merges,
}

#[derive(Deserialize)]
struct Added {
    id: TokenId,
}

#[derive(Deserialize)]
struct Merges {
    vocab: FxHashMap<String, TokenId>,
}

/// How a byte-level tokenizer writes each byte: a printable one as itself, and the others as the characters from U+0100 on.
pub(crate) fn spellings() -> Vec<char> {
    let mut others = '\u{100}'..;
    let spell =
        |byte: u8| if matches!(byte, 33..=126 | 161..=172 | 174..=255) { Some(byte.into()) } else { others.next() };
    (0..=255).filter_map(spell).collect()
}

impl Vocabulary {
    /// From the text of a `tokenizer.json`.
    pub fn parse(json: &str) -> Result<Self> {
        let file: File = serde_json::from_str(json).map_err(bad_model)?;
        if file.model.vocab.values().any(|&id| id as usize >= file.model.vocab.len()) {
            return Err(Error::Model("the tokenizer's ids have gaps".into()));
        }
        let letters: FxHashMap<char, u8> = spellings().into_iter().zip(0..=255).collect();
        let byte = |letter: char| letters.get(&letter).copied();
        let control: FxHashSet<TokenId> = file.added_tokens.iter().map(|added| added.id).collect();
        let mut bytes = vec![Box::<[u8]>::default(); file.model.vocab.len()];
        for (spelling, &id) in file.model.vocab.iter().filter(|(_, id)| !control.contains(id)) {
            bytes[id as usize] = spelling.chars().filter_map(byte).collect();
        }

        let of = |&id: &TokenId| &*bytes[id as usize];
        let text = (0..bytes.len() as TokenId).filter(|id| !of(id).is_empty());
        let (line_ends, mut sorted): (Vec<_>, Vec<_>) =
            text.partition(|id| of(id).iter().any(|byte| b"\r\n".contains(byte)));
        sorted.sort_unstable_by_key(of);
        let line_end = line_ends.iter().copied().find(|id| of(id) == b"\n");
        let line_end = line_end.ok_or_else(|| Error::Model("the tokenizer has no line feed".into()))?;
        let is_inside = |bytes: &[u8]| {
            bytes.last().is_some_and(|&last| last > b' ' || bytes.iter().all(|byte| b" \t".contains(byte)))
        };
        let inside_line = bytes.iter().map(|bytes| is_inside(bytes)).collect();
        Ok(Self {
            tokenizer: tokenizers::from_str(json).map_err(bad_model)?,
            bytes,
            sorted,
            inside_line,
            line_ends,
            line_end,
        })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn bytes(&self, token: TokenId) -> &[u8] {
        &self.bytes[token as usize]
    }

    /// The tokens of `text`. The spelling of a control token is ordinary text.
    pub fn encode(&self, text: &str) -> Vec<TokenId> {
        let (options, mut tokens) = (EncodeOptions::no_specials().with_encode_special_tokens(true), Vec::new());
        self.tokenizer.encode_into(text, &options, &mut tokens).expect("a byte-level tokenizer takes any text");
        tokens.into_iter().map(|token| token.id()).collect()
    }

    /// `token`, or [`Self::line_end`] if it is one of [`Self::line_ends`].
    pub fn canonical(&self, token: TokenId) -> TokenId {
        if self.line_ends.binary_search(&token).is_ok() { self.line_end } else { token }
    }

    fn starting_with(&self, prefix: &[u8]) -> &[TokenId] {
        let rest = &self.sorted[self.sorted.partition_point(|&token| self.bytes(token) < prefix)..];
        &rest[..rest.partition_point(|&token| self.bytes(token).starts_with(prefix))]
    }

    /// Whether `token` may come next while `pending` has yet to be spelt.
    pub fn agrees(&self, token: TokenId, pending: &[u8]) -> bool {
        let bytes = self.bytes(token);
        !bytes.is_empty() && (bytes.starts_with(pending) || pending.starts_with(bytes))
    }

    /// Every token within a line that [`Self::agrees`].
    pub fn agreeing(&self, pending: &[u8]) -> impl Iterator<Item = TokenId> {
        let exactly = |prefix: &[u8]| self.starting_with(prefix).first().filter(|&&token| self.bytes(token) == prefix);
        let parts: Vec<&TokenId> = (1..pending.len()).filter_map(|length| exactly(&pending[..length])).collect();
        parts.into_iter().chain(self.starting_with(pending)).copied()
    }

    /// Tokenises a prompt that ends at the cursor.
    pub fn heal(&self, prompt: &str) -> Healed {
        // The last space of an indent belongs to the token after it, so the text is cut as if a word came next.
        let mut tokens = self.encode(prompt.strip_suffix(' ').unwrap_or(prompt));
        if prompt.ends_with(' ') {
            tokens.extend(self.encode(" "));
            return Healed { pending: tokens.pop().map_or(Vec::new(), |space| self.bytes(space).into()), tokens };
        }
        if prompt.ends_with('\t') {
            tokens = self.encode(&format!("{prompt}x"));
            tokens.pop();
            return Healed { tokens, pending: Vec::new() };
        }
        let (mut tail, mut kept, mut pending) = (Vec::new(), tokens.len(), Vec::new());
        for index in (0..tokens.len()).rev().take(HEALED_TOKENS) {
            tail = [self.bytes(tokens[index]), &tail].concat();
            if self.starting_with(&tail).last().is_some_and(|&longest| self.bytes(longest) != tail) {
                (kept, pending) = (index, tail.clone());
            }
        }
        tokens.truncate(kept);
        Healed { tokens, pending }
    }
}

/// Cuts the memory's text into a vocabulary's tokens, remembering what it has cut.
pub(crate) struct Tokens<'a> {
    vocabulary: &'a Vocabulary,
    known: FxHashMap<Box<[u8]>, Option<TokenId>>,
}

impl<'a> Tokens<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self { vocabulary, known: FxHashMap::default() }
    }
}

impl Units for Tokens<'_> {
    fn first(&mut self, text: &[u8]) -> Option<u32> {
        // No token runs on past a space that follows something else.
        let end = text.windows(2).position(|pair| pair[0] != b' ' && pair[1] == b' ').map_or(text.len(), |at| at + 1);
        let text = &text[..end];
        if let Some(&known) = self.known.get(text) {
            return known;
        }
        let whole_characters = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let first = self.vocabulary.encode(whole_characters).first().copied();
        *self.known.entry(text.into()).or_insert(first)
    }

    fn bytes(&self, unit: u32) -> &[u8] {
        self.vocabulary.bytes(unit)
    }
}
