//! `attune complete`.

use std::path::{Path, PathBuf};

use std::time::Instant;

use anyhow::{Context, Result, bail};

use crate::base::Settings;
use crate::base::read::read_source;
use crate::engine::Trigger;
use serde_json::json;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the cursor is; lines and columns count from 1, and a column is one character
    #[arg(value_name = "FILE:LINE:COL")]
    place: String,
    /// The project to learn from [default: the checkout or project that the file is in]
    #[arg(long)]
    root: Option<PathBuf>,
    /// Print JSON, with the alternatives
    #[arg(long)]
    json: bool,
    /// Show the support windows, and what each part made of each token
    #[arg(long)]
    explain: bool,
}

fn parse(place: &str) -> Option<(&Path, usize, usize)> {
    let mut parts = place.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((Path::new(parts.next()?), line, column))
}

pub fn run(arguments: &Arguments, settings: Settings) -> Result<()> {
    let place = &arguments.place;
    let (file, line, column) = parse(place).with_context(|| format!("`{place}` is not of the form FILE:LINE:COL"))?;
    let mut text = read_source(file)?;
    let span = super::cursor::line(&text, line, place)?;
    let columns: Vec<usize> =
        text[span.clone()].char_indices().map(|(at, _)| span.start + at).chain([span.end]).collect();
    let Some(&offset) = columns.get(column.wrapping_sub(1)) else {
        bail!("{place}: there is no column {column}; on that line they go from 1 to {}", columns.len());
    };
    text.replace_range(offset..span.end, "");

    let (engine, name) = super::cursor::open(settings, file, arguments.root.as_deref(), &text)?;
    engine.settle(&name, offset)?;
    let began = Instant::now();
    let answer = engine.complete(&name, offset, Trigger::Explicit)?;
    let latency_ms = began.elapsed().as_secs_f64() * 1e3;

    let best = answer.suggestions.first();
    let (typed, completion) = (&text[span.start..offset], best.map_or("", |best| &best.text));
    let explanation = arguments.explain.then(|| engine.explain(&name, offset, completion)).transpose()?;
    if arguments.json {
        return super::print_json(&json!({
            "line": format!("{typed}{completion}"),
            "completion": completion,
            "confidence": best.map(|best| best.confidence),
            "alternatives": answer.suggestions.get(1..).unwrap_or_default(),
            "device": engine.status().device,
            "latency_ms": latency_ms,
            "explanation": explanation,
        }));
    }
    super::print(format!("{typed}{completion}"))?;
    explanation.map_or(Ok(()), |explanation| super::print(format!("\n{}", explanation.to_string().trim_end())))
}
