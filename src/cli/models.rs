//! `attune models`.

use crate::base::Settings;
use crate::model::{Manifest, Source};
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
struct Entry {
    name: String,
    /// About how much is downloaded. `None` if that is not known.
    megabytes: Option<u64>,
    licence: String,
    cached: bool,
    in_use: bool,
}

pub fn run(settings: &Settings, json: bool) -> Result<()> {
    let chosen = match Source::find(&settings.model)? {
        Source::Transformer(manifest) => manifest.name,
        Source::Gru(_) => settings.model.clone(),
    };
    let mut names: Vec<String> = Manifest::presets().into_iter().map(|preset| preset.name).collect();
    names.push("gru".into());
    names.extend(Manifest::downloaded()?.into_iter().map(|manifest| manifest.name));
    names.extend((!names.contains(&chosen)).then(|| chosen.clone()));
    let entry = |name: String| {
        let source = Source::find(&name)?;
        let (megabytes, licence) = match &source {
            Source::Transformer(manifest) => (Some(manifest.megabytes).filter(|&size| size > 0), &*manifest.licence),
            Source::Gru(folder) => (Some(0), if folder.is_none() { env!("CARGO_PKG_LICENSE") } else { "" }),
        };
        Ok(Entry { in_use: name == chosen, name, megabytes, licence: licence.into(), cached: source.is_cached() })
    };
    let entries: Vec<Entry> = names.into_iter().map(entry).collect::<Result<_>>()?;
    if json {
        return super::print_json(&entries);
    }
    let width = entries.iter().map(|entry| entry.name.chars().count()).max().unwrap_or(0);
    super::print(format!("  {:width$}  {:>9}  {:17}  cached", "model", "download", "licence"))?;
    entries.iter().try_for_each(|Entry { name, megabytes, licence, cached, in_use }| {
        let size = megabytes.map_or("-".into(), |size| if size == 0 { "none".into() } else { format!("{size} MB") });
        let (mark, cached) = (if *in_use { '*' } else { ' ' }, if *cached { "yes" } else { "no" });
        let licence = if licence.is_empty() { "-" } else { licence };
        super::print(format!("{mark} {name:width$}  {size:>9}  {licence:17}  {cached}"))
    })
}
