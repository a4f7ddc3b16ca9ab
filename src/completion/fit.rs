//! Fits generated text to what already stands after the cursor.

use super::brackets::{Role, roles};
use crate::base::text::is_word;
use crate::document::Language;

/// What editors put after the cursor by themselves, or what ends a statement after that.
const CLOSERS: &str = ")]}>\"'`;,:{ ";

/// Generated text, as it goes into a line.
#[derive(Debug, PartialEq)]
pub(crate) struct Fit<'a> {
    /// What the user would type. It types over whatever of the text after the cursor is not `kept`.
    pub typed: &'a str,
    /// The end of the line, which stays after the cursor.
    pub kept: &'a str,
}

/// The places in generated text where it has closed all that it opened. Only there can it end, or meet the text after the
/// cursor.
struct Places<'a> {
    generated: &'a str,
    roles: Vec<Role>,
    offsets: Vec<usize>,
}

impl<'a> Places<'a> {
    fn new(before: &str, generated: &'a str, after: &str, language: &Language) -> Self {
        let mut roles = roles(&format!("{before}{generated}{after}"), language).split_off(before.len());
        roles.truncate(generated.len());
        let (mut depth, mut offsets) = (0usize, vec![0]);
        for (at, role) in roles.iter().enumerate() {
            match role {
                Role::Opens => depth += 1,
                Role::Closes => depth = depth.saturating_sub(1),
                Role::Plain | Role::Stray => {}
            }
            if depth == 0 && generated.is_char_boundary(at + 1) {
                offsets.push(at + 1);
            }
        }
        Self { generated, roles, offsets }
    }

    fn last(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    /// Whether `text` stands at `at`. A bracket or a quote that is only a character there does not count.
    fn has(&self, at: usize, text: &str) -> bool {
        let is_closer = text.starts_with([')', ']', '}', '>', '"', '\'', '`']);
        self.generated[at..].starts_with(text) && !(is_closer && self.roles[at] == Role::Plain)
    }
}

/// Lays `generated`, which continues `before` without having seen `after`, into the line. Every character of `after` stays,
/// in order, and none is doubled. Only text that is `whole`, and so runs to its own line end, may leave a bracket open.
pub(crate) fn fit<'a>(
    before: &str,
    generated: &'a str,
    after: &'a str,
    whole: bool,
    language: &Language,
) -> Option<Fit<'a>> {
    let places = Places::new(before, generated, after, language);
    if after.chars().all(|sign| CLOSERS.contains(sign)) {
        return Some(type_over_closers(&places, after, whole));
    }
    if let Some(typed) = generated.strip_suffix(after).filter(|_| whole) {
        return Some(Fit { typed, kept: after });
    }
    let solid = after.trim_start();
    let word = solid.bytes().take_while(|&byte| is_word(byte)).count();
    let first = &after[..after.len() - solid.len() + word.max(1)];
    let starts_with_word = is_word(first.as_bytes()[0]);
    let splits_word = |at: usize| starts_with_word && at > 0 && is_word(generated.as_bytes()[at - 1]);
    let meeting = places.offsets.iter().copied().find(|&at| places.has(at, first) && !splits_word(at));
    let end = meeting.or((!whole && !starts_with_word).then(|| places.last()))?;
    Some(Fit { typed: &generated[..end], kept: after })
}

