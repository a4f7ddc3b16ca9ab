//! Chooses each line of a scaffold from those that the model offers.

use std::sync::Arc;

use super::Request;
use crate::base::similarity::chrf;
use crate::base::{Result, text};
use crate::completion::writer::Line;
use crate::completion::{Hypothesis, Writer, is_made_up};
use crate::memory::CursorContext;
use crate::search::Entry;
use crate::search::words::{self, Term};
use crate::workspace::secrets;

/// What a name that is wholly in the description is worth, in nats.
const DESCRIBED: f32 = 5.0;
/// How many of the description's words make a name.
const NAME_WORDS: usize = 3;

/// A name made of the first words of `description`, in the style of `model` and the `others`.
fn name_from<'a>(description: &str, model: &str, mut others: impl Iterator<Item = &'a str>) -> String {
    let mut parts = words::split(description);
    parts.retain(|word| word.starts_with(char::is_alphabetic) && words::term(word).is_some());
    let clause = parts.iter().skip(1).position(|word| ["when", "where", "while", "using", "into"].contains(&&**word));
    parts.truncate(clause.map_or(NAME_WORDS, |at| NAME_WORDS.min(at + 1)));
    // "Counts the lines" names `count_lines`.
    parts
        .iter_mut()
        .take(1)
        .filter(|verb| verb.ends_with('s') && !verb.ends_with("ss"))
        .for_each(|verb| verb.truncate(verb.len() - 1));
    if !model.contains(char::is_uppercase) && !others.any(|name| name.contains(char::is_uppercase)) {
        return parts.join("_");
    }
    let capital =
        |word: &String| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    let lower = usize::from(!model.starts_with(char::is_uppercase)).min(parts.len());
    parts[..lower].concat() + &parts[lower..].iter().map(capital).collect::<Vec<String>>().concat()
}

pub(super) struct Chooser<'a> {
    request: &'a Request,
    /// The comment's end, before anything was written.
    origin: &'a CursorContext,
    examples: &'a [Arc<Entry>],
    asked: Vec<Term>,
}

impl<'a> Chooser<'a> {
    pub fn new(request: &'a Request, origin: &'a CursorContext, examples: &'a [Arc<Entry>]) -> Self {
        Self { request, origin, examples, asked: words::terms(&request.description) }
    }

    /// The name that `line` defines, if it is the scaffold's head.
    fn name<'b>(&self, line: &'b str) -> &'b str {
        let is_head = text::indent(line) == self.request.indent && !line.trim().starts_with(['@', '#', ')']);
        if is_head && !self.request.inside { words::defined_name(line) } else { "" }
    }

    /// The share of a head's name that the description has.
    fn described(&self, line: &str) -> f32 {
        let name = words::terms(self.name(line));
        name.iter().filter(|term| self.asked.contains(term)).count() as f32 / name.len().max(1) as f32
    }

    /// Whether `line` is a head that is copied from an example which does something else.
    fn is_alien(&self, line: &str) -> bool {
        let is_source = |example: &Arc<Entry>| {
            example.code.lines().any(|other| Some(other) == line.strip_prefix(&self.request.indent))
                && chrf(&example.summary, &self.request.description) < 0.5
        };
        let name = words::terms(self.name(line));
        !name.is_empty() && name.first() != self.asked.first() && self.examples.iter().any(is_source)
    }

    /// Whether `line` is code, and is not in the file already as the next line or as the head of a definition.
    fn is_usable(&self, line: &str, is_first: bool) -> bool {
        let (language, body, code) = (self.origin.context.language(), self.origin.context.body(), line.trim());
        let is_here = |other: usize| body.lines.line(other) == code;
        let is_next = self.request.inside && code.contains(char::is_alphanumeric) && body.next().is_some_and(is_here);
        let is_repeat = is_next || (!self.name(line).is_empty() && (0..body.lines.len()).any(is_here));
        let is_prose = language.is_comment(code) || (language.docstrings && code.starts_with(&language.doc[0]));
        let is_stray = is_first && code.starts_with(['}', ')', ']']);
        !(code.is_empty() || is_prose || is_repeat || is_stray)
            && !is_made_up(code)
            && secrets::secrets(code, language).is_empty()
    }

    fn best(&self, writer: &mut Writer, is_first: bool) -> Result<Option<Line>> {
        let score = |line: &Line| {
            let described = if self.is_alien(&line.text()) { -0.5 } else { self.described(&line.text()) };
            line.hypothesis.whole.unwrap_or(0.0).ln() + DESCRIBED * described
        };
        let usable = writer.ends()?.into_iter().rev().filter(|line| self.is_usable(&line.text(), is_first));
        Ok(usable.max_by(|a, b| score(a).total_cmp(&score(b))))
    }

    /// The line at the writer's cursor. One is looked for harder while the scaffold is not `whole`. A name that is made
    /// up here is added to the `hypotheses`, as one that nobody is sure of.
    pub fn next_line(
        &self,
        writer: &mut Writer,
        is_first: bool,
        whole: bool,
        hypotheses: &mut Vec<(usize, Hypothesis)>,
    ) -> Result<Option<Line>> {
        let mut line = self.best(writer, is_first)?;
        if line.is_none() && !whole {
            // It wants to go on with a comment, so it is started off as the nearest example starts.
            let nearest = self.examples.first().filter(|_| is_first && !self.request.inside);
            writer.put(nearest.and_then(|entry| entry.code.split([' ', '\n']).next()).unwrap_or_default());
            writer.goal.lines = 4;
            line = self.best(writer, is_first)?;
        }
        let copied = line.as_ref().map(Line::text).filter(|head| self.is_alien(head) && self.described(head) < 0.5);
        let Some(head) = copied else { return Ok(line) };
        // No example does what is asked. They still give the style, but the name comes from the description, and the
        // memory, which would only copy them, has no more say.
        let old = self.name(&head);
        let name = name_from(&self.request.description, old, self.examples.iter().map(|example| &*example.name));
        let start = old.as_ptr().addr() - head.as_ptr().addr();
        writer.replace(writer.cursor.before().len(), &format!("{}{name}", &head[..start]));
        hypotheses.push((
            writer.cursor.offset - name.len() - self.request.end,
            Hypothesis::new(name.as_bytes(), Vec::new(), Some(0.0)),
        ));
        let rest = &head[start + old.len()..];
        let opened = rest.find('(').map_or(0, |bracket| bracket + 1);
        writer.put(&rest[..opened]);
        writer.project = None;
        let as_it_was = Line {
            cursor: writer.cursor.clone(),
            hypothesis: Hypothesis::new(&rest.as_bytes()[opened..], Vec::new(), Some(0.0)),
        };
        Ok(self.best(writer, is_first)?.or(Some(as_it_was)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_made_in_the_style_of_the_others() {
        let name = |model, other| name_from("Counts the 3 blank lines of a text", model, [other].into_iter());
        assert_eq!(
            [name("get", "put_all"), name("get", "putAll"), name("Get", "put")],
            ["count_blank_lines", "countBlankLines", "CountBlankLines"]
        );
    }
}
