//! Picks the names and literals of a scaffold that the model was unsure of.

use std::ops::Range;

use crate::base::text::{self, Nesting};
use crate::completion::Hypothesis;
use crate::document::Language;

/// A name or literal that was less likely than this is a tab stop.
const SURE: f32 = 0.5;
const MOST_STOPS: usize = 8;

/// The words of a line, but for what is inside each string, which is one piece.
fn pieces(line: &str, language: &Language) -> Vec<Range<usize>> {
    let (mut nesting, mut strings) = (Nesting::default(), Vec::<Range<usize>>::new());
    for (at, byte) in line.bytes().enumerate() {
        let was_inside = nesting.in_string();
        nesting.push(byte, &language.quotes);
        match (was_inside, nesting.in_string()) {
            (false, true) => strings.push(at + 1..at + 1),
            (true, true) if let Some(string) = strings.last_mut() => string.end = at + 1,
            _ => {}
        }
    }
    let is_name = |word: &Range<usize>| {
        !strings.iter().any(|string| string.contains(&word.start)) && !language.is_keyword(&line[word.clone()])
    };
    let mut pieces: Vec<Range<usize>> = text::words(line.as_bytes()).filter(is_name).collect();
    pieces.extend(strings.into_iter().filter(|string| !string.is_empty()));
    pieces.sort_by_key(|piece| piece.start);
    pieces
}

/// The probability of the part of a hypothesis within `range`, given what came before it.
fn probability(hypothesis: &Hypothesis, range: Range<usize>) -> f32 {
    let before = hypothesis.cuts.iter().rev().find(|cut| cut.0 <= range.start).map_or(1.0, |cut| cut.1);
    hypothesis.cuts.iter().find(|cut| cut.0 >= range.end).map(|cut| cut.1).or(hypothesis.whole).unwrap_or(0.0) / before
}

/// The tab stops of `text`. Each hypothesis is given with where it starts there. What is unsure where it first stands is a
/// stop in all its places, so that it is changed in all at once.
pub(super) fn choose(text: &str, hypotheses: &[(usize, Hypothesis)], language: &Language) -> Vec<Vec<Range<usize>>> {
    let mut all: Vec<(f32, Vec<Range<usize>>)> = Vec::new();
    for line in text::lines(text) {
        for piece in pieces(&text[line.clone()], language) {
            let piece = line.start + piece.start..line.start + piece.end;
            let made = hypotheses
                .iter()
                .find(|(start, hypothesis)| (*start..start + hypothesis.text.len()).contains(&piece.start));
            let probability =
                made.map_or(1.0, |(start, hypothesis)| probability(hypothesis, piece.start - start..piece.end - start));
            match all.iter_mut().find(|known| text[known.1[0].clone()] == text[piece.clone()]) {
                Some(known) => known.1.push(piece),
                None => all.push((probability, vec![piece])),
            }
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut stops: Vec<_> = all.into_iter().take(MOST_STOPS).filter(|stop| stop.0 < SURE).map(|stop| stop.1).collect();
    stops.sort_by_key(|places| places[0].start);
    stops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsure_names_and_whole_strings_are_stops_wherever_they_stand_and_keywords_are_not() {
        let text = "return sum(rate, \"a b\", rate)";
        let cuts = vec![(6, 0.1), (10, 0.09), (11, 0.09), (15, 0.01), (18, 0.01), (21, 0.001), (28, 0.001)];
        let stops = choose(
            text,
            &[(0, Hypothesis::new(text.as_bytes(), cuts, Some(0.001)))],
            Language::detect("python", "".as_ref()),
        );
        assert_eq!(stops, [vec![11..15, 24..28], Vec::from_iter(Some(18..21))]);
    }
}
