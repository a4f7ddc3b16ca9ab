//! Why a document gets no suggestions.

use serde::Serialize;

use crate::base::{Error, limits};

/// A cause, which displays as a sentence with the way out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// `enabled` is off.
    Paused,
    /// Its language is in `disabled_languages`.
    Language,
    /// Its name says that it holds secrets.
    Secret,
    /// It is past [`limits::DOCUMENT_BYTES`].
    TooLarge,
    /// It was opened past [`limits::OPEN_DOCUMENTS`].
    TooMany,
    /// It has not been opened.
    NotOpen,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Paused => write!(f, "attune is paused. Resume it, or set `enabled` to true."),
            Self::Language => write!(f, "its language is turned off. Take it out of `disabled_languages`."),
            Self::Secret => write!(f, "by its name it holds secrets, and attune never works in such a file."),
            Self::TooLarge => {
                write!(
                    f,
                    "it is larger than the limit of {} MiB. Open it again once it is smaller.",
                    limits::DOCUMENT_BYTES >> 20
                )
            }
            Self::TooMany => {
                write!(f, "more than {} documents are open. Close some, and open it again.", limits::OPEN_DOCUMENTS)
            }
            Self::NotOpen => write!(f, "it is not open."),
        }
    }
}

impl Refusal {
    /// The error for the document `name`.
    pub(crate) fn of(self, name: &str) -> Error {
        Error::Input(format!("{name} gets no completions: {self}"))
    }
}
