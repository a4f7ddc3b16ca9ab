//! Writes a scaffold for a comment, or a doc comment for a function, after the nearest examples in the workspace.

pub(crate) mod scaffold;
mod stops;
pub(crate) mod summary;

use std::ops::Range;

use serde::Serialize;

use crate::base::text;
use crate::document::Language;

/// What can be written at a cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The code that a comment describes.
    Scaffold,
    /// A doc comment of one line for a function that has none.
    Summary,
}

/// Text to put into a document. Nothing is replaced.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Insertion {
    /// Where, in bytes.
    pub offset: usize,
    /// With the document's own indents and line ends.
    pub text: String,
    /// The uncertain names and literals, in order. Each has all its places in `text`, in bytes.
    pub stops: Vec<Vec<Range<usize>>>,
    /// The indent of the line that it goes into.
    #[serde(skip)]
    indent: String,
}

impl Insertion {
    /// `text` has line feeds, and `stops` are places in it.
    fn new(source: &str, offset: usize, text: &str, mut stops: Vec<Vec<Range<usize>>>) -> Self {
        let line_end = text::line_end(source);
        let moved = |at: usize| at + text[..at].matches('\n').count() * (line_end.len() - 1);
        stops.iter_mut().flatten().for_each(|stop| *stop = moved(stop.start)..moved(stop.end));
        let indent = text::indent(&source[text::line_at(source, offset)]).into();
        Self { offset, text: text.replace('\n', line_end), stops, indent }
    }

    /// The text as an LSP snippet. Editors put the indent of its first line before each later one, so that is left out.
    /// `None` if a later line has less, as after the end of a block comment.
    pub fn snippet(&self) -> Option<String> {
        text::lines(&self.text)
            .skip(1)
            .all(|line| line.is_empty() || self.text[line].starts_with(&self.indent))
            .then_some(())?;
        let plain = |text: &str| {
            let escaped = text.replace('\\', "\\\\").replace('$', "\\$").replace('}', "\\}");
            escaped.replace("\r\n", "\n").replace('\r', "\n").replace(&format!("\n{}", self.indent), "\n")
        };
        let numbered =
            self.stops.iter().zip(1..).flat_map(|(places, number)| places.iter().map(move |place| (place, number)));
        let mut places: Vec<(&Range<usize>, usize)> = numbered.collect();
        places.sort_by_key(|(place, _)| place.start);
        let (mut snippet, mut at) = (String::new(), 0);
        for (place, number) in places {
            snippet +=
                &format!("{}${{{number}:{}}}", plain(&self.text[at..place.start]), plain(&self.text[place.clone()]));
            at = place.end;
        }
        Some(snippet + &plain(&self.text[at..]))
    }
}

/// The start of `code` in whole lines within `bytes`, each after `indent` and before a line feed.
fn quoted(code: &str, indent: &str, bytes: usize) -> String {
    let fitting = text::lines(code).enumerate().take_while(|(index, line)| *index == 0 || line.end <= bytes);
    fitting.map(|(_, line)| format!("{indent}{}\n", &code[line])).collect()
}

/// A comment to the end of the line.
fn remark(language: &Language, text: &str) -> String {
    format!("{} {text}", language.line_comment())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_keeps_text_as_text_and_leaves_the_indent_to_the_editor() {
        let text = "\n  f(a, \"${1}\\n\") {\n    a;\n  }";
        let insertion = Insertion::new("  // c\r\n", 6, text, vec![vec![5..6, 24..25], Vec::from_iter(Some(9..15))]);
        assert_eq!(Insertion::new("   */", 5, text, Vec::new()).snippet(), None);
        assert_eq!(insertion.snippet().unwrap(), "\nf(${1:a}, \"${2:\\${1\\}\\\\n}\") {\n  ${1:a};\n\\}");
        assert_eq!(insertion.text, text.replace('\n', "\r\n"));
    }
}
