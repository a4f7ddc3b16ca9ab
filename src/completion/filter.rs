//! Decides what of a search's hypotheses is shown.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::fit::{Fit, fit};
use super::repeats::Surroundings;
use super::{Hypothesis, Rejections, constants};
use crate::base::text::{self, Nesting};
use crate::document::Tree;
use crate::memory::{CursorContext, ProjectView};
use crate::workspace::secrets;

/// How many ever shorter cuts of a hypothesis are tried on the parser.
const CUTS_TRIED: usize = 5;

/// What stands in for names, keys and the like in the code that models are trained on, and for a byte that was not read.
static MASK: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "NAME|EMAIL|KEY|PASSWORD|USERNAME|IP_ADDRESS|API_KEY|SECRET|filename|reponame|gh_stars|file_sep";
    text::pattern(&format!(r"<(?:{kinds})\b|<\|\w+\||\bPI:[A-Z_]+:|[\x00\u{{fffd}}]"))
});

/// Whether `text` has a mask or a random string, which is of no use where nothing bears it out.
pub(crate) fn is_made_up(text: &str) -> bool {
    MASK.is_match(text) || secrets::random_strings(text).next().is_some()
}

/// Text for the rest of a line.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Suggestion {
    /// The line from the cursor on, as it would be after accepting. It has all that stands there now, in order, but
    /// for trailing space. With `max_lines` above 1, more lines may follow, after the document's own line ends.
    pub text: String,
    /// How many bytes at the end of `text` stand there now and stay as they are. After accepting, the cursor belongs
    /// before them.
    pub kept: usize,
    /// The estimated probability that it is right.
    pub confidence: f32,
    /// Whether it runs to the end of the line.
    pub whole: bool,
}

impl Suggestion {
    /// What the user would type to get it. That includes the closing brackets which they would type over.
    pub fn typed(&self) -> &str {
        &self.text[..self.text.len() - self.kept]
    }
}

/// What a suggestion at one cursor is checked against.
pub(crate) struct Filter<'a> {
    pub cursor: &'a CursorContext,
    pub project: &'a ProjectView,
    pub rejections: &'a Rejections,
}

