//! The forms that the `model` setting can take.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::error::{Error, Result};
use super::settings::is_absolute_folder;
use super::text::pattern;

/// The manifests of the transformers that have short names, the default first.
pub const PRESETS: [&str; 4] = [
    include_str!("../../models/smollm2-135m/manifest.toml"),
    include_str!("../../models/smollm2-360m/manifest.toml"),
    include_str!("../../models/qwen2.5-coder-0.5b/manifest.toml"),
    include_str!("../../models/qwen2.5-coder-1.5b/manifest.toml"),
];

pub enum ModelName<'a> {
    /// The GRU that is compiled in.
    Gru,
    /// A checkpoint, or a trained GRU.
    Folder(&'a Path),
    /// With its manifest.
    Preset(&'static str),
    /// `revision` is empty for `main`.
    Hub { repository: &'a str, revision: &'a str },
}

impl<'a> ModelName<'a> {
    pub fn parse(model: &'a str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Names {
            name: String,
            repository: String,
        }
        static HUB_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?$"));
        let presets = PRESETS.map(|manifest| toml::from_str::<Names>(manifest).expect("a valid manifest"));
        let is_named =
            |preset: &Names| preset.name.eq_ignore_ascii_case(model) || preset.repository.eq_ignore_ascii_case(model);
        if model.eq_ignore_ascii_case("gru") {
            Ok(Self::Gru)
        } else if is_absolute_folder(model) {
            Ok(Self::Folder(model.as_ref()))
        } else if let Some(index) = presets.iter().position(is_named) {
            Ok(Self::Preset(PRESETS[index]))
        } else if HUB_NAME.is_match(model) {
            let (repository, revision) = model.split_once('@').unwrap_or((model, ""));
            Ok(Self::Hub { repository, revision })
        } else {
            let names = presets.map(|preset| preset.name).join("`, `");
            let others = "a hub name such as `owner/name`, or the absolute path of a folder with a model's files";
            Err(Error::Setting(format!("expected `{names}`, `gru`, {others}")))
        }
    }
}