fn type_over_closers<'a>(places: &Places<'a>, closers: &'a str, whole: bool) -> Fit<'a> {
    let (generated, mut kept, mut matched) = (places.generated, closers, 0);
    for &at in &places.offsets {
        if !kept.is_empty() && places.has(at, &kept[..1]) {
            (kept, matched) = (&kept[1..], at + 1);
        }
    }
    if whole && kept.is_empty() {
        return Fit { typed: generated, kept };
    }
    // Text that goes on past a bracket which is closed further on would end up inside that bracket.
    let is_stray = |&at: &usize| at >= matched && [")", "]", "}", ";"].iter().any(|sign| places.has(at, sign));
    let stray = places.offsets.iter().copied().find(is_stray).filter(|_| !kept.is_empty());
    let end = generated[..stray.unwrap_or(places.last())].trim_end().len();
    Fit { typed: &generated[..end.max(matched)], kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(file: &str, line: &str, generated: &str, whole: bool) -> Option<String> {
        let (before, after) = line.split_once("$0").unwrap();
        let fit = fit(before, generated, after, whole, Language::detect("", file.as_ref()))?;
        Some(format!("{before}{}$0{}", fit.typed, fit.kept))
    }

    #[test]
    fn nothing_is_doubled_nothing_is_lost_and_the_cursor_is_where_typing_would_leave_it() {
        for (line, generated, whole, expected) in [
            ("print($0)", "f(x));", true, Some("print(f(x));$0")),
            ("print($0)", "f(x)", false, Some("print(f(x)$0)")),
            ("print($0)", "a.f(", false, Some("print(a.f$0)")),
            ("items[\"$0\"]", "key\"] = 1", true, Some("items[\"key\"] = 1$0")),
            ("if (ok($0))", "a) && b) {", true, Some("if (ok(a) && b) {$0")),
            ("if (ok($0))", "a) && b", false, Some("if (ok(a) && b$0)")),
            ("x = f($0);", "a) + 1;", true, Some("x = f(a) + 1;$0")),
            ("g(f($0))", "a);", true, Some("g(f(a)$0)")),
            ("call(a, $0, c);", "g(b, 1), d);", true, Some("call(a, g(b, 1)$0, c);")),
            ("call(a, $0, c);", "b, c);", true, Some("call(a, b$0, c);")),
            ("call(a, $0, c);", "b);", true, None),
            ("int $0 = 3;", "size = 4;", true, Some("int size$0 = 3;")),
            ("x = $0name;", "rename(1);", true, None),
            ("x = $0name;", "this.name;", true, Some("x = this.$0name;")),
            ("f('/', g(':$0'))", "') + 4", false, Some("f('/', g(':') + 4$0)")),
            ("expect($0)", "ps).toEqual(['", false, Some("expect(ps).toEqual$0")),
            ("expect($0)", "ps).toEqual(['a'])", true, Some("expect(ps).toEqual(['a'])$0")),
            ("x = $0", "f(a, b", false, Some("x = f$0")),
        ] {
            assert_eq!(accepted("a.ts", line, generated, whole).as_deref(), expected, "{line} with {generated}");
        }
    }

    #[test]
    fn a_sign_that_closes_nothing_does_not_cut_the_line() {
        for (file, line, generated, expected) in [
            ("a.ts", "const more = text.sp$0;", "lit('(');", "const more = text.split('(');$0"),
            ("a.rs", "let more = text.sp$0;", "lit('(');", "let more = text.split('(');$0"),
            ("a.cs", "var more = text.Sp$0;", "lit(';');", "var more = text.Split(';');$0"),
            ("a.rs", "fn f<'a>($0)", "x: &'a str, y: &'a str) {", "fn f<'a>(x: &'a str, y: &'a str) {$0"),
            ("a.ts", "// (Ma$0)", "ry's copy)", "// (Mary's copy)$0"),
            ("a.py", "f()  # (the '9$0)", "0s copy)", "f()  # (the '90s copy)$0"),
            ("a.py", "f(\"$0\")", "a \\\") b\")", "f(\"a \\\") b\")$0"),
            ("a.py", "g($0)", "f'{a})')", "g(f'{a})')$0"),
            ("a.cpp", "std::array<in$0> b;", "t, cfg->size> a;", "std::array<int, cfg->size$0> b;"),
            ("a.ts", "let f: Map<st$0>", "ring, () => Set<T>>", "let f: Map<string, () => Set<T>>$0"),
            ("a.ts", "f(`/${a[0]$0}`)", "}/:id`, { b });", "f(`/${a[0]}/:id`, { b });$0"),
            ("a.py", "f(\"a (b$0)\")", ") c\", d)", "f(\"a (b) c\", d)$0"),
            ("a.c", "if (a$0)", "<b) {", "if (a<b) {$0"),
        ] {
            assert_eq!(accepted(file, line, generated, true).unwrap(), expected);
        }
    }

    #[test]
    fn every_typed_character_is_kept() {
        let mut random = fastrand::Rng::with_seed(5);
        let signs: Vec<char> = "ab é😀()[]{}<>\"'\\,; #".chars().collect();
        for round in 0..20_000 {
            let [before, generated, after] = [6, 9, 4]
                .map(|most| (0..random.usize(..most)).map(|_| signs[random.usize(..signs.len())]).collect::<String>());
            let (after, language) = (after.trim_end(), Language::detect("python", "".as_ref()));
            if let Some(Fit { typed, kept }) = fit(&before, &generated, after, round % 2 == 0, language) {
                assert!(
                    crate::base::text::is_subsequence(after, &format!("{typed}{kept}")),
                    "{before}|{generated}|{after}"
                );
            }
        }
    }
}