impl Filter<'_> {
    /// Up to `most` distinct suggestions, each at least `floor` likely. Syntax is checked until `deadline`.
    pub fn show(&self, hypotheses: &[Hypothesis], floor: f32, most: usize, deadline: Instant) -> Vec<Suggestion> {
        let (cursor, typed) = (self.cursor, self.cursor.typed());
        let mut shown: Vec<Suggestion> = Vec::new();
        let unfinished = hypotheses.last().filter(|hypothesis| hypothesis.whole.is_none());
        let copied = unfinished.and_then(|hypothesis| constants::finish(hypothesis, cursor, self.project));
        let probability = copied.as_ref().and_then(|copied| copied.cuts.last()).map_or(0.0, |cut| cut.1);
        let (likelier, others) =
            hypotheses.split_at(hypotheses.partition_point(|hypothesis| hypothesis.whole > Some(probability)));
        for hypothesis in likelier.iter().chain(&copied).chain(others) {
            let line = format!("{typed}{}", hypothesis.text);
            let barred = self.is_repeat(&line, typed.len(), hypothesis.whole.is_some())
                || self.rejections.is_dismissed(&line, cursor);
            let ends_here =
                hypothesis.text.is_empty() && hypothesis.whole.is_some_and(|probability| probability >= floor);
            if shown.len() == most || ((barred || ends_here) && floor > 0.0) {
                break;
            }
            // Part of a line is no alternative to a whole one, and nor is an unlikely line that breaks off.
            let breaks_off = || {
                !Nesting::of(line.as_bytes(), &cursor.context.language().quotes).open.is_empty() && !line.ends_with('{')
            };
            let is_fragment = |best: &Suggestion| {
                hypothesis.whole.is_none_or(|probability| {
                    probability < best.confidence / 10.0
                        && (best.text.trim_start().starts_with(hypothesis.text.trim_start()) || breaks_off())
                })
            };
            if barred || shown.first().is_some_and(is_fragment) {
                continue;
            }
            let mut cuts = self.cuts(hypothesis, floor);
            let found = cuts.find(|suggestion| floor == 0.0 || !breaks_syntax(cursor, suggestion, deadline));
            shown.extend(found.filter(|found| shown.iter().all(|other| other.text != found.text)));
        }
        shown
    }

    /// The ways to show some of `hypothesis`, the longest first.
    fn cuts(&self, hypothesis: &Hypothesis, floor: f32) -> impl Iterator<Item = Suggestion> {
        let (typed, padding, after) = (self.cursor.typed(), self.cursor.padding(), self.cursor.after());
        let line = format!("{typed}{}", hypothesis.text);
        let allowed = self.first_forbidden(&line, typed.len()).unwrap_or(line.len()).saturating_sub(typed.len());
        let whole = hypothesis.whole.map(|probability| (hypothesis.text.len(), probability, true));
        let cuts = whole
            .into_iter()
            .chain(hypothesis.cuts.iter().rev().map(|&(length, probability)| (length, probability, false)));
        let cuts =
            cuts.filter(move |&(length, probability, _)| probability >= floor && length <= allowed).take(CUTS_TRIED);
        cuts.filter_map(move |(length, confidence, whole)| {
            let Fit { typed, kept } =
                fit(&typed, &hypothesis.text[..length], after, whole, self.cursor.context.language())?;
            let text = format!("{typed}{kept}");
            (text != after).then(|| Suggestion { text: padding.clone() + &text, kept: kept.len(), confidence, whole })
        })
    }

    fn is_repeat(&self, line: &str, typed: usize, is_whole: bool) -> bool {
        let (context, indent) = (&self.cursor.context, text::indent(line));
        let surroundings = Surroundings::new(context.body(), context.language(), indent);
        surroundings.is_repeat(line.trim(), typed.saturating_sub(indent.len()))
            || (is_whole && surroundings.is_stub(line.trim()))
    }

    /// Where `line` first has something that must not be suggested, of all that reaches past the `typed` bytes: a secret,
    /// a name that was renamed away, or a mask or random string that the project does not have.
    pub fn first_forbidden(&self, line: &str, typed: usize) -> Option<usize> {
        let context = &self.cursor.context;
        let is_known = |text: &str| {
            let is_here = memchr::memmem::find(context.body().lines.bytes(), text.as_bytes()).is_some();
            !text.contains(['\0', '\u{fffd}']) && (is_here || self.project.holds(text.as_bytes()))
        };
        let masks = MASK.find_iter(line).map(|mask| mask.range());
        let made_up = masks.chain(secrets::random_strings(line)).filter(|range| !is_known(&line[range.clone()]));
        let renamed =
            text::words(line.as_bytes()).filter(|word| self.rejections.is_renamed(&line[word.clone()], self.cursor));
        let all = made_up.chain(renamed).chain(secrets::secrets(line, context.language()));
        all.filter(|range| range.end > typed).map(|range| range.start).min()
    }
}

