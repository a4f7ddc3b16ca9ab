//! Each top module uses only those below it, as docs/architecture.md draws them.

use std::path::Path;

use regex::Regex;

use crate::editor::files_in;

/// From the bottom up. Modules in one row do not use each other.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["document"],
    &["workspace"],
    &["runtime"],
    &["model"],
    &["memory"],
    &["adapt"],
    &["completion", "search"],
    &["compose"],
    &["engine"],
    &["lsp", "lab"],
    &["cli"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// The paths in the `source` of the file at `path`, within `src`, that do not lead down. One through the crate's root, or
/// in a group there, could lead anywhere.
fn upward_paths(path: &Path, source: &str) -> Vec<String> {
    let module = path.iter().next().unwrap().to_str().unwrap();
    let own = layer(module).unwrap_or_else(|| panic!("`{module}` has no place in LAYERS"));
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let outward = Regex::new(&format!(r"(?m)^\s*//.*|\b(?:crate::|(?:super::){{{depth},}})(\w+|\{{)")).unwrap();
    let is_upward = |target: &str| target != module && layer(target).is_none_or(|other| other >= own);
    let found =
        outward.captures_iter(source).filter(|found| found.get(1).is_some_and(|target| is_upward(target.as_str())));
    found.map(|found| format!("{}: {}", path.display(), &found[0])).collect()
}

#[test]
fn no_module_uses_one_above_it_or_beside_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for file in files_in(&src).iter().filter(|file| file.parent() != Some(&src)) {
        upward.extend(upward_paths(file.strip_prefix(&src).unwrap(), &std::fs::read_to_string(file).unwrap()));
    }
    assert_eq!(upward, [""; 0]);
    assert_eq!(src.read_dir().unwrap().count(), LAYERS.concat().len() + ["lib.rs", "main.rs"].len());
}

#[test]
fn every_way_to_write_an_upward_path_is_found() {
    let count = |source| upward_paths("search/index.rs".as_ref(), source).len();
    assert_eq!(count("use crate::base::text; use super::Entry; use crate::search::Hit;"), 0);
    for path in ["crate::engine::Engine", "crate::completion", "crate::Engine", "crate::{lab}", "super::super::cli"] {
        assert_eq!(count(path), 1, "{path}");
    }
}
