//! Which names say that their value is a secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::compile;
use crate::base::text::{self, is_word};

/// These say so anywhere in a name, even run together with other words, as in `PGPASSWORD`.
const STRONG: &str = "passw | passphrase | passcode | secret | credential | mnemonic | apikey | authtoken | accesstoken \
    | requirepass | masterauth | kennwort | contrase | motdepasse";
/// These say so as the last word of a name.
const LAST: [&str; 24] = [
    "pass",
    "pwd",
    "pw",
    "token",
    "auth",
    "authorization",
    "bearer",
    "cred",
    "creds",
    "salt",
    "pepper",
    "pin",
    "psk",
    "otp",
    "totp",
    "cookie",
    "jwt",
    "dsn",
    "phrase",
    "senha",
    "clave",
    "identified",
    "pincode",
    "privkey",
];
/// These say so as the last word of a function that is called.
const CALLED: [&str; 8] = ["login", "signin", "authenticate", "hmac", "encrypt", "decrypt", "sign", "hashpw"];
/// The keys that open something, and not those of a map.
const KEYS: [&str; 22] = [
    "api",
    "private",
    "priv",
    "access",
    "signing",
    "encryption",
    "license",
    "licence",
    "master",
    "auth",
    "app",
    "client",
    "session",
    "account",
    "shared",
    "ssh",
    "aes",
    "hmac",
    "jwt",
    "deploy",
    "subscription",
    "consumer",
];
/// A name that ends in one of these is about a secret, and does not hold it.
const ABOUT: [&str; 19] = [
    "header",
    "field",
    "name",
    "label",
    "type",
    "file",
    "path",
    "length",
    "pattern",
    "prompt",
    "error",
    "exception",
    "message",
    "ref",
    "policy",
    "provider",
    "encoder",
    "required",
    "enabled",
];

static STRONG_WORD: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?i) {STRONG}")));
/// Every telling name has one of these in it, and most other names have none.
static STEM: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("(?i) {STRONG} | key | {} | {}", LAST.join("|"), CALLED.join("|"))));

/// The words of a name in lower case, without numbers.
fn words(name: &str) -> Vec<String> {
    let words = text::name_parts(name).filter(|part| !part.as_bytes()[0].is_ascii_digit());
    words.map(str::to_lowercase).collect()
}

fn is_telling(name: &str, is_called: bool) -> bool {
    let mut words = words(name);
    while words.len() > 1
        && words.pop_if(|last| ["value", "str", "string", "hex", "b", "base", "prod"].contains(&&**last)).is_some()
    {
    }
    let Some((last, others)) = words.split_last() else { return false };
    // A constant or an environment variable that ends so is named for its service, as in `STRIPE_KEY`.
    let opens_something = others.last().is_some_and(|kind| KEYS.contains(&&**kind) || name.ends_with("_KEY"));
    (STRONG_WORD.is_match(name.as_bytes()) && !ABOUT.contains(&&**last) && last != "secretary")
        || LAST.contains(&&**last)
        || (["key", "keys"].contains(&&**last) && opens_something)
        || (is_called && CALLED.iter().any(|called| last == called || name.eq_ignore_ascii_case(called)))
}

/// The places of the names in `text` that speak of secrets, in order. Hyphens, and the dot in `api.key`, are part of a name.
pub(super) fn telling(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
    let is_inside = |at: usize| {
        let joins = bytes[at] == b'-' || bytes[at..].starts_with(b".key");
        is_word(bytes[at])
            || (joins && at > 0 && is_word(bytes[at - 1]) && bytes.get(at + 1).is_some_and(|&next| is_word(next)))
    };
    while let Some(stem) = STEM.find_at(bytes, done) {
        let start = (done..stem.start()).rev().take_while(|&at| is_inside(at)).last().unwrap_or(stem.start());
        done = (stem.end()..bytes.len()).find(|&at| !is_inside(at)).unwrap_or(bytes.len());
        if is_telling(&text[start..done], bytes.get(done) == Some(&b'(')) {
            found.push(start..done);
        }
    }
    found
}

/// Whether a value only says where the real one comes from, or that there is none.
pub(super) fn is_placeholder(value: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"^( \$\{[\w.]+\} | \$[A-Z_]+ | \$?\{\{[\w.\ ]+\}\} | \{\w*\} | %[sv] | %\(\w+\)s | \$\d | [[:punct:]\ ]{0,3}
               | (?i: true | false | null | none ) )$",
        )
    });
    PLACEHOLDER.is_match(value.as_bytes())
}
