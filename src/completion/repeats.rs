//! Finds what a suggested line would only say again.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::{self, is_word, pattern};
use crate::document::Language;
use crate::document::syntax::SHARED;
use crate::memory::context::ContextLines;

/// How far from the cursor its block is read.
const BLOCK_LINES: usize = 400;

/// An import, in a language that has no grammar too.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(#\s*(include|import)\b|(pub(\(\w+\))? )?(use|mod) |(import|using|require|require_relative|@import)[ (]|from \S+ import )",
    )
});
/// A name that its block can declare only once.
static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:export|default|pub(?:\(\w+\))?|public|private|async) )*(?:const|class|struct|enum|type|def|fn|func|#define) (\w+)",
    )
});
/// A variable or a field after its type or keyword.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\w+)[\w<>\[\],.*& ]* [*&]?(\w+)( ?[=:].*|;)$"));
/// A key of a mapping, a field before its type, or a `case`.
static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:pub |case )?["']?([\w./@-]+)["']?\??:(?: |$)"#));
/// A key of a configuration file.
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:export )?([\w.-]+) ?="));
/// An entry of a list that is only a string, as Go's imports are.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^["']([^"']+)["']$"#));

/// The lines around the cursor's that it could repeat.
pub(super) struct Surroundings<'a> {
    language: &'a Language,
    above: Option<&'a str>,
    /// The next line, and the next that is not a comment.
    below: [Option<&'a str>; 2],
    /// The lines of the cursor's block that have its indent.
    siblings: Vec<&'a str>,
}

impl<'a> Surroundings<'a> {
    pub fn new(body: &'a ContextLines, language: &'a Language, indent: &str) -> Self {
        let lines = &body.lines;
        // A section of a configuration file is a block too.
        let is_inside = |&line: &usize| {
            let starts_section = !language.program && lines.line(line).starts_with(['[', '-']);
            lines.is_break(line) || lines.indent(line).len() >= indent.len() + usize::from(starts_section)
        };
        let above = (0..body.gap).rev().take(BLOCK_LINES).take_while(is_inside);
        let below = (body.gap + 1..lines.len()).take(BLOCK_LINES);
        let siblings = above.chain(below.clone().take_while(is_inside)).filter(|&line| lines.indent(line) == indent);
        let mut below = below.map(|line| lines.line(line));
        Self {
            language,
            above: body.previous().filter(|&line| lines.indent(line) == indent).map(|line| lines.line(line)),
            below: [below.clone().next(), below.find(|line| !is_comment(language, line))],
            siblings: siblings.map(|line| lines.line(line)).collect(),
        }
    }

    /// Whether `line`, of which `typed` bytes stand already, says nothing new. It has no indent.
    pub fn is_repeat(&self, line: &str, typed: usize) -> bool {
        if !line.bytes().any(is_word) {
            return false;
        }
        // A line that breaks off is a repeat too, if only signs or a file's ending are missing.
        let is_same = |other: &str| {
            other.strip_prefix(line).is_some_and(|rest| !rest.trim_start_matches(".h").bytes().any(is_word))
        };
        let copies = self.siblings.iter().filter(|other| is_same(other)).count();
        if self.below.into_iter().flatten().any(is_same) || (copies > 0 && IMPORT.is_match(line)) {
            return true;
        }
        // What the block has twice already is repeated on purpose.
        let is_new_name = |name: &&str| name.as_ptr().addr() + name.len() - line.as_ptr().addr() > typed;
        let namesakes = |name| self.siblings.iter().filter(|other| self.declared(other) == Some(name)).count();
        let is_overload = self.above.is_some_and(|above| above.starts_with('@') || above.starts_with("#["));
        (copies == 1 && self.above.is_some_and(is_same))
            || (!is_overload && self.declared(line).filter(is_new_name).is_some_and(|name| namesakes(name) == 1))
    }

    /// Whether a whole `line` only starts the assignment below it, and breaks off inside a chain such as `db.open()`.
    pub fn is_stub(&self, line: &str) -> bool {
        self.below
            .into_iter()
            .flatten()
            .filter_map(|below| below.strip_prefix(line))
            .any(|rest| rest.starts_with(['.', '(', '_']) && line.contains('='))
    }

    /// The name or key that `line` brings into its block.
    fn declared<'b>(&self, line: &'b str) -> Option<&'b str> {
        let name = |pattern: &Regex| Some(pattern.captures(line)?.get(1)?.as_str());
        let variable = || {
            let parts = VARIABLE.captures(line)?;
            let is_statement = ["return", "throw", "yield", "await", "else", "goto", "delete", "assert", "break"];
            let may_shadow = &parts[1] == "let" && self.language.shadows;
            (!is_statement.contains(&&parts[1]) && !may_shadow).then(|| parts.get(2))?.map(|name| name.as_str())
        };
        let found = match self.language.program {
            true => name(&DECLARED).or_else(|| name(&KEY)).or_else(|| name(&ENTRY)).or_else(variable),
            false => name(&KEY).or_else(|| name(&SETTING)),
        };
        found.filter(|name| text::names(name).next().is_some() && !BRANCHES.contains(name))
    }
}

/// Words before a colon that name nothing.
const BRANCHES: [&str; 7] = ["else", "try", "except", "finally", "public", "private", "protected"];

fn is_comment(language: &Language, line: &str) -> bool {
    language.is_comment(line) || SHARED.line_comments.iter().any(|mark| line.starts_with(mark))
}
