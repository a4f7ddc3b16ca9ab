//! Text that gives itself away by its form, wherever it stands.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::compile;
use crate::base::text;

/// Tokens of well-known services, private keys, and passwords in URLs, headers and command lines.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"\b( (AKIA|ASIA)[0-9A-Z]{12} | gh[pousr]_[A-Za-z0-9]{16} | github_pat_\w{16} | glpat-[\w-]{16} | xox[abeprs]-[\w-]{10}
             | sk-[\w-]{20} | [sr]k_(live|test)_\w{10} | AIza[\w-]{24} | (hf|npm)_[A-Za-z0-9]{24} | eyJ[\w-]{10,}\.[\w-]{8} ) [\w.-]*
         | -----BEGIN[\ A-Z]*PRIVATE\ KEY[\ A-Z]*----- [\w\s+/=\\]*
         | ://[^\s:/@"'$\{%]*:[^\s/"'$\{%][^\s/"']*@
         | \b[\w-]+:[^\s/@"'$\{%]+@tcp\(
         | \b(Bearer|Basic)\ [\w+/.~-]*[0-9=][\w+/.~=-]*"#,
    )
});

/// A command's option that takes a password, or one that is piped into it. The group is the password.
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?: \b(?:curl|wget)\ [^\n]*?(?:-u|--user)\ ?
             | \b(?:mysql\w*|mariadb|sshpass|mongo\w*|(?:docker|helm|podman|az)\ login)\ (?:[^\n]*?\ )?-p\ ?
             | \bredis-cli\ (?:[^\n]*?\ )?-a\  )
           ( "[^"\n]+" | '[^'\n]+' | [^\s"']+ )
           | \becho\ ( "[^"\n]+" | '[^'\n]+' | [^\s"']+ ) \ *\| [^\n]*? (?:sudo\ -S|passwd|password-stdin)"#,
    )
});

/// What says that the random text on its line is there for all to see.
static PUBLIC: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i) sha\d | md5 | h1: | hash | digest | checksum | integrity | addr | pub | base64,"));

static LONG_RUN: LazyLock<Regex> =
    LazyLock::new(|| compile(r"[A-Za-z0-9+/]{28,} | [[:xdigit:]]{8} (-[[:xdigit:]]{4}){3} -[[:xdigit:]]{12}"));

/// The places of the credentials in `text`. A long random string counts, unless it is written as hashes and addresses are.
pub(super) fn credentials(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_token = |run: &Range<usize>| {
        let near = &bytes[run.start.saturating_sub(80)..run.start];
        let lead = near.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_hexadecimal = bytes[run.clone()].iter().all(|byte| byte.is_ascii_hexdigit() || b"x-".contains(byte));
        !is_hexadecimal && !PUBLIC.is_match(lead)
    };
    let options = OPTION.captures_iter(bytes).filter_map(|groups| groups.get(1).or(groups.get(2)));
    let known = CREDENTIAL.find_iter(bytes).chain(options).map(|found| found.range());
    let whole_letters = |range: Range<usize>| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    known.map(whole_letters).chain(random_strings(text).filter(is_token)).collect()
}

/// The places of the hashes, UUIDs, keys and the like in `text`, which nobody could guess.
pub(crate) fn random_strings(text: &str) -> impl Iterator<Item = Range<usize>> {
    LONG_RUN.find_iter(text.as_bytes()).map(|run| run.range()).filter(|run| looks_random(&text[run.clone()]))
}

/// Names and paths are made of words. Random text changes between digits, small letters and capitals all the time.
fn looks_random(run: &str) -> bool {
    let digits = text::name_parts(run).filter(|part| part.as_bytes()[0].is_ascii_digit()).count();
    digits >= 3 && text::name_parts(run).count() * 4 >= run.len()
}
