//! Finds the values in text that is not a program: settings, scripts, markup, tables and prose. A value there needs no
//! quotes.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::is_placeholder;
use super::{Findings, compile};
use crate::base::text;

/// What stands between a name and its value.
static ASSIGNS: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^ [\\"'`*\]]* [\ \t]* ( :- | [:?+]?=>? | : | > | \b(is|was):?\  ) [*\ \t]*"#));
/// What stands before a name that takes its value after a mere space.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i) ( ^[\ \t]* ((env|arg|setx?|setenv)\ +\$?)? | \ --? ) $"));
/// The end of a command such as `enable secret 5 VALUE`. A sentence would end in a full stop.
static LAST_WORD: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i) ^ (password | secret) \ (\d\ )? \S*[^\s.:?] \s* $"));
/// A word with both letters and digits. In a comment, a long one is a value.
static MIXED: LazyLock<Regex> = LazyLock::new(|| compile(r"\b [A-Za-z]+ [!\#$@.-]? \d [\w!\#$@-]* [A-Za-z0-9!]"));
const MIXED_BYTES: usize = 8;
/// The start of a line up to the value of its setting.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"^ [\ \t]* (-\ +)? ((export|ENV|ARG|set)\ +)? ["']? [\w./@\[\]-]+ ["']? [\ \t]* ( [:?+]?= | :([\ \t]|$) ) [\ \t]*"#,
    )
});
/// The second half of a pair such as `name: DB_PASSWORD` and `value: …`, up to the value.
static PAIRED: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?i) ( value | default ) ["']? \ * [:=>] \ * | <string>"#));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| compile(r#" "(?:[^"\\\n]|\\.)*" | \B'[^'\n]*'\B "#));
/// On a line that is no setting: a string, the text of an element, or a run without spaces.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#" "((?:[^"\\]|\\.)*)" | \B'([^']*)'\B | >([^<>]+)< | ([^\s<>"'`,;=|()\[\]]+) "#));
/// What a value starts with when it is on the lines below.
const OPENERS: [&str; 12] = ["", "|", "|-", "|+", ">", ">-", ">+", "{", "[", "(", "\"\"\"", "'''"];
/// How far before a name, or after it, the signs that go with it can stand.
const NEAR: usize = 40;

/// Which of the lines below a telling name belong to it.
#[derive(Clone, Copy, PartialEq)]
enum Reach<'a> {
    None,
    /// Those that are indented further than this, or are items of a list at it.
    Deeper(usize),
    /// Those up to a line with this text.
    Until(&'a str),
    /// The next, and those after it while each ends in a backslash.
    Continued,
    /// Those up to the next `[section]`.
    Section,
    /// Those up to a blank line.
    Table,
}

impl Reach<'_> {
    fn covers(self, line: &str) -> bool {
        let (indent, solid) = (text::indent(line).len(), line.trim());
        match self {
            Self::None => false,
            Self::Deeper(outer) => solid.is_empty() || indent > outer || (indent == outer && solid.starts_with("- ")),
            Self::Until(_) | Self::Continued => true,
            Self::Section => !solid.starts_with('['),
            Self::Table => !solid.is_empty(),
        }
    }

    fn ends_with(self, line: &str) -> bool {
        match self {
            Self::Until(closer) => line.contains(closer),
            Self::Continued => !line.trim_end().ends_with('\\'),
            _ => false,
        }
    }
}

pub(super) fn read(found: &mut Findings) {
    let text = found.text;
    let lines: Vec<Range<usize>> = text::lines(text).collect();
    let is_secret_resource = text.contains("kind: Secret");
    let mut reach = Reach::None;
    for (index, span) in lines.iter().enumerate() {
        let line = &text[span.clone()];
        let setting = SETTING.find(line.as_bytes()).map(|start| span.start + start.end());
        if reach.covers(line) {
            found.add(unquoted(text, setting.unwrap_or(span.start)..span.end), true);
            if reach.ends_with(line) {
                reach = Reach::None;
            }
            continue;
        }
        match setting {
            Some(start) => found.add(unquoted(text, start..span.end), false),
            None => add_pieces(found, span.clone()),
        }
        reach = read_telling_names(found, span.clone());
        if is_secret_resource && ["data:", "stringData:"].contains(&line.trim()) {
            reach = Reach::Deeper(text::indent(line).len());
        }
        let near = lines[index.saturating_sub(2)].start..lines.get(index + 1).unwrap_or(span).end;
        if found.telling_in(near.clone()).iter().any(|name| assigned(text, name, near.end).is_none()) {
            for pair in PAIRED.find_iter(line.as_bytes()) {
                found.add(value_at(text, span.start + pair.end(), span.end), true);
            }
        }
    }
}

fn add_pieces(found: &mut Findings, line: Range<usize>) {
    for groups in PIECE.captures_iter(found.text[line.clone()].as_bytes()) {
        let piece = groups.iter().skip(1).flatten().next().expect("each branch has a group");
        found.add(line.start + piece.start()..line.start + piece.end(), false);
    }
}

