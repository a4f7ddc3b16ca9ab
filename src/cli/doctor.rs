//! `attune doctor`.

use std::path::Path;
use std::process::ExitCode;

use crate::base::read::read_source;
use crate::base::{Settings, cache};
use crate::completion::LoadedModel;
use crate::document::Language;
use crate::engine::{Engine, Refusal, Trigger};
use crate::model::Source;
use crate::runtime::Runtime;
use anyhow::{Context, Result, ensure};

use super::bars::Bars;

/// Prints one check, with `advice` if it failed, and says whether it passed.
fn check(name: &str, outcome: Result<String>, advice: &str) -> bool {
    let line = match &outcome {
        Ok(found) => format!("ok    {name:<11}{found}"),
        Err(error) => format!("FAIL  {name:<11}{error:#}\n{:17}{advice}", ""),
    };
    super::print(line).is_ok() && outcome.is_ok()
}

fn cache_folder() -> Result<String> {
    let folder = cache::folder()?;
    std::fs::create_dir_all(&folder)
        .and_then(|()| tempfile::tempfile_in(&folder))
        .with_context(|| folder.display().to_string())?;
    Ok(folder.display().to_string())
}

fn runtime(settings: &Settings) -> Result<String> {
    let path = Bars::default().during(|report| Runtime::library(settings, report))?;
    Runtime::load(&path, 1)?;
    Ok(format!("{}, telemetry off", path.display()))
}

fn model(settings: &Settings) -> Result<String> {
    let loaded = Bars::default().during(|report| LoadedModel::load(settings, report))?;
    let threads =
        if loaded.device().is_gpu() { String::new() } else { format!(" with {} threads", settings.thread_count()) };
    let others: String = loaded.passed_over.iter().map(|why| format!("; not on {why}")).collect();
    Ok(format!("{}, on {}{threads}{others}", Source::find(&settings.model)?, loaded.device()))
}

fn completion(settings: &Settings) -> Result<String> {
    let text = "def area(width, height):\n    return width *";
    let engine = Engine::new(Settings { enabled: true, disabled_languages: Vec::new(), ..settings.clone() })?;
    engine.open("check.py", None, "python", text)?;
    engine.settle("check.py", text.len())?;
    let answer = engine.complete("check.py", text.len(), Trigger::Explicit)?;
    ensure!(answer.suggestions.iter().any(|line| line.text.contains("height")), "the model gave a senseless line");
    let device = engine.status().device.context("the model was lost")?;
    Ok(format!("`return width *{}`, on {device}", answer.suggestions[0].text))
}

/// Says where the user has turned suggestions off, which is no fault, and whether `file` gets them.
fn switches(settings: &Settings, file: Option<&Path>) -> Result<()> {
    let off = |what: &str| super::print(format!("off   {:<11}{what}", "suggesting"));
    if !settings.enabled {
        off(&Refusal::Paused.to_string())?;
    }
    if !settings.disabled_languages.is_empty() {
        off(&format!("in {}, by `disabled_languages`", settings.disabled_languages.join(", ")))?;
    }
    let Some(file) = file else { return Ok(()) };
    let (engine, name) = super::cursor::open(settings.clone(), file, None, &read_source(file)?)?;
    match engine.refusal(&name) {
        Some(refusal) => off(&format!("in {name}: {refusal}")),
        None => super::print(format!("ok    {:<11}in {name}", "suggesting")),
    }
}

pub fn run(settings: crate::base::Result<Settings>, document: Option<&Path>) -> Result<ExitCode> {
    let file = Settings::config_path().map_or("none".into(), |path| {
        format!("{}{}", path.display(), if path.exists() { "" } else { " (not there: defaults)" })
    });
    let found = settings.as_ref().map(|_| file).map_err(|error| anyhow::anyhow!("{error}"));
    let mut well = check("settings", found, "Correct it; `attune settings --schema` lists every key.");
    // With broken settings we cannot know that downloads are allowed.
    let settings = settings.unwrap_or_else(|_| Settings { offline: true, ..Settings::salvage_config_file().0 });
    let languages: Vec<&str> = Language::all().iter().map(|language| language.name).collect();
    well &= check("languages", Ok(format!("{}, and any other text", languages.join(", "))), "");
    well &= check("cache", cache_folder(), "Make it writable, or name another folder in ATTUNE_CACHE_DIR.");
    well &= check(
        "runtime",
        runtime(&settings),
        "Install Python 3 with pip and go online, or name ONNX Runtime 1.24 or later in ORT_DYLIB_PATH.",
    ) && check(
        "model",
        model(&settings),
        "Go online and run `attune setup`, or set `model` to a folder with the model's files. If a device is named above, \
         install its driver or set `device` to `auto`.",
    ) && check("completion", completion(&settings), "Delete the cache folder and run `attune setup`.");
    switches(&settings, document)?;
    Ok(if well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
