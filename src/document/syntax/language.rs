//! The languages in `grammars/`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use tree_sitter::Query;

/// A language's data, with its parser unless it is plain text.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Language {
    /// The name of its folder in `grammars/`, or "text".
    #[serde(skip)]
    pub name: &'static str,
    /// What editors call it.
    ids: Vec<String>,
    extensions: Vec<String>,
    /// How a line that is only a comment starts.
    pub(crate) comments: Vec<String>,
    /// How a line that only imports starts.
    imports: Vec<String>,
    /// The characters that open and close a string.
    pub(crate) quotes: String,
    /// Those of them whose strings can span lines, and those in whose strings a backslash escapes nothing.
    pub(crate) long_quotes: String,
    pub(crate) raw_quotes: String,
    /// Whether it is a programming language, in which a value needs quotes.
    #[serde(skip)]
    pub(crate) program: bool,
    /// Whether `let` may declare a name again in the same block.
    pub(crate) shadows: bool,
    /// Whether a block can end with no closing bracket.
    pub(crate) offside: bool,
    /// What stands before and after a doc comment of one line.
    pub(crate) doc: [String; 2],
    /// Whether that is a string at the start of the body, rather than a comment above the definition.
    pub(crate) docstrings: bool,
    pub(super) nodes: Nodes,
    /// The editors' id for files of an extension, where that is not the language's name.
    extension_ids: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) grammar: Option<Grammar>,
}

/// The kinds of node in a grammar that play each part.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Nodes {
    /// What wraps a definition and is part of it, such as `export`.
    pub wrappers: Vec<String>,
    /// What stands before a definition and is part of it.
    pub attributes: Vec<String>,
    /// What is only a list of statements or declarations, by the end of its name.
    pub lists: Vec<String>,
    /// The way from a body's first statement down to its docstring.
    pub docstring: Vec<String>,
    /// What can stand anywhere, and is no comment.
    pub extras: Vec<String>,
}

/// What holds across languages.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shared {
    /// Patterns for what starts or ends a line of a comment, and of a docstring.
    pub comment_marks: String,
    pub docstring_marks: String,
    /// How a comment starts in a file of unknown language.
    pub line_comments: Vec<String>,
    /// The kinds of file that are written alike, each under its usual extension.
    pub alike: Vec<Vec<String>>,
    /// The first of each pair has all the syntax of the second.
    pub supersets: Vec<[String; 2]>,
}

pub(crate) static SHARED: LazyLock<Shared> =
    LazyLock::new(|| toml::from_str(include_str!("../../../grammars/shared.toml")).expect("valid data"));

#[derive(Debug)]
pub(super) struct Grammar {
    pub parser: tree_sitter::Language,
    /// The queries for identifiers and for definitions, each compiled when it is first needed.
    queries: [(&'static str, OnceLock<Query>); 2],
}

impl Grammar {
    fn query(&self, index: usize) -> &Query {
        let (source, compiled) = &self.queries[index];
        compiled.get_or_init(|| Query::new(&self.parser, source).expect("a test compiles every query"))
    }

    pub fn identifiers(&self) -> &Query {
        self.query(0)
    }

    pub fn definitions(&self) -> &Query {
        self.query(1)
    }
}

impl Default for Language {
    fn default() -> Self {
        Self {
            name: "text",
            ids: Vec::new(),
            extensions: Vec::new(),
            comments: Vec::new(),
            imports: Vec::new(),
            quotes: "\"'".into(),
            long_quotes: "`".into(),
            raw_quotes: String::new(),
            program: true,
            shadows: false,
            offside: false,
            doc: Default::default(),
            docstrings: false,
            nodes: Nodes::default(),
            extension_ids: BTreeMap::new(),
            grammar: None,
        }
    }
}

macro_rules! languages {
    ($($name:literal => $parser:expr,)*) => {
        vec![$(Language {
            name: $name,
            grammar: Some(Grammar {
                parser: $parser.into(),
                queries: [
                    include_str!(concat!("../../../grammars/", $name, "/identifiers.scm")),
                    include_str!(concat!("../../../grammars/", $name, "/definitions.scm")),
                ].map(|source| (source, OnceLock::new())),
            }),
            ..toml::from_str(include_str!(concat!("../../../grammars/", $name, "/language.toml"))).expect("valid data")
        }),*]
    };
}

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    languages! {
        "java" => tree_sitter_java::LANGUAGE,
        "solidity" => tree_sitter_solidity::LANGUAGE,
        "python" => tree_sitter_python::LANGUAGE,
        "rust" => tree_sitter_rust::LANGUAGE,
        "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "javascript" => tree_sitter_typescript::LANGUAGE_TSX,
        "go" => tree_sitter_go::LANGUAGE,
        "c" => tree_sitter_c::LANGUAGE,
        "sql" => tree_sitter_sequel::LANGUAGE,
    }
});