/// Adds the values that the telling names of a line have on it, and says which lines below they reach.
fn read_telling_names<'a>(found: &mut Findings<'a>, span: Range<usize>) -> Reach<'a> {
    let (text, mut reach, mut done) = (found.text, Reach::None, span.start);
    let line = &text[span.clone()];
    let deeper = Reach::Deeper(text::indent(line).len());
    for name in found.telling_in(span.clone()).to_vec() {
        if name.start < done || text[..name.start].ends_with("</") {
            continue;
        }
        let lead = &text.as_bytes()[span.start.max(name.start.saturating_sub(NEAR))..name.start];
        let is_directive = DIRECTIVE.is_match(lead) || LAST_WORD.is_match(&text.as_bytes()[name.start..span.end]);
        let spaced = (is_directive && text[name.end..].starts_with([' ', '\t'])).then_some(name.end + 1);
        let Some(start) = assigned(text, &name, span.end).or(spaced) else {
            let is_cell = |side: Option<char>| side.is_none_or(|sign| ",;\t|".contains(sign));
            let before = text[span.start..name.start].trim_end_matches([' ', '"']).chars().next_back();
            let after = text[name.end..span.end].trim_start_matches([' ', '"']).chars().next();
            if line.starts_with('[') && line.trim_end().ends_with(']') {
                reach = Reach::Section;
            } else if is_cell(before) && is_cell(after) && !line.trim_end().ends_with(',') {
                reach = Reach::Table;
            } else if after == Some('{') {
                reach = deeper;
            }
            continue;
        };
        let rest = text[start..span.end].trim();
        reach = match rest {
            "\"\"\"" | "'''" => Reach::Until(rest),
            _ if let Some(heredoc) = rest.split_once("<<").and_then(|parts| text::names(parts.1).next()) => {
                Reach::Until(heredoc)
            }
            _ if rest.ends_with('\\') => Reach::Continued,
            _ => deeper,
        };
        if !OPENERS.contains(&rest) {
            let value = value_at(text, start, span.end);
            done = value.end;
            found.add(value, true);
        }
    }
    reach
}

/// Where the value starts that `name` is given before `end`.
fn assigned(text: &str, name: &Range<usize>, end: usize) -> Option<usize> {
    ASSIGNS.find(&text.as_bytes()[name.end..end.max(name.end)]).map(|signs| name.end + signs.end())
}

/// The value at `start`: a string's contents, an element's text, or else all up to `end`.
fn value_at(text: &str, start: usize, end: usize) -> Range<usize> {
    let rest = &text[start..end];
    let is_alone = |string: &regex::bytes::Match| {
        !rest[string.end()..].starts_with(|next: char| next.is_alphanumeric() || "'\"".contains(next))
    };
    if rest.starts_with(['"', '\''])
        && let Some(string) = QUOTED.find(rest.as_bytes()).filter(|string| string.start() == 0).filter(is_alone)
    {
        return start + 1..start + string.end() - 1;
    }
    start..start + text[..start].ends_with('>').then(|| rest.find("</")).flatten().unwrap_or(rest.len())
}

/// A setting's value without the quotes and the comma around it.
fn unquoted(text: &str, range: Range<usize>) -> Range<usize> {
    let value = text[range.clone()].trim_end().trim_end_matches(',');
    let is_quoted =
        value.len() > 1 && ['"', '\''].iter().any(|&quote| value.starts_with(quote) && value.ends_with(quote));
    range.start + usize::from(is_quoted)..range.start + value.len() - usize::from(is_quoted)
}

/// Whether a string of a program gives a value to a telling name, as a connection string or a query does.
pub(super) fn has_assignment(found: &Findings, string: Range<usize>) -> bool {
    found.telling_in(string.clone()).iter().any(|name| {
        let quoted = || {
            found.text[name.end..].get(..5).filter(|next| next.starts_with(" '") || next.eq_ignore_ascii_case(" by '"))
        };
        let start = assigned(found.text, name, string.end).or_else(|| quoted().map(|_| name.end));
        let value = start.and_then(|start| found.text.get(start..string.end)?.split([';', '&', ',']).next());
        value.is_some_and(|value| !is_placeholder(value.trim_end_matches("\\n").trim()))
    })
}

/// Reads a comment, which may hold a line of code or of settings that has been put aside.
pub(super) fn read_prose(found: &mut Findings, comment: Range<usize>) {
    let text = found.text;
    for string in QUOTED.find_iter(text[comment.clone()].as_bytes()) {
        found.add(comment.start + string.start() + 1..comment.start + string.end() - 1, false);
    }
    for word in MIXED.find_iter(text[comment.clone()].as_bytes()).filter(|word| word.len() >= MIXED_BYTES) {
        found.add(comment.start + word.start()..comment.start + word.end(), false);
    }
    let mut done = comment.start;
    for name in found.telling_in(comment.clone()).to_vec() {
        if name.start < done {
            continue;
        }
        let rest = &text.as_bytes()[name.start..comment.end];
        let end = name.start + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        // "The token is moved" is only a sentence.
        let start = assigned(text, &name, end)
            .filter(|&start| text[name.clone()].contains("assw") || !text[name.end..start].contains('s'));
        let quoted =
            || QUOTED.find(&text.as_bytes()[name.end..end.max(name.end)]).map(|string| name.end + string.start());
        if let Some(start) = start.or_else(|| quoted().filter(|start| start - name.end < NEAR / 2)) {
            let value = value_at(text, start, end);
            done = value.end;
            found.add(value, true);
        }
    }
}
