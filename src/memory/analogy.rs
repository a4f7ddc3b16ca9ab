//! Lays one line against another, to carry on a line as its likeness went on, with the names that differ swapped.
//!
//! After `setWidth(width);`, the text `setHeight(` goes on with `height);`.

use std::ops::Range;

use crate::base::text::{is_hump, is_word};

/// How many pieces of a line take part: the last of the one being typed, and the first of the other.
const TYPED_PIECES: usize = 24;
const MODEL_PIECES: usize = 64;
/// What is left of a score with each further piece, so that the end of the typed text counts most.
const FADE: f32 = 0.9;
const GAP: f32 = 0.6;
/// The score of an alignment that starts in the middle of a line.
const RESTART: f32 = -0.5;

/// A sign, or one part of a name. Spaces and underscores only separate pieces.
#[derive(Debug, Clone)]
struct Piece {
    span: Range<usize>,
    /// Equal for pieces that differ only in case.
    key: u64,
    word: bool,
}

/// A line, cut into pieces.
#[derive(Debug, Clone)]
pub(super) struct Pieces {
    text: Vec<u8>,
    pieces: Vec<Piece>,
}

/// Parts of a name in one line, and what stands for them in another.
#[derive(Debug, Clone)]
pub(super) struct Swap([Pieces; 2]);

/// Where the end of a typed text falls in a model line.
#[derive(Debug, Clone, Default)]
pub(super) struct Alignment {
    pub score: f32,
    /// How many of the last typed pieces match, one after another.
    pub run: usize,
    /// The offset from which the model line goes on; `None` if it is spaced otherwise there.
    pub resumes: Option<usize>,
    pub swaps: Vec<Swap>,
}

impl Pieces {
    pub fn of(text: &[u8]) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        for (at, &byte) in text.iter().enumerate().filter(|(_, byte)| !b" \t_".contains(byte)) {
            let (word, key) = (is_word(byte), u64::from(byte.to_ascii_lowercase()));
            let goes_on = |before: u8| before.is_ascii_digit() == byte.is_ascii_digit() && !is_hump(before, byte);
            match pieces.last_mut().filter(|last| word && last.word && last.span.end == at && goes_on(text[at - 1])) {
                Some(last) => (last.span.end, last.key) = (at + 1, last.key.wrapping_mul(0x0100_0000_01b3) ^ key),
                None => pieces.push(Piece { span: at..at + 1, key, word }),
            }
        }
        Self { text: text.into(), pieces }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The parts of names, in lower case.
    pub fn parts(&self) -> impl Iterator<Item = Vec<u8>> {
        self.pieces.iter().filter(|piece| piece.word).map(|piece| self.text[piece.span.clone()].to_ascii_lowercase())
    }

    fn spell(&self, pieces: &[Piece]) -> &[u8] {
        &self.text[pieces[0].span.start..pieces[pieces.len() - 1].span.end]
    }

    /// The names, or parts of names, that `pieces` consist of. Empty if there is a sign among them.
    fn names(&self, pieces: &[Piece]) -> Vec<&[u8]> {
        let joined = |a: &Piece, b: &Piece| self.text[a.span.end..b.span.start].iter().all(|&byte| byte == b'_');
        let names = pieces.chunk_by(joined).map(|name| self.spell(name));
        if pieces.iter().all(|piece| piece.word) { names.collect() } else { Vec::new() }
    }

