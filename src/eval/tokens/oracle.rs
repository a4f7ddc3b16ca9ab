//! The probability of every subword at once, from the same model, adapter, memory and gate that complete a line.

use super::beam::Forecaster;
use crate::adapt::{Adapter, Learner};
use crate::decode::evidence::{Evidence, Opinion, Point};
use crate::decode::gate;
use crate::error::Result;
use crate::model::{Cache, Fitted, Healed, Model, Step, TokenId};
use crate::runtime::Interrupt;

pub(super) struct Oracle<'a> {
    pub model: &'a mut Model,
    /// It holds all but the last token of `prompt`.
    pub cache: &'a mut Cache,
    pub adapter: Option<(&'a mut Adapter, &'a mut Learner)>,
    pub evidence: Evidence<'a>,
    pub fitted: &'a Fitted,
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
            self.adapter.as_mut().map(|(adapter, learner)| adapter.apply(learner, pass.hidden())).transpose()?;
        let forecast = |(row, text): (usize, &&[u8])| {
            let pending = self.prompt.pending_after(text);
            let line = [self.typed, self.prompt.added(text)].concat();
            let (point, reading) = (Point { line: &line, pending }, pass.read(row, pending));
            let hints = applied.as_ref().map(|applied| applied.hints(row, &reading, pending));
            let opinion = Opinion {
                head: &head,
                reading: &reading,
                hints: hints.as_ref(),
                prompt_tokens: self.prompt.tokens.len(),
            };
            let votes = self.evidence.votes(point);
            let table = self.evidence.table(point, votes.as_ref(), Some(opinion));
            let gated = gate::forecast(&self.fitted.gate, &table);

            // The gate weighs its candidates. The others share what is left, as the adapted model would have it.
            let mut logits = pass.logits(row).to_vec();
            hints.iter().flat_map(|hints| &hints.tokens).for_each(|hint| logits[hint.token as usize] += hint.shift);
            let others: Vec<TokenId> =
                head.vocabulary.agreeing(pending).filter(|token| !table.units.contains(token)).collect();
            let most = others.iter().map(|&token| logits[token as usize]).fold(f32::MIN, f32::max);
            let mut chances = vec![0.0; logits.len()];
            others.into_iter().for_each(|token| chances[token as usize] = (logits[token as usize] - most).exp());
            let share = gated[table.units.len()] / chances.iter().sum::<f32>().max(1.0);
            chances.iter_mut().for_each(|chance| *chance *= share);
            table.units.iter().zip(gated).for_each(|(&token, chance)| chances[token as usize] = chance);
            chances
        };
        Ok(texts.iter().enumerate().map(forecast).collect())
    }
}
