//! `attune search`.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::Settings;
use crate::base::text::printable;
use crate::engine::Engine;
use crate::search::Hit;
use anyhow::{Context, Result, ensure};

use super::bars::Bars;

#[derive(clap::Args)]
pub struct Arguments {
    /// What the code does, in plain language
    query: String,
    /// The folder to search
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// How many results to print
    #[arg(long, short = 'n', default_value = "10")]
    limit: NonZeroUsize,
    /// Fine-tune on these pairs, in place of the folder's own doc comments
    #[arg(long, value_name = "PAIRS")]
    pairs: Option<PathBuf>,
    /// How long to wait for vectors. After that only words are matched, and the next search goes on with the vectors
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    wait: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn show(hit: &Hit, colour: bool) -> String {
    let paint = |code: &str, text: &str| {
        if colour { format!("\x1b[{code}m{}\x1b[0m", printable(text)) } else { printable(text) }
    };
    let (mut excerpt, mut at) = (String::new(), 0);
    for range in &hit.highlights {
        excerpt += &(printable(&hit.excerpt[at..range.start]) + &paint("1;33", &hit.excerpt[range.clone()]));
        at = range.end;
    }
    excerpt += &printable(&hit.excerpt[at..]);
    let summary = if hit.summary.is_empty() { String::new() } else { format!("  {}", paint("2", &hit.summary)) };
    format!(
        "{}{summary}\n    {}",
        paint("35", &format!("{}:{}", hit.path.display(), hit.line)),
        excerpt.replace('\n', "\n    ")
    )
}

pub fn run(arguments: &Arguments, mut settings: Settings) -> Result<()> {
    let Arguments { query, dir, limit, pairs, wait, json } = arguments;
    ensure!(query.contains(char::is_alphanumeric), "the query has no words");
    let root = dir.read_dir().and_then(|_| dir.canonicalize()).with_context(|| dir.display().to_string())?;
    if let Some(pairs) = pairs {
        crate::search::Pair::read(pairs)?;
        settings.search.pairs = pairs.canonicalize()?.display().to_string();
    }
    let engine = Engine::new(settings)?;
    engine.set_roots([root.clone()]);
    Bars::default().during(|report| engine.prepare_search(Duration::from_secs(*wait), report))?;
    let mut found = engine.search(query, limit.get())?;
    for hit in &mut found.hits {
        let inside = hit.path.strip_prefix(&root)?;
        hit.path = if dir.as_os_str() == "." { inside.into() } else { dir.join(inside) };
    }
    match &found.fault {
        Some(cause) if found.semantic => eprintln!("The adapter was not tuned: {cause}"),
        Some(cause) => eprintln!("Only words were matched: {cause}"),
        None if !found.semantic => {
            eprintln!("Only words were matched, as the vectors are not ready. Search again, or raise --wait.")
        }
        None if !found.settled => eprintln!("The adapter is not tuned yet. Search again, or raise --wait."),
        None if found.indexed == 0 => eprintln!("{} has no functions in a language that has a grammar.", dir.display()),
        None => {}
    }
    if *json {
        return super::print_json(&found);
    }
    let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    found.hits.iter().try_for_each(|hit| super::print_as_it_is(&show(hit, colour)))
}
