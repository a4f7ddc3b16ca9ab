//! Which files' lines suit which documents. Names may cross from one language to another, and syntax may not.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::document::Language;
use crate::document::syntax::SHARED;
use crate::workspace;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dialect(u64);

impl Dialect {
    fn named(kind: &str) -> Self {
        let usual =
            SHARED.alike.iter().find(|kinds| kinds.iter().any(|known| known == kind)).map_or(kind, |kinds| &kinds[0]);
        Self(xxhash_rust::xxh3::xxh3_64(usual.as_bytes()))
    }

    pub fn of_file(path: &Path) -> Self {
        Self::named(&workspace::kind(path))
    }

    /// The dialects whose lines suit a document. Its editor's word for its language counts where its name does not tell.
    pub fn suiting(path: Option<&Path>, language: &Language) -> Vec<Self> {
        let named = path.filter(|path| Language::of_file(path).is_some()).map(Self::of_file);
        let own = named.or_else(|| language.usual_extension().map(Self::named)).or_else(|| path.map(Self::of_file));
        let subsets = SHARED.supersets.iter().filter(|[superset, _]| Some(Self::named(superset)) == own);
        own.into_iter().chain(subsets.map(|[_, subset]| Self::named(subset))).collect()
    }
}
