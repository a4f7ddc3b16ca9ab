//! Decides what of a search's guesses is shown.

use std::time::Instant;

use super::Guess;
use super::fit::fit;
use crate::page::Site;
use crate::syntax::Tree;
use crate::text::{self, Nesting, is_word};
use crate::workspace::secrets;

/// How many ever shorter cuts of a guess are tried on the parser.
const CUTS_TRIED: usize = 5;

/// Text for the rest of a line.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Suggestion {
    /// The line from the cursor on, as it would be after accepting. It has all that stands there now, in order, but
    /// for trailing space. With `max_lines` above 1, more lines may follow, after the document's own line ends.
    pub text: String,
    /// The estimated probability that it is right.
    pub confidence: f32,
    /// Whether it runs to the end of the line.
    pub whole: bool,
}

/// What the user has shown that they do not want.
#[derive(Debug, Clone, Default)]
pub(crate) struct Vetoes {
    /// Names that were replaced by others.
    pub renamed: Vec<String>,
    /// Lines that were dismissed, each with the key of its page.
    pub dismissed: Vec<(u64, String)>,
}

impl Vetoes {
    /// Whether `name` was replaced by another, and is nowhere on the page any more.
    pub fn is_renamed(&self, name: &str, site: &Site) -> bool {
        self.renamed.iter().any(|old| old == name) && site.page.body().names.get(name.as_bytes()).count == 0
    }
}

/// Up to `most` distinct suggestions, each at least `floor` likely. Syntax is checked until `deadline`.
pub(crate) fn show(
    site: &Site,
    guesses: &[Guess],
    floor: f32,
    most: usize,
    vetoes: &Vetoes,
    deadline: Instant,
) -> Vec<Suggestion> {
    let (typed, padding, after) = (site.typed(), site.padding(), site.after());
    let mut shown: Vec<Suggestion> = Vec::new();
    for guess in guesses {
        let line = format!("{typed}{}", guess.text);
        let barred = repeats_next_line(site, &line) || is_dismissed(site, &line, vetoes);
        if (barred || (guess.text.is_empty() && guess.whole.is_some_and(|chance| chance >= floor))) && floor > 0.0 {
            break;
        }
        // Part of a line is no alternative to a whole one, and nor is an unlikely line that breaks off.
        let breaks_off =
            || !Nesting::of(line.as_bytes(), &site.page.language().quotes).open.is_empty() && !line.ends_with('{');
        let is_fragment = |best: &Suggestion| {
            guess.whole.is_none_or(|chance| {
                chance < best.confidence / 10.0
                    && (best.text.trim_start().starts_with(guess.text.trim_start()) || breaks_off())
            })
        };
        if barred || shown.len() == most || shown.first().is_some_and(is_fragment) {
            continue;
        }
        let allowed =
            first_forbidden(site, &line, typed.len(), vetoes).unwrap_or(line.len()).saturating_sub(typed.len());
        let whole = guess.whole.map(|chance| (guess.text.len(), chance, true));
        let cuts = whole.into_iter().chain(guess.cuts.iter().rev().map(|&(length, chance)| (length, chance, false)));
        let cuts = cuts.filter(|&(length, chance, _)| chance >= floor && length <= allowed).take(CUTS_TRIED);
        let mut fitted = cuts.filter_map(|(length, confidence, whole)| {
            let text = fit(&typed, &guess.text[..length], after, whole, &site.page.language().quotes)?;
            (text != after).then(|| Suggestion { text: format!("{padding}{text}"), confidence, whole })
        });
        let found = fitted.find(|suggestion| floor == 0.0 || !breaks_syntax(site, suggestion, deadline));
        let found = found.filter(|found| shown.iter().all(|other| other.text != found.text));

        shown.extend(found);
    }
    shown
}

fn repeats_next_line(site: &Site, line: &str) -> bool {
    let body = site.page.body();
    line.bytes().any(is_word) && body.next().is_some_and(|next| body.lines.line(next) == line.trim())
}

fn is_dismissed(site: &Site, line: &str, vetoes: &Vetoes) -> bool {
    let related = |other: &str| line.starts_with(other) || other.starts_with(line);
    vetoes.dismissed.iter().any(|(page, dismissed)| *page == site.page.key && related(dismissed))
}

/// Where `line` first has a credential, or after `typed` bytes a name that was renamed away.
fn first_forbidden(site: &Site, line: &str, typed: usize, vetoes: &Vetoes) -> Option<usize> {
    let renamed =
        text::words(line.as_bytes()).find(|word| word.end > typed && vetoes.is_renamed(&line[word.clone()], site));
    secrets::credentials(line.as_bytes()).first().copied().into_iter().chain(renamed.map(|word| word.start)).min()
}

/// Whether accepting would leave more syntax errors than there are now. What a line opens may be closed later.
fn breaks_syntax(site: &Site, suggestion: &Suggestion, deadline: Instant) -> bool {
    let late = || Instant::now() >= deadline;
    let Some(now) = site.document.tree(&late).map(Tree::errors) else { return false };
    let worse = |text: &str| {
        let accepted = site.document.edited(site.offset..site.offset + site.after().len(), text);
        accepted.tree(&late).is_some_and(|tree| tree.errors() > now)
    };
    let closers =
        Nesting::of(format!("{}{}", site.before(), suggestion.text).as_bytes(), &site.page.language().quotes).closers();
    let opens_block = suggestion.whole && closers.ends_with(['}', ')', ']']);
    worse(&suggestion.text)
        && !(opens_block && ["", ";"].iter().any(|end| !worse(&format!("{}\n{closers}{end}", suggestion.text))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn shown(fixture: &str, text: &str, cuts: &[(usize, f32)], whole: f32, vetoes: &Vetoes) -> Option<String> {
        let guess = Guess::new(text.as_bytes(), cuts.to_vec(), Some(whole));
        let site = Site::fixture("A.java", &format!("class A {{ void f() {{\n{fixture}\n}} }}"));
        show(&site, &[guess], 0.5, 1, vetoes, Instant::now() + Duration::from_secs(60))
            .pop()
            .map(|shown| shown.text.trim().into())
    }

    #[test]
    fn only_the_likely_part_is_shown() {
        let cuts = [(5, 0.9), (9, 0.6), (12, 0.2)];
        let shown = |whole| shown("int a = $0", "count + b(1);", &cuts, whole, &Vetoes::default());
        assert_eq!((shown(0.1).unwrap(), shown(0.55).unwrap()), ("count + b".into(), "count + b(1);".into()));
    }

    #[test]
    fn a_syntax_error_is_not_added_but_a_block_may_be_opened() {
        assert_eq!(shown("g($0);", "a b c);", &[(1, 0.95), (3, 0.9)], 0.9, &Vetoes::default()).unwrap(), "a);");
        assert_eq!(shown("$0", "if (a) {", &[], 0.9, &Vetoes::default()).unwrap(), "if (a) {");
    }

    #[test]
    fn repeats_credentials_and_old_names_are_not_shown() {
        let vetoes = Vetoes { renamed: vec!["oldName".into()], ..Vetoes::default() };
        assert_eq!(shown("g$0\ngo();", "o();", &[(1, 0.9)], 0.9, &vetoes), None);
        assert_eq!(shown("password = $0", "\"hunter22\";", &[(1, 0.9), (9, 0.9)], 0.9, &vetoes), None);
        assert_eq!(shown("a = $0", "b + oldName;", &[(1, 0.9), (11, 0.9)], 0.9, &vetoes).unwrap(), "b");
    }
}
