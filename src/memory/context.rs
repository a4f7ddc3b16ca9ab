//! A document as seen from one of its lines. Everything learned comes through here, and the cursor's line is left out.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Lines, Names, learnable};
use crate::base::text;
use crate::document::{Document, Language};
use crate::workspace::secrets;

/// How far above and below the cursor a document is read.
const REACH_BYTES: usize = 96 << 10;

/// All of a document but one line. It stays the same while that line is typed.
pub(crate) struct FileContext {
    /// Equal for file contexts with the same text above and the same text below.
    pub key: u64,
    pub document: Arc<Document>,
    /// The line that is left out.
    pub line: Range<usize>,
    /// Whether the document may be learned from, and not only prompted with.
    pub learnable: bool,
    /// The places of the secrets within reach.
    secrets: OnceLock<Vec<Range<usize>>>,
    body: OnceLock<ContextLines>,
}

/// The lines of a file context, with a break in place of the cursor's.
pub(crate) struct ContextLines {
    pub lines: Lines,
    /// The index of that break.
    pub gap: usize,
    pub names: Names,
}

impl FileContext {
    /// The file context around `offset`. It is `earlier` again if only the cursor's line has changed.
    pub fn at(document: &Arc<Document>, offset: usize, learnable: bool, earlier: Option<&Arc<Self>>) -> Arc<Self> {
        let (line, bytes) = (text::line_at(&document.text, offset), document.text.as_bytes());
        let key = xxh3_64_with_seed(&bytes[line.end..], xxh3_64(&bytes[..line.start]));
        let same = earlier.filter(|earlier| earlier.key == key && earlier.learnable == learnable).cloned();
        same.unwrap_or_else(|| {
            Arc::new(Self {
                key,
                document: document.clone(),
                line,
                learnable,
                secrets: OnceLock::new(),
                body: OnceLock::new(),
            })
        })
    }

    /// The file context that leaves out only the empty line after a document's last line end.
    pub fn whole(document: &Arc<Document>) -> Arc<Self> {
        Self::at(document, document.text.len(), true, None)
    }

    pub fn language(&self) -> &'static Language {
        self.document.language
    }

    /// The whole lines that are within reach.
    pub fn reach(&self) -> Range<usize> {
        let text = &self.document.text;
        let line_at = |offset: usize| text::line_at(text, text.floor_char_boundary(offset));
        line_at(self.line.start.saturating_sub(REACH_BYTES)).start..line_at(self.line.end + REACH_BYTES).end
    }

    /// The text of `range` as far as it is within reach, with a mark in place of each secret.
    fn withholding(&self, range: Range<usize>) -> String {
        let (text, reach) = (&self.document.text, self.reach());
        let all = self.secrets.get_or_init(|| {
            let found = secrets::secrets(&text[reach.clone()], self.language()).into_iter();
            found.map(|secret| reach.start + secret.start..reach.start + secret.end).collect()
        });
        let start = range.start.clamp(reach.start.min(range.end), range.end);
        let within = all.iter().filter(|secret| start <= secret.start && secret.end <= range.end);
        let within = within.map(|secret| secret.start - start..secret.end - start);
        text::without_bom(&secrets::replaced(&text[start..range.end], within, |_| secrets::WITHHELD.into())).into()
    }

    /// The text of some whole lines, for a prompt.
    pub fn without_secrets(&self, range: Range<usize>) -> String {
        self.withholding(range).replace(secrets::WITHHELD, "")
    }

    pub fn body(&self) -> &ContextLines {
        self.body.get_or_init(|| {
            let reach = self.reach();
            let mut lines = Lines::of(&self.withholding(reach.start..self.line.start));
            let gap = lines.len();
            lines.push_break();
            lines.push_source(&self.withholding(self.line.end..reach.end));
            let names = if self.learnable { Names::of(&lines, gap) } else { Names::default() };
            ContextLines { lines, gap, names }
        })
    }

    /// The text from offset `start` down to the cursor's line, with LF line ends and with no secrets.
    pub fn above(&self, start: usize) -> String {
        let raw = self.without_secrets(start..self.line.start);
        let mut lines: Vec<&str> = learnable(&raw).flatten().collect();
        lines.pop();
        lines.into_iter().flat_map(|line| [line, "\n"]).collect()
    }
}

impl ContextLines {
    /// The nearest line above the cursor that is not blank.
    pub fn previous(&self) -> Option<usize> {
        self.gap.checked_sub(1)
    }

    /// The nearest line below the cursor that is not blank.
    pub fn next(&self) -> Option<usize> {
        Some(self.gap + 1).filter(|&next| next < self.lines.len())
    }

    /// The indent that a line written here should have at the least.
    fn expected_indent(&self, language: &Language, typed: &str) -> String {
        let Some(previous) = self.previous() else { return String::new() };
        let (line, above) = (self.lines.line(previous), self.lines.indent(previous));
        if opens_block(line, language) {
            return above + &self.indent_step(language);
        }
        let Some(next) = self.next() else {
            return if language.offside || !typed.is_empty() { String::new() } else { above };
        };
        let below = self.lines.indent(next);
        if closes_block(self.lines.line(next), language) {
            let inside = below.clone() + &self.indent_step(language);
            // A block whose lines are not indented at all stays so, unless this is its first.
            let is_first = above == below && !language.has_grammar() && self.is_block_head(previous);
            return if is_first { inside } else { std::cmp::min_by_key(above, inside, String::len) };
        }
        std::cmp::min_by_key(above, below, String::len)
    }

    /// Whether a line just above its block's closing word or tag can be the block's head.
    fn is_block_head(&self, line: usize) -> bool {
        let line = self.lines.line(line);
        !line.contains("</") && !line.ends_with("/>")
    }

