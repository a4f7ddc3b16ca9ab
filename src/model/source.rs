//! What the `model` setting names.

use std::path::Path;

use super::{Manifest, gru};
use crate::error::Result;
use crate::settings::is_absolute_folder;

/// Where a model's weights are.
#[derive(Debug, Clone)]
pub enum Source {
    /// A pretrained transformer.
    Transformer(Manifest),
    /// The GRU that is compiled in, or the one in a folder.
    Gru(Option<std::path::PathBuf>),
}

impl Source {
    /// The source for the `model` setting.
    pub fn find(model: &str) -> Result<Self> {
        if model.eq_ignore_ascii_case("gru") {
            Ok(Self::Gru(None))
        } else if is_absolute_folder(model) && Path::new(model).join(gru::WEIGHTS).exists() {
            Ok(Self::Gru(Some(model.into())))
        } else {
            Manifest::find(model).map(Self::Transformer)
        }
    }

    /// Whether it can be loaded with no download.
    pub fn is_cached(&self) -> bool {
        if let Self::Transformer(manifest) = self { super::store::is_exported(manifest) } else { true }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Transformer(manifest) => manifest.fmt(f),
            Self::Gru(None) => write!(f, "the built-in GRU"),
            Self::Gru(Some(folder)) => write!(f, "the GRU in {}", folder.display()),
        }
    }
}
