//! Turns a comment that describes missing code into a skeleton of that code.

mod choice;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Insertion, quoted, remark, stops};
use crate::base::Result;
use crate::base::text::{self, Nesting};
use crate::completion::{Hypothesis, Writer};
use crate::document::syntax::{Kind, SHARED};
use crate::document::{Document, Language, Tree};
use crate::memory::{CursorContext, learnable};
use crate::search::{Entry, words};
use crate::workspace::secrets;

/// How much of the prompt the examples may take, and one of them, and the text above the comment.
const EXAMPLES_BYTES: usize = 1_500;
const EXAMPLE_BYTES: usize = 800;
const ABOVE_BYTES: usize = 300;

const MOST_LINES: usize = 24;
const DESCRIPTION_BYTES: usize = 400;

/// A comment that asks for code.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub description: String,
    /// The start of its first line, and the end of its last.
    start: usize,
    pub end: usize,
    indent: String,
    /// Whether it is inside a function, and so asks for statements.
    inside: bool,
}

/// What would close each bracket that `text` leaves open, the innermost last, with the indent of its line.
fn left_open<'a>(text: &'a str, language: &Language) -> Vec<(u8, &'a str)> {
    let (mut nesting, mut indents) = (Nesting::default(), Vec::new());
    for line in text.lines() {
        for byte in line.bytes() {
            nesting.push(byte, &language.quotes);
            indents.resize(nesting.open.len(), text::indent(line));
        }
    }
    nesting.open.into_iter().zip(indents).collect()
}

impl Request {
    /// The comment on the line at `offset`, unless it is too short to describe anything or is a definition's own.
    pub fn at(document: &Document, offset: usize) -> Option<Self> {
        static MARKS: LazyLock<[Regex; 2]> =
            LazyLock::new(|| [&*SHARED.comment_marks, r"(?i)^@?(todo|fixme)\b(\([^)]*\))?[:\s-]*"].map(text::pattern));
        let (source, language) = (&*document.text, document.language);
        let line = text::line_at(source, offset);
        let code = |line: Range<usize>| text::without_bom(&source[line]).trim();
        language.is_comment(code(line.clone())).then_some(())?;
        let tree = document.tree(&|| false)?;
        let comments = tree.comments_within(line.start.saturating_sub(4_000)..line.end + 4_000);
        let alone =
            |comment: &&Range<usize>| code(text::line_at(source, comment.start).start..comment.start).is_empty();
        let trimmed = |comment: &Range<usize>| comment.start..comment.start + source[comment.clone()].trim_end().len();
        let comments: Vec<_> = comments.iter().filter(alone).map(trimmed).collect();
        let is_todo =
            |comment: &Range<usize>| MARKS[1].is_match(MARKS[0].replace(&source[comment.clone()], "").trim_start());
        let mut runs = comments.chunk_by(|a, b| {
            let gap = &source[a.end..b.start];
            gap.trim().is_empty() && text::lines(gap).count() <= 2 && !is_todo(b)
        });
        let run = runs.find(|run| run[0].start <= line.end && line.start <= run[run.len() - 1].end)?;
        let (start, end) = (text::line_at(source, run[0].start).start, run[run.len() - 1].end);
        code(end..text::line_at(source, end).end).is_empty().then_some(())?;

        let comment = secrets::without_secrets(&source[run[0].start..end], language);
        let lines = learnable(&comment).flatten().map(|line| MARKS[0].replace_all(line, "").into_owned());
        let prose = lines.collect::<Vec<_>>().join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
        let description = MARKS[1].replace(&prose[..prose.floor_char_boundary(DESCRIPTION_BYTES)], "").into_owned();
        let near = tree.definitions(language, source, start..(end + 400).min(source.len()));
        let is_doc = near.iter().any(|near| near.doc.as_ref().is_some_and(|doc| doc.contains(&run[0].start)));
        // What stands between a definition and its own doc comment or attribute must not part them.
        let line_above = source[..start].trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
        let parts = |near: &crate::document::syntax::Definition| {
            near.doc.as_ref().is_some_and(|doc| doc.start < start && start < doc.end)
        };
        (!near.iter().any(parts) && !line_above.starts_with("#[") && !line_above.starts_with('@')).then_some(())?;
        let wanted = if prose.starts_with(&description) {
            !is_doc && description.split(' ').count() >= 3
        } else {
            description.contains(' ')
        };
        let indent = text::indent(text::without_bom(&source[start..]));
        // Where no bracket ends a body, a comment at its end is outside the tree's function, and only its indent tells.
        let above = source[..start].trim_end().len();
        let around = tree.definitions(language, source, above.saturating_sub(1)..end);
        let inside = around.iter().filter(|around| around.kind == Kind::Function).any(|around| {
            let deeper = indent.len() > text::indent(&source[text::line_at(source, around.range.start)]).len();
            around.range.start < start && (around.range.end >= end || (language.offside && deeper))
        });
        wanted.then(|| Self { description, start, end: text::line_at(source, end).end, indent: indent.into(), inside })
    }

