//! Real projects to train and measure on.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::read::read_source;
use crate::base::{AtPath, Error, Result, text};
use crate::document::{Document, Language, syntax};
use crate::workspace;

/// Smaller files have too few lines to draw from, and larger ones are mostly generated.
const FILE_BYTES: Range<u64> = 1_500..60_000;

/// A source file of a project.
pub(crate) struct Sample {
    /// The project's folder.
    pub root: PathBuf,
    pub path: PathBuf,
    /// With LF line ends.
    pub document: Document,
}

impl Sample {
    /// The sample as weights may be trained on it.
    pub fn public(self) -> Self {
        Self { document: public(&self.document), ..self }
    }
}

/// A document without the values that must stay in its file.
pub(crate) fn public(document: &Document) -> Document {
    Document::new(&workspace::secrets::public_text(&document.text, document.language), document.language)
}

/// The projects under `folder`. Folders named for splits or languages hold projects, and so does one that has
/// checkouts in it. Any other folder is one project.
pub(crate) fn projects(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = folder.canonicalize().at(folder)?;
    let is_named = |path: &Path, name: &str| path.file_name().is_some_and(|found| found == name);
    let is_language = |path: &Path| Language::all().iter().any(|language| is_named(path, language.name));
    let is_split = |path: &Path| ["train", "dev", "test"].iter().any(|name| is_named(path, name));
    let visible = |path: &PathBuf| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let entries = folder.read_dir().at(&folder)?.flatten().map(|entry| entry.path()).filter(visible);
    let (mut inner, files): (Vec<PathBuf>, Vec<PathBuf>) = entries.partition(|path| path.is_dir());
    inner.sort();
    if workspace::is_project(&folder) || files.iter().any(|file| Language::of_file(file).is_some()) {
        Ok(vec![folder])
    } else if inner.iter().all(|path| is_language(path) || is_split(path)) {
        Ok(inner.iter().map(|path| projects(path)).collect::<Result<Vec<_>>>()?.concat())
    } else if is_language(&folder) || inner.iter().any(|path| workspace::is_project(path)) {
        Ok(inner)
    } else {
        Ok(vec![folder])
    }
}

/// A project's source files, with their sizes.
pub(crate) fn files(root: &Path) -> Vec<(PathBuf, u64)> {
    let listing = workspace::list(root, root, &[], |path| Language::of_file(path).is_some());
    listing.files.into_iter().map(|(path, stamp)| (path, stamp.bytes)).collect()
}

/// A source file with LF line ends, the only ones at which every grammar ends a comment. `None` if it is not text, or is generated.
pub(crate) fn read(path: &Path) -> Option<Document> {
    let text = read_source(path).ok().filter(|text| !workspace::is_generated(path, text))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    Some(Document::new(&text, Language::of_file(path)?))
}

/// Up to `count` files with at least `lines` lines of code, taken from each project in turn. They come grouped by project.
pub(crate) fn draw(folder: &Path, count: usize, lines: usize, random: &mut fastrand::Rng) -> Result<Vec<Sample>> {
    let mut stocks: Vec<(PathBuf, Vec<(PathBuf, u64)>)> =
        projects(folder)?.into_iter().map(|root| (root.clone(), files(&root))).collect();
    for (_, files) in &mut stocks {
        random.shuffle(files);
        // Files of an odd size are taken only when there are no others.
        files.sort_by_key(|(_, bytes)| FILE_BYTES.contains(bytes));
    }
    let mut samples = Vec::new();
    for least in [lines, 1] {
        let mut stocks = stocks.clone();
        while samples.len() < count && stocks.iter().any(|(_, files)| !files.is_empty()) {
            for (root, files) in &mut stocks {
                let mut usable = std::iter::from_fn(|| files.pop()).filter_map(|(path, _)| {
                    let document = read(&path)?;
                    (code_lines(&document).len() >= least).then(|| Sample { root: root.clone(), path, document })
                });
                samples.extend((samples.len() < count).then(|| usable.next()).flatten());
            }
        }
        if !samples.is_empty() {
            samples.sort_by(|a: &Sample, b| a.root.cmp(&b.root));
            return Ok(samples);
        }
    }
    Err(no_sources(folder))
}

pub(crate) fn no_sources(folder: &Path) -> Error {
    Error::Input(format!("{}: no source files in a language that has a grammar", folder.display()))
}

/// A document without its comments, the lines that held nothing else, or trailing space. Every line ends in LF.
pub(crate) fn without_comments(document: &Document) -> Document {
    let (source, mut bare) = (&*document.text, String::new());
    let mut comments = document.tree(&|| false).map(syntax::Tree::comments).unwrap_or_default().into_iter().peekable();
    for line in text::lines(source) {
        let (mut code, mut at) = (String::new(), line.start);
        while let Some(comment) = comments.peek().filter(|comment| comment.start <= line.end) {
            code += &source[at..comment.start.max(at)];
            at = comment.end.clamp(at, line.end);
            if comments.next_if(|comment| comment.end <= line.end).is_none() {
                break;
            }
        }
        code += &source[at..line.end];
        let in_comment = comments.peek().is_some_and(|comment| comment.start <= line.start);
        if !code.trim().is_empty() || (at == line.start && !in_comment && line.start < source.len()) {
            bare.extend([code.trim_end(), "\n"]);
        }
    }
    Document::new(&bare, document.language)
}

/// The places of a document's identifiers.
pub(crate) fn identifiers(document: &Document) -> Vec<Range<usize>> {
    syntax::identifiers(document.language, document.tree(&|| false), &document.text, 0..document.text.len())
}

/// The lines that someone would type: those with an identifier, but for imports and very long ones. No trailing space.
pub(crate) fn code_lines(document: &Document) -> Vec<Range<usize>> {
    let source = &document.text;
    let mut lines: Vec<Range<usize>> =
        identifiers(document).into_iter().map(|word| text::line_at(source, word.start)).collect();
    lines.dedup();
    for line in lines.iter_mut() {
        line.end = line.start + source[line.clone()].trim_end().len();
    }
    lines.retain(|line| line.len() <= 160 && document.language.is_code(source[line.clone()].trim_start()));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_with_the_lines_that_they_fill_and_strings_stay() {
        let text = "/* a\n\n */\nclass A { // b\n\n  /** c */\n  String s = /* d */\"// e\"; /* f\n g */ int i;\n}";
        for text in [text.to_owned(), text.replace('\n', "\r\n") + "\r\n"] {
            let bare = without_comments(&Document::new(&text, Language::detect("java", "".as_ref())));
            assert_eq!(&*bare.text, "class A {\n\n  String s = \"// e\";\n int i;\n}\n");
        }
    }
}
