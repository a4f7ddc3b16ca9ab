//! How alike a written text is to another, from 0 to 1.

use rustc_hash::FxHashMap;

/// One minus the Levenshtein distance over the longer length, with every run of space as one.
pub(crate) fn edit_similarity(written: &str, truth: &str) -> f64 {
    let [written, truth] = [written, truth].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    strsim::normalized_levenshtein(&written, &truth)
}

fn f_score(precision: f64, recall: f64, beta: f64) -> f64 {
    if precision * recall > 0.0 {
        (1.0 + beta * beta) * precision * recall / (beta * beta * precision + recall)
    } else {
        0.0
    }
}

/// F1 of the longest common subsequence of lower-case words.
pub(crate) fn rouge_l(written: &str, truth: &str) -> f64 {
    let words = |text: &str| -> Vec<String> {
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let (written, truth) = (words(written), words(truth));
    let mut longest = vec![0usize; truth.len() + 1];
    for word in &written {
        let above = longest.clone();
        for (at, other) in truth.iter().enumerate() {
            longest[at + 1] = if word == other { above[at] + 1 } else { longest[at].max(above[at + 1]) };
        }
    }
    let shared = longest[truth.len()] as f64;
    f_score(shared / written.len() as f64, shared / truth.len() as f64, 1.0)
}

/// F2 of the mean precision and the mean recall of runs of one to six characters, with no spaces.
pub(crate) fn chrf(written: &str, truth: &str) -> f64 {
    let [written, truth] =
        [written, truth].map(|text| text.chars().filter(|letter| !letter.is_whitespace()).collect::<Vec<_>>());
    let (orders, mut sums) = (written.len().min(truth.len()).min(6), [0.0; 2]);
    for length in 1..=orders {
        let mut left: FxHashMap<&[char], usize> = FxHashMap::default();
        truth.windows(length).for_each(|run| *left.entry(run).or_default() += 1);
        let shared = written
            .windows(length)
            .filter(|run| left.get_mut(run).filter(|left| **left > 0).map(|left| *left -= 1).is_some());
        let shared = shared.count() as f64;
        sums = [
            sums[0] + shared / (written.len() + 1 - length) as f64,
            sums[1] + shared / (truth.len() + 1 - length) as f64,
        ];
    }
    f_score(sums[0] / orders as f64, sums[1] / orders as f64, 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_measures_match_figures_worked_by_hand() {
        assert!((rouge_l("Gets the user name.", "Returns the name of a user") - 0.4).abs() < 1e-9);
        // Precision is (1 + 1) / 2, and recall is (2/3 + 1/2) / 2.
        assert!((chrf("a b", "abc") - 5.0 * (7.0 / 12.0) / (4.0 + 7.0 / 12.0)).abs() < 1e-9);
        assert_eq!([rouge_l("", "a"), chrf("", "a"), edit_similarity("f(a,\n  b)", "f(a, b)")], [0.0, 0.0, 1.0]);
    }
}
