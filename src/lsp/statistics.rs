//! Local counts of what was shown and accepted. Acceptance is inferred from edits, so every editor is counted alike.

use serde::{Deserialize, Serialize};

use super::items::Cursor;
use crate::error::{Error, Result};
use crate::{Answer, Origin, cache, text, workspace};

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
    fn plus(self, other: Self) -> Self {
        Self {
            shown: self.shown + other.shown,
            accepted: self.accepted + other.accepted,
            characters_saved: self.characters_saved + other.characters_saved,
        }
    }

    fn path() -> Result<std::path::PathBuf> {
        Ok(super::data_folder()?.join("statistics.json"))
    }

    /// The counts of all servers so far.
    pub fn stored() -> Result<Self> {
        let path = Self::path()?;
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&workspace::read_text(&path)?)
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }

    fn add_to_stored(self) -> Result<()> {
        let path = Self::path()?;
        let _lock = cache::lock(path.parent().expect("it is in the data folder"))?;
        cache::write_bytes(&path, &serde_json::to_vec(&Self::stored()?.plus(self)).expect("plain data"))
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

/// The last suggestions, as the lines that they would make.
struct Offer {
    document: String,
    line_start: usize,
    lines: Vec<String>,
    accepted: bool,
}

#[derive(Default)]
pub(super) struct Statistics {
    pub since_start: Counts,
    unsaved: Counts,
    offer: Option<Offer>,
}

/// How many suggestions are shown between two writes of the counts.
const SAVE_EVERY: u64 = 50;

impl Statistics {
    fn count(&mut self, more: Counts) {
        (self.since_start, self.unsaved) = (self.since_start.plus(more), self.unsaved.plus(more));
    }

    pub fn answered(&mut self, document: &str, cursor: &Cursor, answer: &Answer) {
        if answer.origin == Origin::Reuse || answer.suggestions.is_empty() {
            return;
        }
        let lines: Vec<String> =
            answer.suggestions.iter().map(|suggestion| format!("{}{}", cursor.before(), suggestion.text)).collect();
        let line_start = cursor.offset - cursor.before().len();
        if self
            .offer
            .as_ref()
            .is_none_or(|offer| (offer.line_start, &offer.lines[0]) != (line_start, &lines[0]) || offer.accepted)
        {
            self.count(Counts { shown: 1, ..Counts::default() });
        }
        self.offer = Some(Offer { document: document.into(), line_start, lines, accepted: false });
    }

    /// Counts a change from `old` to `new` as an acceptance if it adds several characters of a suggestion at once.
    pub fn changed(&mut self, document: &str, old: &str, new: &str) {
        let Some(offer) = self.offer.as_mut().filter(|offer| offer.document == document) else { return };
        let (Some(old_rest), Some(new_rest)) = (old.get(offer.line_start..), new.get(offer.line_start..)) else {
            return;
        };
        let [old_line, new_line] = [old_rest, new_rest].map(|rest| &rest[text::line_at(rest, 0)]);
        let gained = new_line.chars().count().saturating_sub(old_line.chars().count());
        let typed = old_line.floor_char_boundary(text::shared_prefix(old_line.bytes(), new_line.bytes()));
        let added: String = new_line[typed..].chars().take(gained).collect();
        let paired = ["()", "[]", "{}", "\"\"", "''", "``"].contains(&added.as_str());
        let follows = |line: &String| {
            line.starts_with(&new_line[..typed + added.len()]) && text::is_subsequence(new_line.trim_end(), line)
        };
        if gained > 1 && !paired && !added.trim().is_empty() && offer.lines.iter().any(follows) {
            let accepted = u64::from(!std::mem::replace(&mut offer.accepted, true));
            self.count(Counts { shown: 0, accepted, characters_saved: gained as u64 });
        }
        if self.unsaved.shown >= SAVE_EVERY {
            self.save();
        }
    }

    pub fn save(&mut self) {
        let unsaved = std::mem::take(&mut self.unsaved);
        if unsaved != Counts::default() {
            unsaved.add_to_stored().unwrap_or_else(|error| tracing::warn!("the counts were not saved: {error}"));
        }
    }

    pub fn total(&self) -> Counts {
        Counts::stored().unwrap_or_default().plus(self.unsaved)
    }
}
