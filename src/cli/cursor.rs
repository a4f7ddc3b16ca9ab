//! What the commands that work at a place in a file share.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Progress, Settings};
use crate::engine::Engine;
use crate::workspace;
use anyhow::{Context, Result};

use super::bars::Bars;

/// The place of a line of `text`, which counts from 1. `place` is what the user wrote.
pub fn line(text: &str, line: usize, place: &str) -> Result<Range<usize>> {
    let found = crate::base::text::lines(text).nth(line.wrapping_sub(1));
    found.with_context(|| {
        format!("{place}: there is no line {line}; lines go from 1 to {}", crate::base::text::lines(text).count())
    })
}

/// An engine with `text` open as `file` in its project, and that document's name. Its progress is shown.
pub fn open(settings: Settings, file: &Path, root: Option<&Path>, text: &str) -> Result<(Engine, String)> {
    let bars = Arc::new(Bars::default());
    let engine = Engine::with_listener(settings, move |status| match status.percent {
        Some(percent) => bars.report(Progress { task: &status.message, done: percent.into(), total: 100 }),
        None => bars.clear(),
    })?;
    let (path, name) = (std::path::absolute(file)?, file.display().to_string());
    let root = root.map(|root| root.canonicalize().with_context(|| root.display().to_string())).transpose()?;
    // A loose file at the top of the home folder or of the disk has no project.
    let is_project = |folder: &PathBuf| folder.parent().is_some() && Some(folder) != dirs::home_dir().as_ref();
    engine.set_roots(root.or_else(|| Some(workspace::project_of(&path)).filter(is_project)));
    engine.open(&name, Some(&path), "", text)?;
    Ok((engine, name))
}
