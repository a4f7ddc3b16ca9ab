//! Local counts of what was shown and accepted. A plugin reports both; for any other client they are inferred.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::items::Cursor;
use crate::base::read::read_text;
use crate::base::{AtPath, Error, Result, cache, text};
use crate::engine::{Answer, Origin};

/// How much the suggestions have been worth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Suggestions given to the editor. One that the user types along counts once.
    pub shown: u64,
    /// Those that were accepted, wholly or in part.
    pub accepted: u64,
    /// The characters that accepting inserted.
    pub characters_saved: u64,
}

impl Counts {
    fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            shown: join(self.shown, other.shown),
            accepted: join(self.accepted, other.accepted),
            characters_saved: join(self.characters_saved, other.characters_saved),
        }
    }

    fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn path() -> Result<std::path::PathBuf> {
        Ok(super::data_folder()?.join("statistics.json"))
    }

    /// The counts of all servers so far. If their file is damaged, it is set aside and counting starts again.
    pub fn stored() -> Result<Self> {
        let path = Self::path()?;
        if !path.exists() {
            return Ok(Self::default());
        }
        Self::add_to_stored(Self::default())
    }

    /// Gives the new total.
    fn add_to_stored(self) -> Result<Self> {
        let path = Self::path()?;
        let _lock = cache::lock(path.parent().expect("it is in the data folder"))?;
        let old = match read_text(&path).map(|text| serde_json::from_str(&text)) {
            Ok(Ok(counts)) => counts,
            Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => Self::default(),
            Err(error @ Error::Io { .. }) => return Err(error),
            Ok(Err(_)) | Err(_) => {
                let aside = path.with_added_extension(format!("damaged-{}", jiff::Timestamp::now().as_millisecond()));
                std::fs::rename(&path, &aside).at(&path)?;
                tracing::warn!(
                    "{} was damaged, so counting starts again; it is kept as {}",
                    path.display(),
                    aside.display()
                );
                Self::default()
            }
        };
        let total = old.plus(self);
        if total != old {
            cache::write_bytes(&path, &serde_json::to_vec(&total).expect("plain data"))?;
        }
        Ok(total)
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} suggestions shown, {} accepted, {} characters saved",
            self.shown, self.accepted, self.characters_saved
        )
    }
}

/// The last answer.
struct Offer {
    document: String,
    line_start: usize,
    /// For each suggestion, the text from there to where accepting would take the cursor.
    lines: Vec<String>,
    is_shown: bool,
    is_accepted: bool,
    /// How much of a line has been put in. What an undo takes back and a redo puts in again saves nothing.
    reached: usize,
}

#[derive(Default)]
struct Tally {
    since_start: Counts,
    offer: Option<Offer>,
}

impl Tally {
    /// Counts the last answer in `document` as shown, and as accepted if that saved `characters`. Each is done once.
    fn count(&mut self, document: &str, characters: u64) {
        let Some(offer) = self.offer.as_mut().filter(|offer| offer.document == document) else { return };
        let shown = u64::from(!std::mem::replace(&mut offer.is_shown, true));
        let accepted = u64::from(characters > 0 && !std::mem::replace(&mut offer.is_accepted, true));
        self.since_start = self.since_start.plus(Counts { shown, accepted, characters_saved: characters });
    }
}

#[derive(Default)]
pub(super) struct Statistics {
    tally: Mutex<Tally>,
    /// How much of the tally is in the stored counts. Typing never waits for this lock, which is held while they are written.
    saved: Mutex<Counts>,
}

impl Statistics {
    pub fn answered(&self, cursor: &Cursor, answer: &Answer) {
        if answer.origin == Origin::Reuse || answer.suggestions.is_empty() {
            return;
        }
        let lines: Vec<String> =
            answer.suggestions.iter().map(|suggestion| format!("{}{}", cursor.before(), suggestion.typed())).collect();
        let (line_start, mut tally) = (cursor.place() - cursor.before().len(), self.tally.lock());
        let is_same =
            |old: &Offer| (&old.document, old.line_start, &old.lines[0]) == (&cursor.name, line_start, &lines[0]);
        let is_shown = tally.offer.as_ref().is_some_and(|old| is_same(old) && old.is_shown && !old.is_accepted);
        let document = cursor.name.clone();
        tally.offer = Some(Offer { document, line_start, lines, is_shown, is_accepted: false, reached: 0 });
    }

    pub fn shown(&self, document: &str) {
        self.tally.lock().count(document, 0);
    }

    pub fn accepted(&self, document: &str, characters: u64) {
        self.tally.lock().count(document, characters);
    }

    /// Counts a change from `old` to `new` as an accept if it adds several characters of a suggestion at once. One that
    /// `replaces` what was typed with only the start of one is a pick from the editor's own menu.
    pub fn infer_accept(&self, document: &str, old: &str, new: &str, replaces: bool) {
        let mut tally = self.tally.lock();
        let Some(offer) = tally.offer.as_mut().filter(|offer| offer.document == document) else { return };
        let (Some(old), Some(new)) = (old.get(offer.line_start..), new.get(offer.line_start..)) else { return };
        let (range, inserted) = text::difference(old, new);
        let letters = |text: &str| text.chars().filter(|&letter| letter != '\r').count();
        let gained = letters(inserted).saturating_sub(letters(&old[range.clone()]));
        let is_paired = ["()", "[]", "{}", "\"\"", "''", "``"].contains(&inserted);
        let end = range.start + inserted.len();
        let follows = |line: &String| line.starts_with(&new[..end]) && (!replaces || new.starts_with(line.as_str()));
        if gained > 1
            && !is_paired
            && !inserted.trim().is_empty()
            && end > offer.reached
            && offer.lines.iter().any(follows)
        {
            offer.reached = end;
            tally.count(document, gained as u64);
        }
    }

    pub fn since_start(&self) -> Counts {
        self.tally.lock().since_start
    }

    /// Adds what is new to the stored counts. What cannot be added now is tried again the next time.
    pub fn save(&self) -> Result<()> {
        let (mut saved, now) = (self.saved.lock(), self.since_start());
        if now != *saved {
            now.minus(*saved).add_to_stored()?;
            *saved = now;
        }
        Ok(())
    }

    pub fn total(&self) -> Result<Counts> {
        self.save().and_then(|()| Counts::stored())
    }
}
