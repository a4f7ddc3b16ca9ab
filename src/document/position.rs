//! Converts between the protocol's positions and byte offsets.

use tower_lsp_server::gen_lsp_types::{Position, PositionEncodingKind};

use crate::base::text;

/// What a position's `character` counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    /// The first that the client offers and we know, with its name.
    pub fn negotiate(offered: &[PositionEncodingKind]) -> (Self, PositionEncodingKind) {
        let known = |kind: &PositionEncodingKind| match kind {
            PositionEncodingKind::UTF8 => Some((Self::Utf8, kind.clone())),
            PositionEncodingKind::UTF16 => Some((Self::Utf16, kind.clone())),
            PositionEncodingKind::UTF32 => Some((Self::Utf32, kind.clone())),
            PositionEncodingKind::Custom(_) => None,
        };
        offered.iter().find_map(known).unwrap_or((Self::Utf16, PositionEncodingKind::UTF16))
    }

    fn units(self, letter: char) -> u32 {
        match self {
            Self::Utf8 => letter.len_utf8() as u32,
            Self::Utf16 => letter.len_utf16() as u32,
            Self::Utf32 => 1,
        }
    }

    /// A position past the end of its line, or of the text, means that end. One inside a character means its start.
    pub fn offset(self, text: &str, position: Position) -> usize {
        let Some(line) = text::lines(text).nth(position.line as usize) else { return text.len() };
        let mut units = 0;
        let past = text[line.clone()].char_indices().find(|&(_, letter)| {
            units += self.units(letter);
            units > position.character
        });
        past.map_or(line.end, |(at, _)| line.start + at)
    }

    pub fn position(self, text: &str, offset: usize) -> Position {
        let (line, span) = text::lines(&text[..offset]).enumerate().last().expect("every text has a line");
        Position { line: line as u32, character: text[span].chars().map(|letter| self.units(letter)).sum() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_clamped_and_never_split_a_character() {
        let offset = |line, character| Encoding::Utf16.offset("μ😀x\r\nab", Position { line, character });
        assert_eq!(
            [offset(0, 1), offset(0, 2), offset(0, 3), offset(0, 99), offset(1, 1), offset(9, 0)],
            [2, 2, 6, 7, 10, 11]
        );
    }
}
