//! The probability of every subword at once, from the same model, adapter, memory and gate that complete a line.

use super::beam::Forecaster;
use crate::adapt::{Adapter, AdapterGraphs};
use crate::base::Result;
use crate::completion::evidence::{Evidence, LinePrefix, Prediction};
use crate::completion::gate;
use crate::model::{FittedWeights, Healed, KvCache, Model, Step, TokenId};
use crate::runtime::Interrupt;

pub(super) struct Oracle<'a> {
    pub model: &'a mut Model,
    /// It holds all but the last token of `prompt`.
    pub cache: &'a mut KvCache,
    pub adapter: Option<(&'a mut Adapter, &'a mut AdapterGraphs)>,
    pub evidence: Evidence<'a>,
    pub fitted: &'a FittedWeights,
    pub prompt: &'a Healed,
    /// The line up to the hole.
    pub typed: &'a [u8],
}

impl Forecaster for Oracle<'_> {
    fn next_slot(&self) -> usize {
        self.cache.len()
    }

    fn forecast(&mut self, steps: &[Step], texts: &[&[u8]]) -> Result<Vec<Vec<f32>>> {
        let (head, pass) =
            (self.model.head.clone(), self.model.pass(self.cache, steps, steps.len(), &Interrupt::default())?);
        let applied =
            self.adapter.as_mut().map(|(adapter, graphs)| adapter.apply(graphs, pass.hidden())).transpose()?;
        let forecast = |(row, text): (usize, &&[u8])| {
            let pending = self.prompt.pending_after(text);
            let line = [self.typed, self.prompt.added(text)].concat();
            let (prefix, output) = (LinePrefix { line: &line, pending }, pass.read(row, pending));
            let adapter_output = applied.as_ref().map(|applied| applied.adapter_output(row, &output, pending));
            let prediction = Prediction {
                head: &head,
                output: &output,
                adapter_output: adapter_output.as_ref(),
                prompt_tokens: self.prompt.tokens.len(),
            };
            let votes = self.evidence.votes(prefix);
            let table = self.evidence.table(prefix, votes.as_ref(), Some(prediction));
            let gated = gate::forecast(&self.fitted.gate, &table);

            // The gate weighs its candidates. The others share what is left, as the adapted model would have it.
            let mut logits = pass.logits(row).to_vec();
            adapter_output
                .iter()
                .flat_map(|adapter_output| &adapter_output.tokens)
                .for_each(|adapted_token| logits[adapted_token.token as usize] += adapted_token.shift);
            let others: Vec<TokenId> =
                head.vocabulary.agreeing(pending).filter(|token| !table.units.contains(token)).collect();
            let most = others.iter().map(|&token| logits[token as usize]).fold(f32::MIN, f32::max);
            let mut probabilities = vec![0.0; logits.len()];
            for token in others {
                probabilities[token as usize] = (logits[token as usize] - most).exp();
            }
            let share = gated[table.units.len()] / probabilities.iter().sum::<f32>().max(1.0);
            for probability in probabilities.iter_mut() {
                *probability *= share;
            }
            table.units.iter().zip(gated).for_each(|(&token, probability)| probabilities[token as usize] = probability);
            probabilities
        };
        Ok(texts.iter().enumerate().map(forecast).collect())
    }
}
