//! The suggestions that have been made in a document, and what the user has done with them.

use crate::base::text::shared_prefix;
use crate::completion::{Rejections, Snapshot, Suggestion, fit};
use crate::document::Document;

/// How many accepted suggestions are followed, in case they are undone.
const ACCEPTED: usize = 8;

/// One suggestion, as the line that it would make.
struct Offer {
    /// The key of the file context, and the generation of the index, that it was made from.
    context: u64,
    generation: u64,
    line_start: usize,
    /// The line up to the cursor when it was made.
    before: String,
    suggestion: Suggestion,
    /// How much of [`Self::typed_line`] the document has.
    reached: usize,
    is_accepted: bool,
}

impl Offer {
    /// The line as far as accepting would take the cursor.
    fn typed_line(&self) -> String {
        format!("{}{}", self.before, self.suggestion.typed())
    }

    fn progress(&self, document: &Document) -> usize {
        let rest = document.text.as_bytes().get(self.line_start..).unwrap_or_default();
        shared_prefix(rest.iter().copied(), self.typed_line().into_bytes())
    }
}

#[derive(Default)]
pub(super) struct Offers {
    /// The last answer, best first.
    latest: Vec<Offer>,
    /// Earlier suggestions that were accepted, the newest last.
    accepted: Vec<Offer>,
    pub rejections: Rejections,
}

impl Offers {
    pub fn make(&mut self, snapshot: &Snapshot, suggestions: &[Suggestion]) {
        self.retire();
        let (cursor, before) = (&snapshot.cursor, snapshot.cursor.before());
        for suggestion in suggestions {
            let offer = self.latest.push_mut(Offer {
                context: cursor.context.key,
                generation: snapshot.generation,
                line_start: cursor.offset - before.len(),
                before: before.into(),
                suggestion: suggestion.clone(),
                reached: 0,
                is_accepted: false,
            });
            offer.reached = offer.progress(&cursor.document);
        }
    }

    /// Has the last answer offered no more.
    pub fn retire(&mut self) {
        self.accepted.extend(self.latest.drain(..).filter(|offer| offer.is_accepted));
        self.accepted.drain(..self.accepted.len().saturating_sub(ACCEPTED));
    }

    /// The rest of the best suggestion, if the user has only typed along it. Empty once a whole line has been typed out.
    pub fn rest(&self, snapshot: &Snapshot) -> Option<Vec<Suggestion>> {
        let (cursor, offer) = (&snapshot.cursor, self.latest.first()?);
        let typed_since = cursor.before().strip_prefix(&offer.before)?;
        let is_current = (offer.context, offer.generation) == (cursor.context.key, snapshot.generation);
        let text = offer.suggestion.text.strip_prefix(typed_since).filter(|_| is_current)?;
        if text == cursor.after() {
            return offer.suggestion.whole.then(Vec::new);
        }
        let kept = &offer.suggestion.text[offer.suggestion.typed().len()..];
        // The editor may have closed a bracket since, and the rest must then close that one, and not one of its own.
        let still_fits = || {
            let fitted = fit(cursor.before(), text, cursor.after(), true, cursor.context.language());
            fitted.is_some_and(|fitted| [fitted.typed, fitted.kept].concat() == text)
        };
        let is_usable = cursor.after() == kept || (cursor.after().ends_with(kept) && still_fits());
        (is_usable && text.ends_with(kept)).then(|| vec![Suggestion { text: text.into(), ..offer.suggestion.clone() }])
    }

    pub fn dismiss(&mut self) {
        for offer in self.latest.drain(..) {
            self.rejections.dismiss(offer.context, offer.typed_line());
        }
    }

    /// Notes that the editor is putting in some of the last answer, however many edits that takes.
    pub fn accept(&mut self) {
        for offer in &mut self.latest {
            offer.is_accepted = true;
        }
    }

    /// Follows an edit. One that adds several characters of a suggestion accepts it, and one that takes any of an accepted
    /// suggestion away again dismisses it.
    pub fn follow(&mut self, old: &Document, new: &Document) {
        let growth = new.text.len() as isize - old.text.len() as isize;
        for offers in [&mut self.latest, &mut self.accepted] {
            offers.retain_mut(|offer| {
                let reached = offer.progress(new);
                let gain = reached as isize - std::mem::replace(&mut offer.reached, reached) as isize;
                offer.is_accepted |= gain.min(growth) > 1;
                let is_undone = offer.is_accepted && gain < 0 && growth < 0;
                if is_undone {
                    self.rejections.dismiss(offer.context, offer.typed_line());
                }
                !is_undone
            });
        }
    }
}