/// Whether accepting would leave more syntax errors than there are now. What a line opens may be closed later.
fn breaks_syntax(cursor: &CursorContext, suggestion: &Suggestion, deadline: Instant) -> bool {
    let late = || Instant::now() >= deadline;
    let Some(now) = cursor.document.tree(&late).map(Tree::errors) else { return false };
    let worse = |text: &str| {
        let accepted = cursor.document.edited(cursor.offset..cursor.offset + cursor.after().len(), text);
        accepted.tree(&late).is_some_and(|tree| tree.errors() > now)
    };
    let closers =
        Nesting::of(format!("{}{}", cursor.before(), suggestion.text).as_bytes(), &cursor.context.language().quotes)
            .closers();
    let opens_block = suggestion.whole && closers.ends_with(['}', ')', ']']);
    worse(&suggestion.text)
        && !(opens_block && ["", ";"].iter().any(|end| !worse(&format!("{}\n{closers}{end}", suggestion.text))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn shown_in(file: &str, fixture: &str, hypothesis: Hypothesis, rejections: &Rejections) -> Option<String> {
        let filter =
            Filter { cursor: &CursorContext::fixture(file, fixture), project: &ProjectView::default(), rejections };
        filter
            .show(&[hypothesis], 0.5, 1, Instant::now() + Duration::from_secs(60))
            .pop()
            .map(|shown| shown.text.trim().into())
    }

    fn shown(fixture: &str, text: &str, cuts: &[(usize, f32)], whole: f32, rejections: &Rejections) -> Option<String> {
        let hypothesis = Hypothesis::new(text.as_bytes(), cuts.to_vec(), Some(whole));
        shown_in("A.java", &format!("class A {{ void f() {{\n{fixture}\n}} }}"), hypothesis, rejections)
    }

    fn is_shown(file: &str, fixture: &str, text: &str) -> bool {
        let hypothesis = Hypothesis::new(text.as_bytes(), Vec::new(), Some(0.9));
        shown_in(file, fixture, hypothesis, &Rejections::default()).is_some()
    }

    #[test]
    fn only_the_likely_part_is_shown() {
        let cuts = [(5, 0.9), (9, 0.6), (12, 0.2)];
        let shown = |whole| shown("int a = $0", "count + b(1);", &cuts, whole, &Rejections::default());
        assert_eq!((shown(0.1).unwrap(), shown(0.55).unwrap()), ("count + b".into(), "count + b(1);".into()));
    }

    #[test]
    fn a_syntax_error_is_not_added_but_a_block_may_be_opened() {
        assert_eq!(shown("g($0);", "a b c);", &[(1, 0.95), (3, 0.9)], 0.9, &Rejections::default()).unwrap(), "a);");
        assert_eq!(shown("$0", "if (a) {", &[], 0.9, &Rejections::default()).unwrap(), "if (a) {");
    }

    #[test]
    fn secrets_and_old_names_are_not_shown() {
        let mut rejections = Rejections::default();
        rejections.rename("oldName", "newName");
        assert_eq!(shown("password = $0", "\"hunter22\";", &[(1, 0.9), (9, 0.9)], 0.9, &rejections), None);
        assert_eq!(shown("a = $0", "b + oldName;", &[(1, 0.9), (11, 0.9)], 0.9, &rejections).unwrap(), "b");
    }

    #[test]
    fn a_mask_or_a_random_string_is_shown_only_if_the_project_has_it() {
        for value in ["<NAME>", "<EMAIL>", "<PASSWORD", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"] {
            assert!(!is_shown("a.py", "a = \"$0", &format!("{value}\"")), "{value}");
            assert!(is_shown("a.py", &format!("b = \"{value}\"\na = \"$0"), &format!("{value}\"")), "{value}");
        }
    }

    #[test]
    fn what_is_there_already_is_not_said_again() {
        for (file, fixture, text, expected) in [
            ("a.py", "import logging\nimport os\nimport log$0", "ging", false),
            ("a.py", "def f():\n    import os\ndef g():\n    import o$0", "s", true),
            ("a.c", "#include <stdlib.h>\n#include <stdl$0", "ib.h>", false),
            ("a.cs", "using System.IO;\nusing System;\nusing System.I$0", "O;", false),
            ("a.go", "package a\nimport (\n\t\"fmt\"\n\t\"os\"\n\t\"f$0\n)", "mt\"", false),
            ("a.py", "def f():\n    $0\n    # Start.\n    cursor = db.open()", "cursor = db.open()", false),
            ("a.py", "def f():\n    start()\n    st$0", "art()", false),
            ("a.py", "def f():\n    step()\n    step()\n    st$0", "ep()", true),
            ("a.py", "def f():\n    step()\n    wait()\n    st$0", "ep()", true),
            ("a.py", "if a:\n    f()\nelse:\n    g()\nif b:\n    f()\nel$0", "se:", true),
            ("a.json", "{\n  \"name\": 1,\n  \"size\": 2,\n  \"n$0\n}", "ame\": 3", false),
            ("a.json", "[{\n  \"name\": 1\n}, {\n  \"n$0\n}]", "ame\": 3", true),
            ("a.yml", "- id: 1\n  name: a\n- id: 2\n  na$0", "me: b", true),
            ("a.toml", "[a]\nsize = 1\nname = 2\nsi$0", "ze = 3", false),
            ("a.toml", "[a]\nsize = 1\n[b]\nsi$0", "ze = 3", true),
            ("a.ts", "const total = 1;\nf();\nconst to$0", "tal = 2;", false),
            ("a.ts", "const total = 1;\nf();\nconst total = $0", "2;", true),
            ("a.rs", "fn f() {\n  let total = 1;\n  g();\n  let to$0\n}", "tal = total + 1;", true),
            ("A.java", "class A {\n  private int size;\n  int b;\n  private int si$0\n}", "ze;", false),
        ] {
            assert_eq!(is_shown(file, fixture, text), expected, "{fixture}");
        }
    }
}
