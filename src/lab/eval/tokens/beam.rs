//! Ranks whole tokens by a beam search over subwords, and finds the probability of the true one.
//!
//! A token's probability sums over the subwords that spell it and then end it. It is conditional on what the protocol
//! tells the model: that a new token starts at the hole.

use rustc_hash::FxHashMap;

use super::lexer;
use crate::base::Result;
use crate::model::{Healed, Step, TokenId, Vocabulary};

/// The width of the beam, and how many ranks count.
pub(super) const WIDTH: usize = 10;
/// The most subwords of a token that can be ranked.
const DEPTH: usize = 32;
/// A subword less likely than this cannot change a rank.
const NEGLIGIBLE: f32 = 1e-7;
/// The most slots that a search adds to the prompt's: the beam's, and those of the longest line.
pub(super) const SLOTS: usize = WIDTH * DEPTH + crate::base::limits::LEARNED_LINE_BYTES + 64;

/// Gives the probabilities of the next subword.
pub(super) trait Forecaster {
    /// The slot that the next step will get.
    fn next_slot(&self) -> usize;
    /// For each step, whose path spells its text, the probability of each subword that agrees with the pending text.
    fn forecast(&mut self, steps: &[Step], texts: &[&[u8]]) -> Result<Vec<Vec<f32>>>;
}

/// A hole, as the search sees it.
pub(super) struct Question<'a> {
    pub vocabulary: &'a Vocabulary,
    pub prompt: &'a Healed,
    /// The token that ends right at the hole, if one does.
    pub previous: &'a [u8],
    pub quotes: &'a str,
}

/// How the true token fared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Verdict {
    pub nats: f64,
    /// From 1; `None` if it is not among the first [`WIDTH`].
    pub rank: Option<usize>,
}

struct Branch {
    step: Step,
    /// Everything spelt since the prompt's last subword.
    text: Vec<u8>,
    probability: f64,
}

impl Question<'_> {
    /// Passes each subword above `floor` that may follow `branch` to `each`, with the probability of its path, and with
    /// the whole token if that has ended.
    fn extend(
        &self,
        branch: &Branch,
        probabilities: &[f32],
        floor: f32,
        mut each: impl FnMut(TokenId, f64, Option<&[u8]>),
    ) {
        let starts_anew = |byte: u8| {
            let joined = lexer::length(&[self.previous, &[byte]].concat(), self.quotes);
            !byte.is_ascii_whitespace() && (self.previous.is_empty() || joined == Some(self.previous.len()))
        };
        let (starts, mut text) = ((0..=255).map(starts_anew).collect::<Vec<_>>(), Vec::new());
        for (token, &probability) in (0..).zip(probabilities).filter(|(_, probability)| **probability > floor) {
            text.clone_from(&branch.text);
            text.extend(self.vocabulary.bytes(token));
            let added = self.prompt.added(&text);
            if added.first().is_none_or(|&first| starts[usize::from(first)]) {
                let whole = lexer::length(added, self.quotes).map(|length| &added[..length]);
                each(token, branch.probability * f64::from(probability), whole);
            }
        }
    }

    fn child(&self, branch: &Branch, slot: usize, token: TokenId, probability: f64) -> Branch {
        Branch {
            step: Step { token, parent: slot },
            text: [&branch.text, self.vocabulary.bytes(token)].concat(),
            probability,
        }
    }

    /// The forecaster never learns `truth` before the ranks are settled. It only tells the search when they are.
    pub fn judge(&self, forecaster: &mut impl Forecaster, truth: &[u8]) -> Result<Verdict> {
        let root_slot = forecaster.next_slot();
        let step = Step { token: self.prompt.tokens[self.prompt.tokens.len() - 1], parent: root_slot - 1 };
        let root = || Branch { step, text: Vec::new(), probability: 1.0 };
        let (mut beam, mut found, mut first) = (vec![root()], FxHashMap::<Vec<u8>, f64>::default(), None);
        // The probability that a new token starts at the hole.
        let (mut possible, mut settled) = (1.0, false);
        for _ in 0..DEPTH {
            let (slot, mut open) = (forecaster.next_slot(), Vec::new());
            let probabilities = ask(forecaster, &beam)?;
            for (index, (branch, probabilities)) in beam.iter().zip(&probabilities).enumerate() {
                let mut kept = 0.0;
                self.extend(branch, probabilities, NEGLIGIBLE, |token, probability, whole| {
                    kept += probability;
                    match whole {
                        Some(whole) => *found.entry(whole.into()).or_default() += probability,
                        None => open.push((probability, index, token)),
                    }
                });
                possible += if self.prompt.added(&branch.text).is_empty() { kept - branch.probability } else { 0.0 };
            }
            first = first.or(probabilities.into_iter().next());
            let mut best: Vec<f64> = found.values().copied().collect();
            best.sort_by(|a, b| b.total_cmp(a));
            open.retain(|&(probability, ..)| best.get(WIDTH - 1).is_none_or(|&last| probability > last));
            open.sort_by(|a, b| b.0.total_cmp(&a.0));
            let children = open.iter().take(WIDTH);
            beam = children
                .map(|&(probability, index, token)| self.child(&beam[index], slot + index, token, probability))
                .collect();

            let (own, left) =
                (found.get(truth).copied().unwrap_or(0.0), beam.iter().map(|b| b.probability).sum::<f64>());
            settled = left < 0.01 * own && own - left > best.get(1).copied().unwrap_or(0.0);
            let lost = own == 0.0 && !beam.iter().any(|branch| truth.starts_with(self.prompt.added(&branch.text)));
            if settled || lost || beam.is_empty() {
                break;
            }
        }
        let own = found.get(truth).copied().unwrap_or(0.0);
        // Ties count against it.
        let rank =
            Some(found.values().filter(|&&other| other >= own).count()).filter(|&rank| own > 0.0 && rank <= WIDTH);
        let spelt =
            if settled { 0.0 } else { self.spell(forecaster, root(), root_slot, first.unwrap_or_default(), truth)? };
        Ok(Verdict { nats: (possible / own.max(spelt).max(f64::MIN_POSITIVE)).max(1.0).ln(), rank })
    }

    /// The probability of `truth` along the subwords that the tokenizer would spell it in, however unlikely they are.
    fn spell(
        &self,
        forecaster: &mut impl Forecaster,
        root: Branch,
        slot: usize,
        first: Vec<f32>,
        truth: &[u8],
    ) -> Result<f64> {
        let tokens = self.vocabulary.encode(&String::from_utf8_lossy(&[&self.prompt.pending, truth].concat()));
        let (mut path, slots) = (vec![root], [slot].into_iter().chain(forecaster.next_slot()..));
        for (&token, slot) in tokens.iter().zip(slots) {
            path.push(self.child(&path[path.len() - 1], slot, token, 1.0));
        }
        let (probabilities, mut reached, mut total) =
            ([first].into_iter().chain(ask(forecaster, &path[1..])?), 1.0, 0.0);
        for (index, (branch, probabilities)) in path.iter().zip(probabilities).enumerate() {
            let mut ended = false;
            self.extend(branch, &probabilities, 0.0, |token, probability, whole| {
                total += if whole == Some(truth) { reached * probability } else { 0.0 };
                ended |= whole.is_some() && Some(&token) == tokens.get(index);
            });
            reached *=
                tokens.get(index).filter(|_| !ended).map_or(0.0, |&token| f64::from(probabilities[token as usize]));
        }
        Ok(total)
    }
}