    /// The best alignment of all of `typed` with a start of this line. If `whole`, `typed` is a finished line.
    pub fn align(&self, typed: &Self, whole: bool) -> Alignment {
        let ours = &self.pieces[..self.pieces.len().min(MODEL_PIECES)];
        let theirs = &typed.pieces[typed.pieces.len().saturating_sub(TYPED_PIECES)..];
        let unfinished = theirs.last().filter(|last| !whole && last.word && last.span.end == typed.text.len());
        let begun = unfinished.map(|last| &typed.text[last.span.clone()]);
        let matches = |row: usize, column: usize| match begun.filter(|_| row == theirs.len()) {
            Some(begun) => self.text[ours[column - 1].span.clone()].starts_with(begun),
            None => theirs[row - 1].key == ours[column - 1].key,
        };
        let pair = |row: usize, column: usize| match (theirs[row - 1].word, ours[column - 1].word) {
            (word, _) if matches(row, column) => 1.0 + 0.3 * f32::from(word),
            (true, true) => -0.1,
            _ => -2.0 * GAP,
        };
        // A further part of a name costs less than a further sign.
        let gap = |piece: &Piece| if piece.word { GAP / 2.0 } else { GAP };

        let width = ours.len() + 1;
        let mut scores: Vec<f32> = (0..width).map(|column| (1.0 - GAP * column as f32).max(RESTART)).collect();
        let moves = |scores: &[f32], row: usize, column: usize| {
            let at = row * width + column;
            let skip_theirs = FADE * scores[at - width] - gap(&theirs[row - 1]);
            if column == 0 {
                return [f32::MIN, skip_theirs, f32::MIN, RESTART];
            }
            [
                FADE * scores[at - width - 1] + pair(row, column),
                skip_theirs,
                scores[at - 1] - gap(&ours[column - 1]),
                RESTART,
            ]
        };
        for row in 1..=theirs.len() {
            for column in 0..width {
                scores.push(moves(&scores, row, column).into_iter().fold(f32::MIN, f32::max));
            }
        }

        let resumes = |column: usize| {
            let Some(last) = theirs.last() else { return Some(0) };
            let piece = &ours[column.checked_sub(1)?];
            let end = match begun.filter(|_| matches(theirs.len(), column)) {
                Some(begun) => piece.span.start + begun.len(),
                // A name that stands for another ends where that one does.
                None if last.word && !matches(theirs.len(), column) => {
                    piece.span.end + self.text[piece.span.end..].iter().take_while(|&&byte| is_word(byte)).count()
                }
                None => piece.span.end,
            };
            let spacing = &typed.text[last.span.end..];
            self.text[end..].starts_with(spacing).then_some(end + spacing.len())
        };
        let last_row = &scores[theirs.len() * width..];
        let best = (0..width).rev().max_by(|&a, &b| last_row[a].total_cmp(&last_row[b])).unwrap_or(0);
        let mut found = Alignment { score: last_row[best], resumes: resumes(best), ..Alignment::default() };

        // Walking back, the pieces between two matches stand for each other.
        let (mut row, mut column, mut after) = (theirs.len(), best, None);
        let mut between = |(row, column): (usize, usize), after: Option<(usize, usize)>| {
            let Some((end_row, end_column)) = after else { return };
            let (old, new) = (self.names(&ours[column..end_column]), typed.names(&theirs[row..end_row]));
            if old.len() == new.len() {
                found.swaps.extend(old.into_iter().zip(new).map(|(old, new)| Swap([old, new].map(Self::of))));
            }
        };
        while row > 0 {
            match moves(&scores, row, column).iter().position(|&score| score == scores[row * width + column]) {
                Some(0) => {
                    if matches(row, column) {
                        between((row, column), after.replace((row - 1, column - 1)));
                        found.run += usize::from(theirs.len() - row == found.run);
                    }
                    (row, column) = (row - 1, column - 1);
                }
                Some(1) => row -= 1,
                Some(2) => column -= 1,
                _ => return found,
            }
        }
        between((0, 0), after);
        found
    }

    /// This line with the first of `swaps` that fits made at each place; `None` if none fits anywhere.
    pub fn swapped<'a>(&self, swaps: impl Iterator<Item = &'a Swap> + Clone) -> Option<Self> {
        let (mut text, mut copied, mut index) = (Vec::new(), 0, 0);
        while index < self.pieces.len() {
            let fits = |Swap([old, _]): &&Swap| {
                let here = self.pieces.get(index..index + old.pieces.len());
                here.is_some_and(|here| {
                    here.iter().zip(&old.pieces).all(|(a, b)| a.key == b.key) && self.names(here).len() == 1
                })
            };
            let Some(Swap([old, new])) = swaps.clone().find(fits) else {
                index += 1;
                continue;
            };
            let here = &self.pieces[index..index + old.pieces.len()];
            let span = here[0].span.start..here[here.len() - 1].span.end;
            text.extend(&self.text[copied..span.start]);
            let beside = [span.start.checked_sub(1), Some(span.end)].map(|at| self.text.get(at?));
            let inside_snake = beside.contains(&Some(&b'_'));
            if self.spell(here) == old.text && !inside_snake {
                text.extend(&new.text);
            } else {
                text.extend(new.styled_like(self.spell(here), inside_snake || self.spell(here).contains(&b'_')));
            }
            (copied, index) = (span.end, index + here.len());
        }
        (copied > 0).then(|| Self::of(&[&text, &self.text[copied..]].concat()))
    }

    /// This name in the case of `model`: as a constant, in snake case, or in camel case.
    fn styled_like(&self, model: &[u8], snake: bool) -> Vec<u8> {
        let mut parts: Vec<Vec<u8>> = self.parts().collect();
        if model.len() > 1 && !model.iter().any(u8::is_ascii_lowercase) {
            return parts.join(&b'_').to_ascii_uppercase();
        }
        if snake && !model[0].is_ascii_uppercase() {
            return parts.join(&b'_');
        }
        let capitals = parts.iter_mut().skip(usize::from(!model[0].is_ascii_uppercase()));
        capitals.for_each(|part| part[0].make_ascii_uppercase());
        parts.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_goes_on_like_its_model_with_the_names_swapped() {
        for (model, typed, rest) in [
            ("setWidth(width);", "setHeight(", "height);"),
            ("this.maxWidth = maxWidth;", "this.depth = de", "pth;"),
            ("case TOP_LEFT: return topLeft();", "case LOWER_RIGHT_EDGE: return ", "lowerRightEdge();"),
            ("int size = read_size(SIZE);", "long rowCount =", " read_row_count(ROW_COUNT);"),
            ("put(a, 1, true);", "put(other.name(), count", ", true);"),
            ("größe(größe)", "höhe(", "höhe)"),
        ] {
            let (model, typed) = (Pieces::of(model.as_bytes()), Pieces::of(typed.as_bytes()));
            let model = model.swapped(model.align(&typed, false).swaps.iter()).unwrap_or(model);
            let resumes = model.align(&typed, false).resumes.unwrap();
            assert_eq!(String::from_utf8_lossy(&model.text[resumes..]), rest);
        }
    }
}
