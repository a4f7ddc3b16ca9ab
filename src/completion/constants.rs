//! Finishes a hash, a UUID or an address by copying it. A model spells one a digit at a time, and runs out of time first.

use super::Hypothesis;
use crate::base::text;
use crate::memory::{CursorContext, ProjectView};
use crate::workspace::secrets;

/// How many places are compared.
const PLACES: usize = 16;
/// How many of a hypothesis's cuts are gone on from, the longest first.
const CUTS_TRIED: usize = 3;
/// The most signs, such as `:` or `("`, that may stand between a cut and the constant.
const LEAD_BYTES: usize = 2;
/// So much of a constant tells which one it is, on any line.
const TELLING_BYTES: usize = 6;
/// The probability that a constant which has only ever gone one way does so again.
const SURE: f32 = 0.95;

/// The line that `hypothesis` starts, if it breaks off at a constant that the file context and the other files know one way to finish.
pub(super) fn finish(hypothesis: &Hypothesis, cursor: &CursorContext, project: &ProjectView) -> Option<Hypothesis> {
    let typed = cursor.typed();
    let ends = hypothesis.cuts.iter().copied().rev().take(CUTS_TRIED).chain([(0, 1.0)]);
    ends.into_iter().find_map(|(length, probability)| {
        let line = format!("{typed}{}", &hypothesis.text[..length]);
        let begun = line.rsplit(|sign: char| !sign.is_ascii_alphanumeric() && sign != '-').next()?;
        let (added, is_whole) = copy(line.trim_start(), cursor, project).or_else(|| {
            let (added, _) = Some(begun)
                .filter(|begun| begun.len() >= TELLING_BYTES)
                .and_then(|begun| copy(begun, cursor, project))?;
            Some((added[..constant_end(begun, &added)?].to_owned(), false))
        })?;
        let text = format!("{}{added}", &hypothesis.text[..length]);
        let agreed = text::shared_prefix(text.bytes(), hypothesis.text.bytes());
        (agreed > 0 || begun.len() >= TELLING_BYTES).then_some(())?;
        let cuts =
            hypothesis.cuts.iter().copied().filter(|cut| cut.0 <= length).chain([(text.len(), probability * SURE)]);
        Some(Hypothesis::new(text.as_bytes(), cuts.collect(), is_whole.then_some(probability * SURE)))
    })
}

/// What follows `lead` wherever it stands: up to the line's end if all agree that far, and else up to the constant's.
fn copy(lead: &str, cursor: &CursorContext, project: &ProjectView) -> Option<(String, bool)> {
    let here = cursor.context.body().lines.bytes();
    let on_context = memchr::memmem::find_iter(here, lead.as_bytes()).take(PLACES).map(|at| &here[at..]);
    let places = on_context.chain(project.texts_from(lead.as_bytes(), PLACES));
    let rests: Vec<&[u8]> =
        places.filter_map(|place| place[lead.len()..].split(|&byte| byte == b'\n').next()).collect();
    let first = str::from_utf8(rests.first().filter(|_| !lead.is_empty())?).ok()?;
    let agreed = rests.iter().map(|rest| text::shared_prefix(first.bytes(), rest.iter().copied())).min()?;
    let end = constant_end(lead, first).filter(|&end| end <= agreed)?;
    let is_whole = rests.iter().all(|rest| rest.len() == agreed);
    Some((first[..if is_whole { agreed } else { end }].into(), is_whole))
}

/// Where in `rest` the constant ends that `lead` stops in, or just before.
fn constant_end(lead: &str, rest: &str) -> Option<usize> {
    let line = format!("{lead}{rest}");
    let constant = secrets::random_strings(&line).find(|constant| constant.end > lead.len())?;
    (constant.start <= lead.len() + LEAD_BYTES).then(|| constant.end - lead.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_copied_only_where_it_goes_one_way() {
        let id = "3f2b8c1e-9a47-4d21-b6f0-5c7e8d9a1b23";
        let finished = |fixture: &str, hypothesis: &str| {
            let cursor = CursorContext::fixture("a.py", &fixture.replace('§', id));
            finish(&Hypothesis::new(hypothesis.as_bytes(), Vec::new(), None), &cursor, &ProjectView::default())
                .map(|hypothesis| (hypothesis.text, hypothesis.whole.is_some()))
        };
        assert_eq!(finished("f('§')\ng()\nf($0", "'3f"), Some((format!("'{id}')"), true)));
        assert_eq!(finished("f('§', 1)\nf('§', 2)\nf('$0", "3"), Some((id.into(), false)));
        assert_eq!(finished("f('§')\nother('3f2b8c$0", ""), Some((id[6..].into(), false)));
        assert_eq!(finished("f('§')\nf('4f2b8c1e-9a47-4d21-b6f0-5c7e8d9a1b23')\nf('$0", "3"), None);
        assert_eq!(finished("f(first, '§')\nf($0", "fi"), None);
        assert_eq!(finished("f('§')\ng()\nf($0", "name"), None);
    }
}
