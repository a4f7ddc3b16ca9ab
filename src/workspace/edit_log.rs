//! The latest changes in a root, each as a person would name it. Like all that is learned from, they hold no private value.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::secrets;
use crate::base::text;
use crate::document::Document;
use crate::document::edit::Edit;

/// How many changes a log keeps, and how much of their text.
const KEPT_CHANGES: usize = 256;
const KEPT_BYTES: usize = 64 << 10;
/// How much of each side of one change is kept.
const SIDE_BYTES: usize = 2 << 10;
/// How far around a change the text is read, to tell what in it is private.
const AROUND_BYTES: usize = 512;
/// A key adds at most this much besides space: a pair of brackets.
const KEY_CHARACTERS: usize = 2;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Typed,
    Deleted,
    Pasted,
    Replaced,
    /// No name changed but one into another, in one place or many.
    Renamed {
        old: String,
        new: String,
    },
}

/// What stood in one place of a document, and what stands there now. Both are widened to whole words.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Change {
    pub document: u64,
    pub kind: Kind,
    pub removed: String,
    pub inserted: String,
}

#[derive(Default)]
pub(crate) struct EditLog {
    /// The oldest first.
    changes: VecDeque<Change>,
}

impl EditLog {
    fn push(&mut self, change: Change) {
        self.changes.push_back(change);
        let bytes =
            |all: &VecDeque<Change>| all.iter().map(|one| one.removed.len() + one.inserted.len()).sum::<usize>();
        while self.changes.len() > KEPT_CHANGES || bytes(&self.changes) > KEPT_BYTES {
            self.changes.pop_front();
        }
    }

    /// Drops the changes of a document that may no longer be learned from.
    pub fn forget(&mut self, document: u64) {
        self.changes.retain(|change| change.document != document);
    }

    /// The old and the new name of each rename in a document, the oldest first.
    pub fn renames(&self, document: u64) -> impl Iterator<Item = (&str, &str)> {
        self.changes.iter().filter(move |change| change.document == document).filter_map(|change| match &change.kind {
            Kind::Renamed { old, new } => Some((&**old, &**new)),
            _ => None,
        })
    }
}

/// Edits in one place that may yet be followed by more.
struct Run {
    kind: Kind,
    /// The text before the first of them.
    before: Arc<str>,
    /// What they have replaced there, and where that ends now.
    range: Range<usize>,
    end: usize,
}

/// Joins one document's edits into changes.
#[derive(Default)]
pub(crate) struct EditJoiner {
    run: Option<Run>,
}

impl EditJoiner {
    /// Takes the `edit` that made `new` of `old`.
    pub fn follow(&mut self, log: &mut EditLog, document: u64, edit: &Edit, [old, new]: [&Document; 2]) {
        let kind = match (edit.range.is_empty(), edit.inserted.is_empty()) {
            (true, true) => return,
            (true, false) if edit.inserted.trim().chars().count() <= KEY_CHARACTERS => Kind::Typed,
            (true, false) => Kind::Pasted,
            (false, true) => Kind::Deleted,
            (false, false) => Kind::Replaced,
        };
        let is_key = matches!(kind, Kind::Typed | Kind::Deleted);
        if let Some(run) = &mut self.run
            && is_key
            && edit.range.start <= run.end
            && run.range.start <= edit.range.end
        {
            run.range = run.range.start.min(edit.range.start)..run.range.end + edit.range.end.saturating_sub(run.end);
            run.end = edit.end() + run.end.saturating_sub(edit.range.end);
            run.kind = if run.end == run.range.start { Kind::Deleted } else { Kind::Typed };
            return;
        }
        self.finish(log, document, old);
        self.run = Some(Run { kind, before: old.text.clone(), range: edit.range.clone(), end: edit.end() });
        if !is_key {
            self.finish(log, document, new);
        }
    }

