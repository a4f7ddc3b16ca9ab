//! Lists the common words, of which a string must be made to count as plainly ordinary.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::base::progress::tracked;
use crate::base::{Report, Result, text};
use crate::workspace::corpus;

/// How many projects must use a word. Encoded data has every short run of letters somewhere, so a short word needs more.
fn projects_needed(word: &str) -> usize {
    if word.len() <= 3 { 6 } else { 3 }
}

/// Whether `word` is written as a word is: with no hump, and with digits only at its end, as in `utf8`.
fn is_plain(word: &str) -> bool {
    let letters = word.trim_end_matches(|last: char| last.is_ascii_digit());
    (2..=20).contains(&letters.len())
        && word.len() - letters.len() <= 3
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && text::name_parts(letters).count() == 1
}

/// The words that several of the projects under `folder` use, in lower case and in order.
pub fn words(folder: &Path, report: Report) -> Result<Vec<String>> {
    let mut projects_with: BTreeMap<String, usize> = BTreeMap::new();
    for root in tracked("Reading the code", corpus::projects(folder)?.into_iter(), report) {
        let mut used = FxHashSet::default();
        for document in corpus::files(&root).iter().filter_map(|(path, _)| corpus::read(path)) {
            let words = text::names(&document.text).flat_map(|name| name.split('_'));
            used.extend(words.filter(|word| is_plain(word)).map(str::to_lowercase));
        }
        for word in used {
            *projects_with.entry(word).or_default() += 1;
        }
    }
    Ok(projects_with
        .into_iter()
        .filter(|(word, projects)| *projects >= projects_needed(word))
        .map(|(word, _)| word)
        .collect())
}
