//! Scores a given line token by token: for explanations, for measuring, and for training the gate.

use std::path::PathBuf;

use serde::Serialize;

use super::evidence::{Evidence, LinePrefix, Prediction};
use super::gate;
use crate::adapt::{Adapter, AdapterGraphs};
use crate::base::Result;
use crate::base::text::shared_prefix;
use crate::memory::Excerpt;
use crate::model::{FittedWeights, Head, ModelOutput, PromptText, TokenId, Vocabulary};

/// Why a line was suggested.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    /// The length of the prompt.
    pub prompt_tokens: usize,
    /// The retrieved code in the prompt.
    pub snippets: Vec<Quote>,
    /// The windows that the adapter learned from, in the order in which they were chosen.
    pub support_windows: Vec<Quote>,
    /// How many of their tokens it learned from.
    pub support_tokens: usize,
    /// Each token of the line, and then its end.
    pub tokens: Vec<TokenScore>,
}

/// Some lines of the project.
#[derive(Debug, Clone, Serialize)]
pub struct Quote {
    /// `None` for the document itself.
    pub path: Option<PathBuf>,
    /// The lines, without blank ones.
    pub text: String,
}

impl From<&Excerpt> for Quote {
    fn from(excerpt: &Excerpt) -> Self {
        Self { path: excerpt.path.clone(), text: excerpt.text.clone() }
    }
}

/// The probability that each part gives one token.
#[derive(Debug, Clone, Serialize)]
pub struct TokenScore {
    /// The token; a line feed for the line's end.
    pub text: String,
    /// Where it ends, in bytes from the start of the line.
    pub end: usize,
    /// The base model's.
    pub model: f32,
    /// The adapted model's, if there is an adapter.
    pub adapted: Option<f32>,
    /// The memory's alone, if it is on.
    pub memory: Option<f32>,
    /// The gate's, from all of them.
    pub combined: f32,
}

const LEGEND: &str = "\
Each figure is the probability of that token after those above it.
  model     by the language model alone
  adapted   by the model after it has learned from the support windows below
  memory    by what followed similar text in this project
  combined  by all three together, which is what chooses the suggestion
A dash means that the part is off, or has had nothing to learn from.";

impl Explanation {
    /// The most columns that a line of the report takes.
    const COLUMNS: usize = 80;

    /// The report, after the `line` that it explains.
    pub fn report(&self, line: &str) -> String {
        format!("{}\n\n{self}", Self::wrapped(line, ""))
    }

    /// `text` as lines that fit the report, each after `margin`.
    fn wrapped(text: &str, margin: &str) -> String {
        let options = textwrap::Options::new(Self::COLUMNS).initial_indent(margin).subsequent_indent(margin);
        textwrap::fill(&crate::base::text::printable(&text.replace('\t', "    ").replace('\r', "")), options)
    }
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:<20} {:>7} {:>8} {:>7} {:>9}", "token", "model", "adapted", "memory", "combined")?;
        for token in &self.tokens {
            let cell = |probability: Option<f32>| {
                probability.map_or("-".into(), |probability| format!("{:.1}%", probability * 100.0))
            };
            let [model, adapted, memory, combined] =
                [Some(token.model), token.adapted, token.memory, Some(token.combined)].map(cell);
            writeln!(f, "{:<20.40} {model:>7} {adapted:>8} {memory:>7} {combined:>9}", format!("{:?}", token.text))?;
        }
        writeln!(f, "\n{LEGEND}")?;
        let titles = [
            format!("Prompt: {} tokens, with {} snippets", self.prompt_tokens, self.snippets.len()),
            format!("Support: {} windows, {} tokens learned", self.support_windows.len(), self.support_tokens),
        ];
        for (title, quotes) in titles.iter().zip([&self.snippets, &self.support_windows]) {
            writeln!(f, "\n{title}")?;
            for quote in quotes {
                let source = quote.path.as_ref().map_or("this file".into(), |path| path.display().to_string());
                writeln!(f, "{}\n{}", Self::wrapped(&source, "  "), Self::wrapped(quote.text.trim_end(), "    | "))?;
            }
        }
        Ok(())
    }
}

