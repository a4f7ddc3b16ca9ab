//! What the model makes of one position, in a form small enough to keep.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::network::PromptStyle;
use super::table::Table;
use super::{TokenId, Vocabulary};

/// How many of the likeliest tokens an output keeps.
const KEPT: usize = 12;
/// Tokens this far below the best logit are too unlikely to add up.
const NEGLIGIBLE: f32 = 15.0;

/// The vocabulary, and the exact rows of the output layer.
pub(crate) struct Head {
    pub vocabulary: Vocabulary,
    /// `None` for the GRU, whose rows are adapted.
    pub(super) rows: Option<Arc<Table>>,
    pub width: usize,
    /// The length of [`ModelOutput::hidden`].
    pub state_width: usize,
    pub prompt_style: PromptStyle,
}

/// The state and the likeliest next tokens at one position. All line ends count as one token.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelOutput {
    /// The state that the output layer reads, and then those of earlier layers. For the GRU, its logits.
    pub hidden: Vec<f32>,
    /// Tokens within the line and their log-probabilities, the likeliest first.
    pub top: Vec<(TokenId, f32)>,
    /// The log-probability that the line ends.
    pub end: f32,
    /// The probability of all the other tokens.
    pub tail: f32,
    /// What turns a logit into a log-probability.
    pub normaliser: f32,
}

impl Head {
    pub fn row(&self, token: TokenId) -> impl Iterator<Item = f32> {
        self.rows.iter().flat_map(move |rows| rows.values(token as usize..token as usize + 1))
    }

    pub fn logit(&self, token: TokenId, hidden: &[f32]) -> f32 {
        self.rows.as_ref().map_or_else(|| hidden[token as usize], |rows| rows.dot(token as usize, hidden))
    }

    /// The base model's log-probability of a token that agrees with the output's pending text.
    pub fn log_prob(&self, output: &ModelOutput, token: TokenId) -> f32 {
        if token == self.vocabulary.line_end {
            output.end
        } else {
            self.logit(token, &output.hidden) - output.normaliser
        }
    }

    /// Reads one position, given that the next token agrees with `pending`.
    ///
    /// The graph's `logits` are rounded, and all off by one constant. They pick the likeliest tokens, which are
    /// then scored again with the exact rows.
    pub fn read(&self, hidden: &[f32], logits: &[f32], pending: &[u8]) -> ModelOutput {
        let vocabulary = &self.vocabulary;
        let logit = |token: TokenId| logits[token as usize];
        let mut allowed: Vec<TokenId> = match pending {
            [] => {
                let floor =
                    logits.iter().fold(f32::MIN, |best, &logit| if logit > best { logit } else { best }) - NEGLIGIBLE;
                // Thousands of tokens pass, in no order that a branch could predict.
                let (mut likely, mut count) = (vec![0; logits.len()], 0);
                for ((token, &logit), &inside) in (0..).zip(logits).zip(&vocabulary.inside_line) {
                    likely[count] = token;
                    count += usize::from((logit > floor) & inside);
                }
                likely.truncate(count);
                likely
            }
            _ => vocabulary.agreeing(pending).collect(),
        };
        let kept = allowed.len().min(KEPT);
        if kept < allowed.len() {
            allowed.select_nth_unstable_by(kept, |&a, &b| logit(b).total_cmp(&logit(a)));
        }
        let mut top: Vec<(TokenId, f32)> =
            allowed[..kept].iter().map(|&token| (token, self.logit(token, hidden))).collect();
        top.sort_by(|a, b| b.1.total_cmp(&a.1));

        let anchors = || top.iter().map(|&(token, _)| token).chain([vocabulary.line_end]);
        let offset =
            anchors().map(|token| self.logit(token, hidden) - logit(token)).sum::<f32>() / anchors().count() as f32;
        let ends = vocabulary.line_ends.iter().filter(|_| pending.is_empty()).map(|&token| logit(token) + offset);
        let end = log_sum_exp(ends);
        let tail = log_sum_exp(allowed[kept..].iter().map(|&token| logit(token) + offset));
        let normaliser = log_sum_exp(top.iter().map(|&(_, logit)| logit).chain([end, tail]));
        for (_, logit) in top.iter_mut() {
            *logit -= normaliser;
        }
        ModelOutput { hidden: hidden.to_vec(), top, end: end - normaliser, tail: (tail - normaliser).exp(), normaliser }
    }
}

/// `ln Σ exp`; far below any logit, but finite, if there are no terms.
pub(crate) fn log_sum_exp(terms: impl Iterator<Item = f32> + Clone) -> f32 {
    let most = terms.clone().fold(-1e4, f32::max);
    most + terms.map(|term| (term - most).exp()).sum::<f32>().max(1.0).ln()
}

impl ModelOutput {
    /// The hidden states of several outputs, one after another.
    pub fn states<'a>(outputs: impl IntoIterator<Item = &'a Self>) -> Vec<f32> {
        outputs.into_iter().flat_map(|output| &output.hidden).copied().collect()
    }
}
