//! A line from the memory alone, for when the model is not there or not in time.

use std::time::Instant;

use super::evidence::{Evidence, LinePrefix};
use super::{Hypothesis, gate};
use crate::base::text::{is_hump, is_word};
use crate::memory::{CursorContext, ProjectView};
use crate::model::{FittedWeights, Units};

const MOST_UNITS: usize = 48;

/// Units much like a tokenizer's: a part of a name or a run of signs, with the space before it.
#[derive(Default)]
struct Parts(Vec<Vec<u8>>);

impl Units for Parts {
    fn first(&mut self, text: &[u8]) -> Option<u32> {
        let text = text.strip_suffix(b"\n").filter(|line| !line.is_empty()).unwrap_or(text);
        let start = text.iter().take_while(|&&byte| byte == b' ').count().min(text.len().checked_sub(1)?);
        let joined = |pair: &&[u8]| {
            let hump = pair[1] == b'_' || is_hump(pair[0], pair[1]);
            is_word(pair[0]) == is_word(pair[1]) && pair[1] != b' ' && !hump
        };
        let part = &text[..=start + text[start..].windows(2).take_while(joined).count()];
        let known = self.0.iter().position(|known| known == part);
        Some(known.unwrap_or_else(|| (self.0.push(part.into()), self.0.len() - 1).1) as u32)
    }

    fn bytes(&self, unit: u32) -> &[u8] {
        &self.0[unit as usize]
    }
}

/// Follows the likeliest unit until the line ends, its probability falls below `floor`, or `deadline` passes.
pub(crate) fn from_memory(
    cursor: &CursorContext,
    project: &ProjectView,
    fitted: &FittedWeights,
    floor: f32,
    deadline: Instant,
) -> Hypothesis {
    let mut evidence = Evidence::new(&cursor.context, Some(project), Parts::default());
    let mut line = cursor.typed().into_bytes();
    let (typed, mut cuts, mut probability) = (line.len(), Vec::new(), 1.0);
    for _ in (0..MOST_UNITS).take_while(|_| Instant::now() < deadline) {
        let prefix = LinePrefix { line: &line, pending: &[] };
        let votes = evidence.votes(prefix);
        let table = evidence.table(prefix, votes.as_ref(), None);
        let forecast =
            table.units.iter().map(|&unit| evidence.units.bytes(unit)).zip(gate::forecast(&fitted.gate, &table));
        let forecast: Vec<(&[u8], f32)> = forecast.collect();
        let breaks =
            forecast.iter().filter(|(unit, _)| !is_word(unit[0])).map(|(_, probability)| probability).sum::<f32>();
        cuts.push((
            line.len() - typed,
            probability * if line.last().is_some_and(|&last| is_word(last)) { breaks } else { 1.0 },
        ));
        let Some((unit, likely)) = forecast.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        probability *= likely;
        if probability < floor {
            break;
        }
        if unit == b"\n" {
            return Hypothesis::new(&line[typed..], cuts, Some(probability));
        }
        if is_word(unit[0]) && line.last().is_some_and(|&last| is_word(last)) {
            cuts.pop();
        }
        line.extend(unit);
    }
    Hypothesis::new(&line[typed..], cuts, None)
}
