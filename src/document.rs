//! One version of an open file: its exact text and its syntax tree.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::syntax::{Language, Tree};

/// An immutable snapshot. The tree is parsed only when someone needs it, so an edit never waits for the parser.
#[derive(Debug)]
pub(crate) struct Document {
    pub text: Arc<str>,
    pub language: &'static Language,
    /// The last parsed tree, moved by the edits since.
    outdated: Option<Tree>,
    parsed: OnceLock<Tree>,
}

impl Document {
    pub fn new(text: &str, language: &'static Language) -> Self {
        Self { text: text.into(), language, outdated: None, parsed: OnceLock::new() }
    }

    pub fn edited(&self, range: Range<usize>, inserted: &str) -> Self {
        let text: Arc<str> = [&self.text[..range.start], inserted, &self.text[range.end..]].concat().into();
        let newest = self.parsed.get().or(self.outdated.as_ref());
        let outdated = newest.map(|tree| tree.edited(&self.text, &text, &range, inserted.len()));
        Self { text, language: self.language, outdated, parsed: OnceLock::new() }
    }

    /// The tree. `None` for plain text, or if `stop` says so before it is parsed.
    pub fn tree(&self, stop: &dyn Fn() -> bool) -> Option<&Tree> {
        if self.parsed.get().is_none() {
            let tree = Tree::parse(self.language, &self.text, self.outdated.as_ref(), stop)?;
            self.parsed.get_or_init(|| tree);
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