    /// Logs the change that is under way in the document, as that stands `now`.
    pub fn finish(&mut self, log: &mut EditLog, document: u64, now: &Document) {
        let Some(Run { mut kind, before, range, end }) = self.run.take() else { return };
        let sides =
            [(&*before, range.end), (&*now.text, end)].map(|(text, end)| (text, widened(text, range.start..end)));
        let [old, new] = sides.clone().map(|(text, range)| &text[range]);
        let [removed, inserted] = sides.map(|(text, range)| public_part(text, range, now));
        if kind == Kind::Replaced
            && let Some((old, new)) = rename(old, new)
            && !now.language.is_keyword(old)
            && removed.contains(old)
            && inserted.contains(new)
        {
            kind = Kind::Renamed { old: old.into(), new: new.into() };
        }
        if old != new {
            log.push(Change { document, kind, removed, inserted });
        }
    }
}

fn widened(text: &str, range: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let rest_of_word = bytes[range.end..].iter().take_while(|&&byte| text::is_word(byte)).count();
    text::word_start(&bytes[..range.start])..range.end + rest_of_word
}

/// The start of `range` in a `text` of `document`, without its private values.
fn public_part(text: &str, range: Range<usize>, document: &Document) -> String {
    let end = text.floor_char_boundary(range.end.min(range.start + SIDE_BYTES));
    let line_start = text::line_at(text, text.floor_char_boundary(range.start.saturating_sub(AROUND_BYTES))).start;
    let from = line_start.max(text.floor_char_boundary(range.start.saturating_sub(SIDE_BYTES)));
    let around = secrets::blanked(&text[from..text.floor_char_boundary(end + AROUND_BYTES)], document.language);
    around[range.start - from..end - from].replace(secrets::WITHHELD, "")
}

/// The two names, if the names of the texts differ in nothing but one for another.
fn rename<'a>(old: &'a str, new: &'a str) -> Option<(&'a str, &'a str)> {
    let mut swaps = text::names(old).zip(text::names(new)).filter(|(old, new)| old != new);
    let first = swaps.next().filter(|(old, _)| old.len() > 2)?;
    (swaps.all(|swap| swap == first) && text::names(old).count() == text::names(new).count()).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Language;

    fn log_of<'a>(text: &str, edits: impl IntoIterator<Item = (Range<usize>, &'a str)>) -> Vec<(Kind, String, String)> {
        let (mut log, mut joiner) = (EditLog::default(), EditJoiner::default());
        let mut document = Document::new(text, Language::detect("python", "".as_ref()));
        for (range, inserted) in edits {
            let edit = Edit::minimal(&document.text, range, inserted);
            let new = document.edited(edit.range.clone(), &edit.inserted);
            joiner.follow(&mut log, 0, &edit, [&document, &new]);
            document = new;
        }
        joiner.finish(&mut log, 0, &document);
        log.changes.into_iter().map(|change| (change.kind, change.removed, change.inserted)).collect()
    }

    #[test]
    fn keys_in_one_place_are_one_change() {
        let keys = [(4..4, "s"), (5..5, "x"), (5..6, ""), (5..5, "u"), (6..6, "m"), (7..7, "()"), (8..8, "b")];
        let edits = keys.into_iter().chain([(11..11, "show(a)"), (2..3, ""), (1..2, ""), (0..1, "")]);
        let expected = [(Kind::Typed, "", "sum(b)"), (Kind::Pasted, "", "show(a)"), (Kind::Deleted, "a =", "")];
        assert_eq!(log_of("a = \n", edits), expected.map(|(kind, old, new)| (kind, old.into(), new.into())));
    }

    #[test]
    fn a_rename_is_told_from_other_replacements() {
        let kind = |new| log_of("total = total + 1", [(0..17, new)]).remove(0).0;
        assert_eq!(kind("other = sum + 1"), Kind::Replaced);
        assert_eq!(kind("count = count + 1"), Kind::Renamed { old: "total".into(), new: "count".into() });
    }

    #[test]
    fn the_log_is_bounded_and_holds_no_secret() {
        let typed = "password = 'two small boats'";
        let log = log_of("", (0..typed.len()).map(|at| (at..at, &typed[at..=at])));
        assert_eq!(log, [(Kind::Typed, String::new(), "password = ''".into())]);
        assert_eq!(log_of("", vec![(0..0, "step()\n"); 300]).len(), KEPT_CHANGES);
    }
}
