//! What the `model` setting names.

use super::{Manifest, gru};
use crate::base::Result;
use crate::base::model_name::ModelName;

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
        Ok(match ModelName::parse(model)? {
            ModelName::Gru => Self::Gru(None),
            ModelName::Folder(folder) if folder.join(gru::WEIGHTS).exists() => Self::Gru(Some(folder.into())),
            ModelName::Folder(folder) => Self::Transformer(Manifest::of_folder(folder)),
            ModelName::Preset(manifest) => Self::Transformer(Manifest::parse(manifest)),
            ModelName::Hub { repository, revision } => Self::Transformer(Manifest::of_hub(model, repository, revision)),
        })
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
