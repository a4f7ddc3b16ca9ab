//! A tokenizer, and healing the token that the cursor stands in.

use rustc_hash::FxHashMap;
use tokenizers::{EncodeOptions, Tokenizer};

use super::spelling::{self, Spelling};
use crate::base::error::bad_model;
use crate::base::{Error, Result};

pub(crate) type TokenId = u32;

/// How many tokens before the cursor may be taken back.
const HEALED_TOKENS: usize = 3;

/// How each family of code models writes the marks before the text above, the text below and the text between.
const FILLING: [[&str; 3]; 4] = [
    ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"],
    ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"],
    ["▁<PRE>", "▁<SUF>", "▁<MID>"],
    ["<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"],
];
/// What they write after the text between.
const FILLED: [&str; 4] = ["<|endoftext|>", "<|fim_pad|>", "▁<EOT>", "<｜end▁of▁sentence｜>"];
const SEPARATORS: [&str; 2] = ["<|file_sep|>", "<file_sep>"];

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// Empty for control tokens, which are never read from text or written to it.
    bytes: Vec<Box<[u8]>>,
    /// The tokens that add to a line, in the order of their bytes.
    sorted: Vec<TokenId>,
    /// Whether each token can be offered within a line: what it adds there is space alone, or ends in something visible.
    pub inside_line: Vec<bool>,
    /// Every token that ends a line and adds nothing to it.
    pub line_ends: Vec<TokenId>,
    /// The one that stands for them all.
    pub line_end: TokenId,
    /// The marks for filling in the middle, in the order of [`FILLING`].
    pub filling: Option<[TokenId; 3]>,
    /// The mark before each file of a repository.
    pub separator: Option<TokenId>,
}

/// A prompt whose last tokens were taken back, because the text may go on into a longer token.
#[derive(Debug, Clone)]
pub(crate) struct Healed {
    pub tokens: Vec<TokenId>,
    /// The text that the next tokens must spell first.
    pub pending: Vec<u8>,
}

/// A prompt up to the start of a line.
#[derive(Debug, Clone, Default)]
pub(crate) struct PromptText {
    /// The first tokens, which may be control tokens.
    pub lead: Vec<TokenId>,
    /// The text after them.
    pub text: String,
}

impl PromptText {
    /// The prompt that ends in `typed`.
    pub fn heal(&self, vocabulary: &Vocabulary, typed: &str) -> Healed {
        let Healed { tokens, pending } = vocabulary.heal(&format!("{}{typed}", self.text));
        Healed { tokens: [&self.lead[..], &tokens].concat(), pending }
    }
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

/// The part of a token's `bytes` before any line end.
fn within_line(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())]
}

impl Vocabulary {
    /// From the text of a `tokenizer.json`.
    pub fn parse(json: &str) -> Result<Self> {
        let Spelling { bytes, controls } = Spelling::parse(json)?;
        let control = |name: &str| controls.get(name).copied();
        let filling = FILLING
            .iter()
            .find_map(|[above, below, between]| Some([control(above)?, control(below)?, control(between)?]));
        // Some tokenizers that know nothing of filling in list a separator that their models were not trained with.
        let separator = SEPARATORS.into_iter().find_map(control).filter(|_| filling.is_some());

        let of = |&id: &TokenId| &*bytes[id as usize];
        let ends_line = |id: &TokenId| within_line(of(id)).len() < of(id).len();
        let text = (0..bytes.len() as TokenId).filter(|id| !of(id).is_empty());
        let (mut line_ends, mut sorted): (Vec<_>, Vec<_>) =
            text.partition(|id| ends_line(id) && within_line(of(id)).trim_ascii().is_empty());
        line_ends.extend(FILLED.into_iter().filter_map(control).filter(|_| filling.is_some()));
        line_ends.sort_unstable();

        sorted.sort_unstable_by_key(of);
        let line_end = line_ends.iter().copied().find(|id| of(id) == b"\n");
        let line_end = line_end.ok_or_else(|| Error::Model("the tokenizer has no line feed".into()))?;
        let mut inside_line = vec![false; bytes.len()];
        for id in &sorted {
            let added = within_line(of(id));
            inside_line[*id as usize] = added[added.len() - 1] > b' ' || added.iter().all(|byte| b" \t".contains(byte));
        }
        let tokenizer = tokenizers::from_str(&spelling::for_fragments(json)?).map_err(bad_model)?;
        Ok(Self { tokenizer, bytes, sorted, inside_line, line_ends, line_end, filling, separator })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn bytes(&self, token: TokenId) -> &[u8] {
        &self.bytes[token as usize]
    }

    /// What a token adds to its line, if it also ends that line. In some vocabularies `);` and a line end are one token.
    pub fn closing(&self, token: TokenId) -> Option<&[u8]> {
        Some(within_line(self.bytes(token))).filter(|added| added.len() < self.bytes(token).len())
    }

    /// The tokens of `text`. The spelling of a control token is ordinary text.
    pub fn encode(&self, text: &str) -> Vec<TokenId> {
        let (options, mut tokens) = (EncodeOptions::no_specials().with_encode_special_tokens(true), Vec::new());
        self.tokenizer
            .encode_into(text, &options, &mut tokens)
            .expect("a tokenizer that can spell every byte takes any text");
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
            // Some tokenizers join the last tab to the word.
            let word = tokens.pop().map_or(&[][..], |word| self.bytes(word));
            return Healed { tokens, pending: word.strip_suffix(b"x").unwrap_or_default().into() };
        }
        if prompt.ends_with('\n') {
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

/// Cuts text into the units that the memory's votes are counted in: a model's tokens, or with no model, parts of words.
pub(crate) trait Units {
    /// The unit that `text` starts with.
    fn first(&mut self, text: &[u8]) -> Option<u32>;
    fn bytes(&self, unit: u32) -> &[u8];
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
        let first = self.vocabulary.encode(whole_characters).first().map(|&first| self.vocabulary.canonical(first));
        *self.known.entry(text.into()).or_insert(first)
    }

    fn bytes(&self, unit: u32) -> &[u8] {
        self.vocabulary.bytes(unit)
    }
}