    /// Whether an entry is of the kind that is wanted here: whole, or a bare declaration where the file has only those.
    pub fn wants(&self, document: &Document) -> impl Fn(&Entry) -> bool + use<> {
        let entries = Entry::all(document);
        let mut functions =
            entries.iter().map(|entry| &entry.0).filter(|entry| entry.kind == Kind::Function).peekable();
        let declares = !self.inside && functions.peek().is_some() && functions.all(|entry| !entry.has_body);
        move |entry| entry.kind != Kind::Contract && if declares { !entry.has_body } else { entry.whole }
    }

    /// The prompt, up to the end of the comment: the text above, and each example after a comment like this one.
    pub fn prompt(&self, cursor: &CursorContext, examples: &[Arc<Entry>]) -> String {
        let (source, language, indent) = (&*cursor.document.text, cursor.context.language(), &self.indent);
        let (mut room, mut shown) = (EXAMPLES_BYTES, Vec::new());
        for example in examples.iter().filter(|example| example.code.len() <= EXAMPLE_BYTES) {
            let about =
                if example.is_described() { example.summary.clone() } else { words::split(&example.name).join(" ") };
            let text = format!("{indent}{}\n{}\n", remark(language, &about), quoted(&example.code, indent, usize::MAX));
            if let Some(left) = room.checked_sub(text.len()) {
                room = left;
                shown.insert(0, text);
            }
        }
        // The room that the examples leave goes to the file.
        let from = source.floor_char_boundary(self.start.saturating_sub(ABOVE_BYTES + room));
        let from = if from == 0 { 0 } else { text::line_at(source, from).end.min(self.start) };
        let above = cursor.context.without_secrets(from..self.start);
        let above = learnable(&above).flatten().collect::<Vec<_>>().join("\n");
        let [first, second] = if self.inside { [shown.concat(), above] } else { [above, shown.concat()] };
        format!("\n{first}{second}{indent}{}", remark(language, &self.description))
    }

    /// Whether `text`, put in after the comment, is whole code that adds no syntax error.
    fn parses(&self, document: &Document, text: &str) -> bool {
        let (edited, end) = (document.edited(self.end..self.end, text), self.end + text.len());
        let (Some(before), Some(tree)) = (document.tree(&|| false).map(Tree::errors), edited.tree(&|| false)) else {
            return false;
        };
        let is_new =
            |found: &crate::document::syntax::Definition| found.range.start > self.end && found.range.end <= end;
        tree.errors() <= before
            && !tree.awaits_block(end)
            && (self.inside || tree.definitions(document.language, &edited.text, self.end..end).iter().any(is_new))
    }

    /// The longest start of `text`, in whole lines, that parses once its open blocks or its statement are closed.
    fn closed(&self, document: &Document, text: &str) -> Option<String> {
        let close = |line: Range<usize>| {
            let (last, kept) = (&text[line.clone()], &text[..line.end]);
            let (indent, open) = (text::indent(last), left_open(kept, document.language));
            let end: String = match last.ends_with(':') && document.language.docstrings {
                true => format!("\n{indent}{}pass", if indent.starts_with('\t') { "\t" } else { "    " }),
                false => open.iter().rev().map(|(_, indent)| format!("\n{indent}}}")).collect(),
            };
            (!last.trim().is_empty() && open.iter().all(|open| open.0 == b'}')).then(|| format!("{kept}{end}"))
        };
        text::lines(text)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .filter_map(close)
            .flat_map(|text| [text.clone(), text + ";"])
            .find(|text| self.parses(document, text))
    }

