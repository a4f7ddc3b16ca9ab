//! Fits generated text to what already stands after the cursor.

use crate::text::{Nesting, is_word};

/// What editors put after the cursor by themselves, or what ends a statement after that.
const CLOSERS: &str = ")]}>\"'`;,:{ ";

/// The new text from the cursor to the line's end. It has every character of `after`, in order, and doubles none.
///
/// `generated` continues `before` without having seen `after`; `whole` says that it runs to its own line end.
pub(super) fn fit(before: &str, generated: &str, after: &str, whole: bool, quotes: &str) -> Option<String> {
    if after.is_empty() {
        return Some(generated.into());
    }
    // Only where generated text has closed all that it opened can it meet the text after the cursor.
    let mut nesting = Nesting::of(before.as_bytes(), quotes);
    let (mut level, mut places) = (nesting.open.len(), Vec::new());
    for (at, byte) in generated.bytes().enumerate() {
        level = level.min(nesting.open.len());
        places.extend((nesting.open.len() == level && generated.is_char_boundary(at)).then_some(at));
        nesting.push(byte, quotes);
    }
    places.extend((nesting.open.len() <= level).then_some(generated.len()));
    let starts = |at: usize, text: &str| generated[at..].starts_with(text);

    if after.chars().all(|sign| CLOSERS.contains(sign)) {
        let mut rest = after;
        let mut matched = 0;
        for &at in &places {
            if rest.get(..1).is_some_and(|sign| starts(at, sign)) {
                (rest, matched) = (&rest[1..], at + 1);
            }
        }
        if rest.is_empty() {
            return Some(generated.into());
        }
        // Text that goes on past a bracket which `after` closes further on would end up inside that bracket.
        let end = places.last().map_or(matched, |&last| last.max(matched));
        let stray =
            places.iter().copied().find(|&at| at >= matched && generated[at..].starts_with([')', ']', '}', ';']));
        let kept = &generated[..stray.map_or(end, |stray| stray.min(end))];
        return Some(format!("{}{rest}", &kept[..kept.trim_end().len().max(matched)]));
    }

    if whole && generated.ends_with(after) {
        return Some(generated.into());
    }
    let solid = after.trim_start();
    let in_word = |at: usize| [before, &generated[..at]].concat().bytes().next_back().is_some_and(is_word);
    let word = solid.bytes().take_while(|&byte| is_word(byte)).count();
    let first = &after[..after.len() - solid.len() + word.max(1)];
    let meeting = places
        .iter()
        .copied()
        .find(|&at| starts(at, first) && (at == 0 || !(is_word(first.as_bytes()[0]) && in_word(at))));
    let partial = places.last().copied().filter(|_| !whole && !is_word(first.as_bytes()[0]));
    meeting.or(partial).map(|at| format!("{}{after}", &generated[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_doubled_and_nothing_is_lost() {
        for (line, generated, whole, expected) in [
            ("print($0)", "f(x));", true, Some("print(f(x));")),
            ("print($0)", "f(x)", false, Some("print(f(x))")),
            ("print($0)", "a.f(", false, Some("print(a.f)")),
            ("items[\"$0\"]", "key\"] = 1", true, Some("items[\"key\"] = 1")),
            ("if (ok($0))", "a) && b) {", true, Some("if (ok(a) && b) {")),
            ("if (ok($0))", "a) && b", false, Some("if (ok(a) && b)")),
            ("x = f($0);", "a) + 1;", true, Some("x = f(a) + 1;")),
            ("g(f($0))", "a);", true, Some("g(f(a))")),
            ("call(a, $0, c);", "g(b, 1), d);", true, Some("call(a, g(b, 1), c);")),
            ("call(a, $0, c);", "b, c);", true, Some("call(a, b, c);")),
            ("call(a, $0, c);", "b);", true, None),
            ("int $0 = 3;", "size = 4;", true, Some("int size = 3;")),
            ("x = $0name;", "rename(1);", true, None),
            ("x = $0name;", "this.name;", true, Some("x = this.name;")),
        ] {
            let (before, after) = line.split_once("$0").unwrap();
            let fitted = fit(before, generated, after, whole, "\"").map(|rest| before.to_owned() + &rest);
            assert_eq!(fitted.as_deref(), expected, "{line} with {generated}");
        }
    }

    #[test]
    fn every_typed_character_is_kept() {
        let mut random = fastrand::Rng::with_seed(5);
        let signs: Vec<char> = "ab é😀()[]{}\"\\,; ".chars().collect();
        for round in 0..20_000 {
            let [before, generated, after] = [6, 9, 4]
                .map(|most| (0..random.usize(..most)).map(|_| signs[random.usize(..signs.len())]).collect::<String>());
            if let Some(fitted) = fit(&before, &generated, after.trim_end(), round % 2 == 0, "\"") {
                assert!(crate::text::is_subsequence(after.trim_end(), &fitted), "{before}|{generated}|{after}");
            }
        }
    }
}