fn ask(forecaster: &mut impl Forecaster, branches: &[Branch]) -> Result<Vec<Vec<f32>>> {
    let (steps, texts): (Vec<Step>, Vec<&[u8]>) = branches.iter().map(|branch| (branch.step, &branch.text[..])).unzip();
    forecaster.forecast(&steps, &texts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::gru::Stored;

    /// Gives each listed text its listed subwords, and ends any other with `;`.
    struct CandidateTable<'a>(&'a Vocabulary, &'a [(&'a str, &'a [(&'a str, f32)])]);

    impl Forecaster for CandidateTable<'_> {
        fn next_slot(&self) -> usize {
            1
        }

        fn forecast(&mut self, _: &[Step], texts: &[&[u8]]) -> Result<Vec<Vec<f32>>> {
            let forecast = |text: &&[u8]| {
                let mut probabilities = vec![0.0; self.0.len()];
                for (next, probability) in
                    self.1.iter().find(|row| row.0.as_bytes() == *text).map_or(&[(";", 1.0)][..], |row| row.1)
                {
                    let [token] = self.0.encode(next)[..] else { panic!("{next} is not one subword") };
                    probabilities[token as usize] = *probability;
                }
                probabilities
            };
            Ok(texts.iter().map(forecast).collect())
        }
    }

    #[test]
    fn a_token_sums_its_spellings_and_endings_given_that_one_starts_at_the_hole() {
        let (vocabulary, prompt) = (Stored::load(None).unwrap().1, Healed { tokens: vec![0], pending: Vec::new() });
        let rows: [(&str, &[(&str, f32)]); 2] = [
            ("", &[(" ", 0.1), ("=", 0.1), ("get", 0.4), ("(", 0.1), ("();", 0.14), ("x", 0.16), ("y", 1e-9)]),
            ("get", &[("Name", 0.7), ("(", 0.2), ("\n", 0.1)]),
        ];
        let question = Question { vocabulary: &vocabulary, prompt: &prompt, previous: b"<", quotes: "\"" };
        for (truth, probability, rank) in [
            ("getName", 0.28, Some(1)),
            ("(", 0.24, Some(2)),
            ("x", 0.16, Some(3)),
            ("get", 0.12, Some(4)),
            ("y", 1e-9, None),
        ] {
            // A space would not start a token here, and `=` would make `<=`.
            let verdict = question.judge(&mut CandidateTable(&vocabulary, &rows), truth.as_bytes()).unwrap();
            assert!(
                verdict.rank == rank && (verdict.nats - (0.8f64 / probability).ln()).abs() < 1e-4,
                "{truth}: {verdict:?}"
            );
        }
    }
}
