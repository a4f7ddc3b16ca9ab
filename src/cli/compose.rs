//! `attune scaffold` and `attune summarize`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::Settings;
use crate::base::read::read_source;
use crate::compose::Action;
use anyhow::{Context, Result};
use serde_json::json;

use super::bars::Bars;

#[derive(clap::Args)]
pub struct Arguments {
    /// The line of the comment, or of the function's head; lines count from 1
    #[arg(value_name = "FILE:LINE")]
    place: String,
    /// The project to take examples from [default: the checkout or project that the file is in]
    #[arg(long)]
    root: Option<PathBuf>,
    /// How long to wait for the search index's vectors. Without them, examples are found by their words
    #[arg(long, default_value_t = 1, value_name = "SECONDS")]
    wait: u64,
    /// Print JSON, with the place and the snippet
    #[arg(long)]
    json: bool,
}

/// A column after the line is allowed, since editors and `complete` have one.
fn parse(place: &str) -> Option<(&Path, usize)> {
    let split = |place| str::rsplit_once(place, ':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
    let (file, line) = split(place)?;
    Some(split(file).filter(|_| !Path::new(file).exists()).unwrap_or((file, line)))
        .map(|(file, line)| (Path::new(file), line))
}

pub fn run(Arguments { place, root, wait, json }: &Arguments, action: Action, settings: Settings) -> Result<()> {
    let (file, line) = parse(place).with_context(|| format!("`{place}` is not of the form FILE:LINE"))?;
    let text = read_source(file)?;
    let (offset, searches) = (super::cursor::line(&text, line, place)?.start, settings.memory.enabled);
    let (engine, name) = super::cursor::open(settings, file, root.as_deref(), &text)?;
    if engine.actions(&name, offset)?.contains(&action) {
        if searches {
            Bars::default().during(|report| engine.prepare_search(Duration::from_secs(*wait), report))?;
        }
        engine.load()?;
    }
    let written = engine.compose(&name, offset, action)?.with_context(|| format!("{place}: nothing fits here"))?;
    let lines: Vec<&str> = crate::base::text::lines(&written.text).map(|line| &written.text[line]).collect();
    let (row, start) = crate::base::text::lines(&text[..written.offset]).enumerate().last().unwrap_or_default();
    if *json {
        let column = text[start].chars().count() + 1;
        return super::print_json(
            &json!({"line": row + 1, "column": column, "text": written.text, "snippet": written.snippet()}),
        );
    }
    let indent = if action == Action::Summary { &text[start] } else { "" };
    super::print(format!("{indent}{}", lines.join("\n")).trim_start_matches('\n').trim_end())
}