    /// Has `writer`, whose cursor is at the comment's end, write the scaffold. `None` if nothing that it writes parses.
    pub fn write(&self, mut writer: Writer, examples: &[Arc<Entry>]) -> Result<Option<Insertion>> {
        let (origin, mut hypotheses) = (writer.cursor.clone(), Vec::<(usize, Hypothesis)>::new());
        let (document, language) = (&*origin.document, origin.context.language());
        let written = |writer: &Writer| writer.cursor.document.text[self.end..writer.cursor.offset].to_owned();
        let (mut text, mut whole) = (String::new(), false);
        // A comment that was pasted from a web page has no-break spaces, each two bytes long, which would join its words.
        let comment = document.text[self.start..self.end].replace('\u{a0}', "  ");
        writer.cursor.document = document.edited(self.start..self.end, &comment).into();
        writer.put(&format!("\n{}", self.indent));
        let chooser = choice::Chooser::new(self, &origin, examples);
        for _ in 0..MOST_LINES {
            let in_body = whole || text.lines().skip(1).any(|line| text::indent(line) != self.indent);
            writer.goal.lines = if in_body { 1 } else { 3 };
            let Some(line) = chooser.next_line(&mut writer, text.is_empty(), whole, &mut hypotheses)? else { break };
            let (whole_line, open) = (line.text(), left_open(&text, language));
            let code = whole_line.trim();
            // A line that starts by closing a bracket stands under the line that opened it.
            let opener = open.last().filter(|open| code.as_bytes()[0] == open.0 && open.0 == b'}');
            let indent = opener.map_or(text::indent(&whole_line), |open| open.1);
            let depth = indent.len();
            let after_blank = written(&writer)[text.len()..].matches('\n').count() > 1;
            let is_next = whole && depth == self.indent.len() && (after_blank || (!self.inside && language.docstrings));
            let is_loop = code.len() > 12 && text.lines().filter(|old| old.trim() == code).count() >= 2;
            if depth < self.indent.len() || is_next || is_loop {
                break;
            }
            writer.replace(writer.cursor.before().len(), &format!("{indent}{code}"));
            hypotheses.push((
                (writer.cursor.offset - self.end).saturating_sub(line.hypothesis.text.len()),
                line.hypothesis.clone(),
            ));
            let is_closed = depth == self.indent.len() && code.starts_with('}');
            text = written(&writer);
            whole = self.parses(document, &text);
            let has_ended = is_closed || whole && (!language.offside || code.ends_with(';'));
            if (has_ended && !self.inside) || !writer.start_line()? {
                break;
            }
        }
        Ok(self
            .closed(document, &text)
            .map(|text| Insertion::new(&document.text, self.end, &text, stops::choose(&text, &hypotheses, language))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(name: &str, fixture: &str) -> Option<(Request, CursorContext)> {
        let cursor = CursorContext::fixture(name, fixture);
        Request::at(&cursor.document, cursor.offset).map(|request| (request, cursor))
    }

    #[test]
    fn a_todo_or_a_loose_comment_asks_for_code_and_a_doc_comment_does_not() {
        for (name, fixture, expected) in [
            (
                "a.java",
                "class A {\n  // TODO(ann): add two$0\n  // numbers\n  int f() {}\n}",
                Some(("add two numbers", false)),
            ),
            ("a.java", "class A {\n  /** Adds two$0 numbers. */\n  int f() {}\n}", None),
            (
                "a.java",
                "class A {\r\n  /*\r\n   * Adds two$0 numbers.\r\n   */\r\n\r\n}",
                Some(("Adds two numbers.", false)),
            ),
            ("a.java", "class A { void f() {\n  // add two$0 numbers\n} }", Some(("add two numbers", true))),
            ("a.java", "class A {\n  int a; // add two$0 numbers\n}", None),
            ("a.py", "def f():\n    a = 1\n    # add two$0 numbers\n", Some(("add two numbers", true))),
            ("a.py", "\u{feff}# TODO: add two$0 numbers\n", Some(("add two numbers", false))),
            ("a.py", "s = '''\n# add two$0 numbers\n'''", None),
            ("a.rs", "#[test]\n// TODO: add two$0 numbers\nfn f() {}", None),
            ("a.rs", "/// Doc.\n// TODO: add two$0 numbers\nfn f() {}", None),
            ("a.rs", "fn f() {}\n// TODO$0\n", None),
        ] {
            let found = request(name, fixture).map(|found| found.0);
            assert_eq!(found.as_ref().map(|found| (&*found.description, found.inside)), expected, "{fixture}");
        }
    }

    #[test]
    fn what_breaks_off_is_cut_back_and_closed() {
        let closed = |name, fixture, text| {
            request(name, fixture).and_then(|(request, cursor)| request.closed(&cursor.document, text))
        };
        let (java, start) = ("class A {\n  // add two numbers$0\n}", "\n  int add() {\n    if (a) {\n      b();");
        let broken = format!("{start}\n      c(1,");
        assert_eq!(closed("a.java", java, &broken).unwrap(), format!("{start}\n    }}\n  }}"));
        assert_eq!(closed("a.java", java, "\n  int a = 1;"), None);
        assert_eq!(closed("a.py", "# add two numbers$0", "\ndef add():\n    f(").unwrap(), "\ndef add():\n    pass");
    }
}
