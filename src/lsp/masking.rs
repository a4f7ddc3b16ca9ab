//! Masks the private values of a recording, at the same length.
//!
//! One key does not show that it is part of a secret: the name may be typed later, or the value deleted again. So every byte
//! is followed from its edit, and is masked all through the trace if it is ever found in one.

use std::ops::Range;
use std::path::PathBuf;

use crate::base::text;
use crate::document::Language;
use crate::document::trace::{MASK, Trace, Transaction};
use crate::workspace::secrets::{self, Value};

/// How far around an edit the text is read.
const REACH_BYTES: usize = 32 << 10;

pub(super) struct Masking {
    language: &'static Language,
    /// As it was typed. Its `end_content` is the text now.
    plain: Trace,
    /// For each byte of the text now, its number among all that the trace has inserted, the start content first.
    numbers: Vec<u32>,
    /// By those numbers.
    is_masked: Vec<bool>,
}

impl Masking {
    pub fn new(text: &str, language: &'static Language) -> Self {
        let plain = Trace { file: None, start_content: text.into(), end_content: text.into(), txns: Vec::new() };
        let mut masking =
            Self { language, plain, numbers: (0..text.len() as u32).collect(), is_masked: vec![false; text.len()] };
        masking.mask(0..text.len(), |_| true);
        masking
    }

    pub fn text(&self) -> &str {
        &self.plain.end_content
    }

    /// The numbers of the bytes in those private values around `place` that `wanted` accepts.
    fn private_bytes(&self, place: Range<usize>, wanted: impl Fn(&Value) -> bool) -> Vec<u32> {
        let line_at = |offset: usize| text::line_at(self.text(), self.text().floor_char_boundary(offset));
        let (start, end) =
            (line_at(place.start.saturating_sub(REACH_BYTES)).start, line_at(place.end + REACH_BYTES).end);
        let values = secrets::private_values(&self.text()[start..end], self.language).into_iter();
        let values = values.map(|value| Value { range: start + value.range.start..start + value.range.end, ..value });
        values.filter(wanted).flat_map(|value| &self.numbers[value.range]).copied().collect()
    }

    fn mask(&mut self, place: Range<usize>, wanted: impl Fn(&Value) -> bool) {
        for number in self.private_bytes(place, wanted) {
            self.is_masked[number as usize] = true;
        }
    }

    /// A secret is masked as soon as it is seen. Any other value is judged only as it is deleted, or at the end: while it
    /// is typed, even a common word is an unusual one.
    pub fn apply(&mut self, transaction: Transaction) {
        let mut place = None;
        if transaction.patches.len() > 1 {
            self.mask(0..self.text().len(), |_| true);
        }
        for patch in &transaction.patches {
            let range = patch.range(self.text()).expect("a patch fits the text that it was made from");
            if transaction.patches.len() == 1 {
                place = Some(range.start..range.start + patch.2.len());
                if !range.is_empty() {
                    self.mask(range.clone(), |value| value.range.start <= range.end && range.start <= value.range.end);
                }
            }
            let first = self.is_masked.len() as u32;
            self.is_masked.resize(self.is_masked.len() + patch.2.len(), false);
            self.numbers.splice(range.clone(), first..first + patch.2.len() as u32);
            self.plain.end_content.replace_range(range, &patch.2);
        }
        self.mask(place.unwrap_or(0..self.text().len()), |value| value.is_secret);
        self.plain.txns.push(transaction);
    }

    /// The trace so far, as it may be written.
    pub fn trace(&self, file: Option<PathBuf>) -> Trace {
        let mut is_masked = self.is_masked.clone();
        for number in self.private_bytes(0..self.text().len(), |_| true) {
            is_masked[number as usize] = true;
        }
        let masked = |text: &str, number: &dyn Fn(usize) -> usize| -> String {
            text.char_indices().map(|(at, letter)| if is_masked[number(at)] { MASK } else { letter }).collect()
        };
        let mut trace = Trace { file, ..self.plain.clone() };
        trace.end_content = masked(self.text(), &|at| self.numbers[at] as usize);
        let inserted = trace.txns.iter_mut().flat_map(|transaction| &mut transaction.patches).map(|patch| &mut patch.2);
        let mut first = 0;
        for text in [&mut trace.start_content].into_iter().chain(inserted) {
            let length = text.len();
            *text = masked(text, &|at| first + at);
            first += length;
        }
        trace
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::trace::Patch;

    #[test]
    fn a_secret_is_masked_though_its_name_came_later_or_it_was_deleted_and_ordinary_text_is_not() {
        let mut masking = Masking::new("", Language::detect("python", "".as_ref()));
        let mut apply = |patch| masking.apply(Transaction { time: jiff::Timestamp::UNIX_EPOCH, patches: vec![patch] });
        let keys = " = 'two values'\nlog('not found')\nf('Pébble4Yak";
        keys.chars().enumerate().for_each(|(at, key)| apply(Patch(at, 0, key.into())));
        (1..=10).for_each(|back| apply(Patch(keys.chars().count() - back, 1, String::new())));
        apply(Patch(0, 0, "password".into()));
        let trace = masking.trace(None);
        let typed: String = trace.txns.iter().map(|transaction| &*transaction.patches[0].2).collect();
        assert_eq!(typed, " = '**********'\nlog('not found')\nf('**********password");
        assert_eq!(trace.end_content, "password = '**********'\nlog('not found')\nf('");
    }
}
