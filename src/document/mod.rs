//! One version of an open file: its exact text and its syntax tree. Also positions in it, and edits to it.

pub mod edit;
pub mod position;
pub mod syntax;
pub mod trace;

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use self::syntax::{Language, Tree};
use crate::document::syntax::Unparsed;

/// How often one who waits for another's parse looks whether they should stop.
const POLL: Duration = Duration::from_millis(2);

/// An immutable snapshot. The tree is parsed only when someone needs it, so an edit never waits for the parser.
#[derive(Debug)]
pub(crate) struct Document {
    pub text: Arc<str>,
    pub language: &'static Language,
    /// The last parsed tree, moved by the edits since.
    outdated: Option<Tree>,
    parsed: OnceLock<Tree>,
    /// Held while parsing, so that all who want the tree share one parse.
    parsing: Mutex<()>,
    /// The length of the text when it took too long to parse.
    too_slow_at: OnceLock<usize>,
}

impl Document {
    pub fn new(text: &str, language: &'static Language) -> Self {
        let (parsed, parsing, too_slow_at) = Default::default();
        Self { text: text.into(), language, outdated: None, parsed, parsing, too_slow_at }
    }

    pub fn edited(&self, range: Range<usize>, inserted: &str) -> Self {
        let mut new =
            Self::new(&[&self.text[..range.start], inserted, &self.text[range.end..]].concat(), self.language);
        let newest = self.parsed.get().or(self.outdated.as_ref());
        new.outdated = newest.map(|tree| tree.edited(&self.text, &new.text, &range, inserted.len()));
        // It is tried again once a tenth of it has changed, and not on every key.
        if let Some(&length) = self.too_slow_at.get().filter(|length| length.abs_diff(new.text.len()) * 10 < **length) {
            new.too_slow_at = length.into();
        }
        new
    }

    /// The tree. `None` for plain text, for text that takes too long to parse, or if `stop` says so before it is parsed.
    pub fn tree(&self, stop: &dyn Fn() -> bool) -> Option<&Tree> {
        while self.parsed.get().is_none() && self.too_slow_at.get().is_none() {
            let Some(_parsing) = self.parsing.try_lock_for(POLL) else {
                if stop() {
                    return None;
                }
                continue;
            };
            if self.parsed.get().is_none() && self.too_slow_at.get().is_none() {
                match Tree::parse(self.language, &self.text, self.outdated.as_ref(), stop) {
                    Ok(tree) => drop(self.parsed.set(tree)),
                    Err(Unparsed::TooSlow) => drop(self.too_slow_at.set(self.text.len())),
                    Err(Unparsed::PlainText | Unparsed::Stopped) => return None,
                }
            }
        }
        self.parsed.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_incremental_tree_equals_a_fresh_one() {
        let language = Language::detect("java", "".as_ref());
        let pieces = ["int é = 1;\n", "f(\"😀\");\r\n", "if (a) { b(); }", "// note\n", "return;\r"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let (head, mut body) = ("class A { void m() {\n", Vec::<&str>::new());
            let mut document = Document::new(&format!("{head}}} }}"), language);
            for _ in 0..20 {
                let start = random.usize(..=body.len());
                let end = random.usize(start..=body.len().min(start + 1));
                let piece = pieces[random.usize(..pieces.len())];
                let [from, to] = [start, end].map(|index| head.len() + body[..index].concat().len());
                body.splice(start..end, [piece]);
                document = document.edited(from..to, "");
                // The piece is typed key by key, through broken states, and only some of them are parsed.
                for (offset, key) in piece.char_indices() {
                    document = document.edited(from + offset..from + offset, &key.to_string());
                    document.tree(&|| offset % 3 == 0);
                }
                let fresh = Document::new(&document.text, language);
                assert_eq!(document.tree(&|| false).unwrap().outline(), fresh.tree(&|| false).unwrap().outline());
            }
        }
    }
}