    /// What the nearest block is indented by.
    fn indent_step(&self, language: &Language) -> String {
        let step = |line: usize| {
            let opener = (0..line).rev().take(2).find(|&above| above != self.gap)?;
            let head = self.lines.line(opener);
            let deeper =
                (opens_block(head, language) && !head.ends_with(['(', '['])).then(|| self.lines.indent(line))?;
            deeper.strip_prefix(&self.lines.indent(opener)).filter(|step| !step.is_empty()).map(str::to_owned)
        };
        let tabs = || (0..self.lines.len()).any(|line| self.lines.indent(line).starts_with('\t'));
        let found = (1..self.gap).rev().chain(self.gap + 1..self.lines.len()).find_map(step);
        found.unwrap_or_else(|| if tabs() { "\t" } else { "    " }.into())
    }
}

/// Whether the lines after this one are indented further. With no grammar, that goes by the habits of many languages.
fn opens_block(line: &str, language: &Language) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let tag = r"^<(div|ul|ol|li|p|nav|main|section|article|header|footer|form|table|thead|tbody|tr|select|template)\b[^<>]*>$";
        let head = r"^(def|class|module) [\w.:?!]+(\(.*\)| < [\w:]+)?$|^(local )?function\b.*\)$| (do( \|[^|]*\|)?|then)$|^else$";
        text::pattern(&format!("{tag}|{head}"))
    });
    let by_sign = line.ends_with(['{', '(', '[']) || (language.offside && line.ends_with(':'));
    !language.is_comment(line) && (by_sign || (!language.has_grammar() && WORDS.is_match(line)))
}

/// Whether the lines before this one are indented further.
fn closes_block(line: &str, language: &Language) -> bool {
    const WORDS: [&str; 11] =
        ["end", "fi", "done", "esac", "else", "elif", "elsif", "except", "finally", "rescue", "ensure"];
    let first = line.split([' ', ':', ';', ')']).next().unwrap_or_default();
    line.starts_with(['}', ')', ']']) || line.starts_with("</") || (language.offside && WORDS.contains(&first))
}

/// A cursor: the file context, and what stands on its line.
#[derive(Clone)]
pub(crate) struct CursorContext {
    pub context: Arc<FileContext>,
    pub document: Arc<Document>,
    pub offset: usize,
}

impl CursorContext {
    /// The line up to the cursor.
    pub fn before(&self) -> &str {
        text::without_bom(&self.document.text[self.context.line.start..self.offset])
    }

    /// The line after the cursor, without trailing space.
    pub fn after(&self) -> &str {
        self.document.text[self.offset..text::line_at(&self.document.text, self.offset).end].trim_end()
    }

    /// Whether a line is being written here from its start, rather than an old one changed.
    pub fn is_new_line(&self) -> bool {
        let at_first = &self.context.document.text[self.context.line.clone()];
        at_first.trim().is_empty() || (self.before().trim().is_empty() && self.after().is_empty())
    }

    /// On a blank line, what is missing from the file's own indent.
    pub fn padding(&self) -> String {
        let before = self.before();
        if text::indent(before) != before || !self.after().is_empty() {
            return String::new();
        }
        self.context
            .body()
            .expected_indent(self.context.language(), before)
            .strip_prefix(before)
            .unwrap_or_default()
            .into()
    }

    /// The text that the completion continues.
    pub fn typed(&self) -> String {
        self.before().to_owned() + &self.padding()
    }

    #[cfg(test)]
    pub fn fixture(name: &str, text: &str) -> Self {
        let offset = text.find("$0").unwrap();
        let document = Arc::new(Document::new(&text.replace("$0", ""), Language::detect("", name.as_ref())));
        Self { context: FileContext::at(&document, offset, true, None), document, offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_line_gets_the_files_own_indent() {
        for typed in ["", "\t", "\t\t"] {
            for (above, below) in [("", "\t}\n}"), ("\t\tint a;\n", "\t}\n}"), ("\t\tf(a,\n\t\t\t\tb);\n", "\t\tg();")]
            {
                let cursor =
                    CursorContext::fixture("a.java", &format!("class A {{\n\tvoid f() {{\n{above}{typed}$0\n{below}"));
                assert_eq!(cursor.typed(), "\t\t");
            }
        }
        assert_eq!(CursorContext::fixture("a.py", "def f():\n  if a:\n$0").typed(), "    ");
        assert_eq!(CursorContext::fixture("a.py", "def f():\n  return 1\n$0").typed(), "");
        for (file, text) in [
            ("a.html", "<ul>\n  <li>a</li>\n$0\n</ul>"),
            ("a.html", "<ul>\n$0\n  <li>a</li>\n</ul>"),
            ("a.html", "<p>\n  a\n</p>\n<ul>\n$0\n</ul>"),
            ("a.rb", "def f\n  a\n$0\nend"),
            ("a.rb", "def f\n  a\nend\ndef g\n$0\nend"),
            ("a.rb", "def f\n  a\nend\ndef g\n$0"),
            ("a.sh", "if a; then\n  b\n$0\nfi"),
            ("a.py", "if a:\n  b\n$0\nelse:\n  c"),
        ] {
            assert_eq!(CursorContext::fixture(file, text).typed(), "  ", "{text}");
        }
    }

    #[test]
    fn the_prompt_text_is_the_same_however_the_file_was_saved() {
        for text in ["a\n\nb\nc$0\n", "\u{feff}a \r\n\r\nb\r\nc$0\r\n", "a\r\rb\rc$0"] {
            assert_eq!(CursorContext::fixture("a.py", text).context.above(0), "a\n\nb\n");
        }
        assert_eq!(CursorContext::fixture("a.py", "password = 'hunter22'\nc$0").context.above(0), "password = ''\n");
    }
}