static TEXT: LazyLock<Language> =
    LazyLock::new(|| Language { offside: true, quotes: "\"".into(), program: false, ..Language::default() });

/// The programming languages that have no parser here.
static UNPARSED: LazyLock<Language> =
    LazyLock::new(|| toml::from_str(include_str!("../../../grammars/unparsed.toml")).expect("valid data"));

/// A file's extension in lower case; empty if it has none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Language {
    /// Every language that has a parser.
    pub fn all() -> &'static [Self] {
        &LANGUAGES
    }

    /// The language that an editor's id names, or else the one of the path's extension, or else plain text.
    pub fn detect(id: &str, path: &Path) -> &'static Self {
        let named = Self::all().iter().find(|language| language.ids.iter().any(|known| known == id));
        let is_program =
            || UNPARSED.ids.iter().any(|known| known == id) || UNPARSED.extensions.contains(&extension(path));
        named.or_else(|| Self::of_file(path)).unwrap_or_else(|| if is_program() { &UNPARSED } else { &TEXT })
    }

    /// The usual extension of the language whose parser finds fewest errors in the start of `text`.
    pub(crate) fn guess_extension(text: &str) -> &'static str {
        let start = &text[..text.floor_char_boundary(8_000)];
        let errors = |language: &&'static Self| {
            super::Tree::parse(language, start, None, &|| false).map_or(usize::MAX, |tree| tree.errors_and_bytes())
        };
        &Self::all().iter().min_by_key(errors).expect("there are languages").extensions[0]
    }

    pub(crate) fn of_file(path: &Path) -> Option<&'static Self> {
        let extension = extension(path);
        Self::all().iter().find(|language| language.extensions.contains(&extension))
    }

    /// What most editors call a file's language.
    pub(crate) fn id_of_file(path: &Path) -> String {
        let extension = extension(path);
        match Self::of_file(path) {
            Some(language) => language.extension_ids.get(&extension).map_or(language.name, |id| id).into(),
            None => UNPARSED.extension_ids.get(&extension).cloned().unwrap_or(extension),
        }
    }

    /// Whether it is parsed.
    pub(crate) fn has_grammar(&self) -> bool {
        self.grammar.is_some()
    }

    /// The ending that its files most often have, if it is parsed.
    pub(crate) fn usual_extension(&self) -> Option<&str> {
        self.extensions.first().filter(|_| self.has_grammar()).map(String::as_str)
    }

    /// Whether the grammar has a word of its own that is spelt so, such as `return` or `true`.
    pub(crate) fn is_keyword(&self, word: &str) -> bool {
        let Some(grammar) = &self.grammar else { return false };
        grammar.parser.id_for_node_kind(word, false) != 0
            || ["true", "false", "null", "none", "nil", "this", "self"].contains(&&*word.to_lowercase())
    }

    /// What starts a comment that runs to the end of its line.
    pub(crate) fn line_comment(&self) -> &str {
        self.comments.first().map_or("#", |start| start)
    }

    /// Whether a line, without its indent, is only a comment.
    pub(crate) fn is_comment(&self, line: &str) -> bool {
        self.comments.iter().any(|start| line.starts_with(start) || line == start.trim_end())
    }

    /// Whether a line, without its indent, is neither a comment nor an import.
    pub(crate) fn is_code(&self, line: &str) -> bool {
        !self.is_comment(line) && !self.imports.iter().any(|start| line.starts_with(start))
    }
}