/// A prompt with a known line after it, as the tokenizer cuts the two together.
pub(crate) struct ForcedLine {
    /// The line's end last.
    pub tokens: Vec<TokenId>,
    /// The index of the first token that is not wholly typed.
    pub first: usize,
    line: Vec<u8>,
    /// Where that token starts in the line. The space that ends an indent can be part of it.
    start: usize,
}

impl ForcedLine {
    /// At most `most` tokens after the typed ones are kept.
    pub fn new(vocabulary: &Vocabulary, above: &PromptText, typed: &str, rest: &str, most: usize) -> Self {
        let line = format!("{typed}{rest}");
        let mut tokens = [above.lead.clone(), vocabulary.encode(&format!("{}{line}\n", above.text))].concat();
        let first = shared_prefix(&tokens, &above.heal(vocabulary, typed).tokens).max(1).min(tokens.len() - 1);
        let added = |&token: &TokenId| vocabulary.closing(token).unwrap_or(vocabulary.bytes(token)).len();
        let start = line.len().saturating_sub(tokens[first..].iter().map(added).sum());
        if tokens.len() > first + most {
            tokens.splice(first + most - 1.., [vocabulary.line_end]);
        }
        Self { tokens, first, line: line.into_bytes(), start }
    }

    /// What the model must read.
    pub fn inputs(&self) -> &[TokenId] {
        &self.tokens[..self.tokens.len() - 1]
    }

    /// The index of the first input whose output is needed.
    pub fn from(&self) -> usize {
        self.first - 1
    }

    /// Each token to be scored, with the line before it.
    pub fn steps<'a>(&'a self, vocabulary: &'a Vocabulary) -> impl Iterator<Item = (&'a [u8], TokenId)> {
        self.tokens[self.first..].iter().scan(self.start, |end, &token| {
            let line = &self.line[..self.line.len().min(*end)];
            *end += vocabulary.bytes(token).len();
            Some((line, vocabulary.canonical(token)))
        })
    }

    pub(crate) fn score(
        &self,
        head: &Head,
        outputs: &[ModelOutput],
        adapter: Option<(&mut Adapter, &mut AdapterGraphs)>,
        evidence: &mut Evidence,
        fitted: &FittedWeights,
    ) -> Result<Vec<TokenScore>> {
        let applied =
            adapter.map(|(adapter, graphs)| adapter.apply(graphs, &ModelOutput::states(outputs))).transpose()?;
        let score = |(index, ((line, token), output)): (usize, ((&[u8], TokenId), &ModelOutput))| {
            let adapter_output = applied.as_ref().map(|applied| applied.adapter_output(index, output, &[]));
            let prediction =
                Prediction { head, output, adapter_output: adapter_output.as_ref(), prompt_tokens: self.first };
            let (prefix, [model, adapted]) =
                (LinePrefix { line, pending: &[] }, prediction.log_probs(token).map(f32::exp));
            let votes = evidence.votes(prefix);
            let mut probability = |prediction: Option<Prediction>| {
                let table = evidence.table(prefix, votes.as_ref(), prediction);
                let forecast = gate::forecast(&fitted.gate, &table);
                let among_rest = if prediction.is_some() { (adapted / table.rest).min(1.0) } else { 0.0 };
                table
                    .units
                    .iter()
                    .position(|&unit| unit == token)
                    .map_or(forecast[table.units.len()] * among_rest, |row| forecast[row])
            };
            let (combined, memory) = (probability(Some(prediction)), votes.is_some().then(|| probability(None)));
            let bytes = head.vocabulary.bytes(token);
            let text = String::from_utf8_lossy(bytes).into_owned();
            TokenScore {
                text,
                end: line.len() + bytes.len(),
                model,
                adapted: adapter_output.is_some().then_some(adapted),
                memory,
                combined,
            }
        };
        Ok(self.steps(&head.vocabulary).zip(outputs).enumerate().map(score).collect())
    }
}
