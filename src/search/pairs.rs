//! Pairs of a query and the code that answers it: read from a file, or mined from doc comments.

use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::base::read::read_model_text;
use crate::base::{Error, Report, Result, threads};
use crate::document::syntax::Kind;
use crate::workspace::corpus;

/// A query, and the code that answers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    /// In plain language.
    pub query: String,
    /// In any language.
    pub code: String,
    /// The project or database that it is from, if that is known.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub group: serde_json::Value,
    /// The language of a pair that was mined.
    #[serde(skip_deserializing)]
    pub language: String,
}

impl Pair {
    /// The pairs in a file of JSON Lines. Blank lines are passed over, and a bad one is named by its number.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        let text = read_model_text(path)?;
        let lines =
            crate::base::text::lines(&text).map(|line| text[line].trim()).zip(1..).filter(|line| !line.0.is_empty());
        let parse = |(line, number): (&str, usize)| {
            let fault =
                |why: &str| Error::Input(format!("{}:{number}: line {number} is not a pair: {why}", path.display()));
            if !line.starts_with('{') {
                return Err(fault("expected an object with `query` and `code`"));
            }
            let pair: Self = serde_json::from_str(line)
                .map_err(|why| fault(why.to_string().rsplit_once(" at line").map_or("", |parts| parts.0)))?;
            match [("query", &pair.query), ("code", &pair.code)].iter().find(|field| field.1.trim().is_empty()) {
                Some((field, _)) => Err(fault(&format!("its `{field}` is empty"))),
                None => Ok(pair),
            }
        };
        let pairs: Vec<Self> = lines.map(parse).collect::<Result<_>>()?;
        if pairs.is_empty() { Err(Error::Input(format!("{}: it has no pairs", path.display()))) } else { Ok(pairs) }
    }

    /// The items, with those whose pairs are of one group together.
    pub(crate) fn by_group<'a, T>(items: impl Iterator<Item = (&'a Self, T)>) -> Vec<T> {
        let mut items: Vec<_> = items.collect();
        items.sort_by_cached_key(|(pair, _)| pair.group.to_string());
        items.into_iter().map(|item| item.1).collect()
    }

    /// The documented functions and statements of the projects under `folder`, in a seeded order. No two have the same
    /// query or the same code, since nothing could tell such rivals apart.
    pub fn mine(folder: &Path, seed: u64, threads: usize, report: Report) -> Result<Vec<Self>> {
        let projects = corpus::projects(folder)?;
        let files: Vec<_> =
            projects.iter().flat_map(|root| corpus::files(root).into_iter().map(move |file| (root, file.0))).collect();
        let mined = threads::map(
            "Reading the code",
            &files,
            threads,
            report,
            || Ok(()),
            |(), (root, path)| {
                let group = root.file_name().unwrap_or_default().to_string_lossy();
                let Some(document) = corpus::read(path) else { return Ok(Vec::new()) };
                let language = document.language.name;
                let usable = Entry::all(&document).into_iter().map(|entry| entry.0);
                let usable = usable.filter(|entry| entry.is_described() && entry.kind != Kind::Contract);
                Ok(usable
                    .map(|entry| Self {
                        query: entry.summary,
                        code: entry.code,
                        group: (*group).into(),
                        language: language.into(),
                    })
                    .collect::<Vec<_>>())
            },
        )?;
        let (mut pairs, mut seen) = (mined.concat(), FxHashSet::default());
        fastrand::Rng::with_seed(seed).shuffle(&mut pairs);
        pairs.retain(|pair| seen.insert(pair.query.to_lowercase()) && seen.insert(pair.code.clone()));
        match pairs.is_empty() {
            true => Err(Error::Input(format!("{}: no function there has a doc comment", folder.display()))),
            false => Ok(pairs),
        }
    }
}
