//! Decides which values must stay in their file. There are two rules.
//!
//! 1. Where the name or the structure around a value says that it is a secret, it never leaves its file.
//! 2. Any other string or setting leaves its file only if it is plainly ordinary, or stands in three files.

mod census;
mod code;
mod config;
mod formats;
mod names;
mod ordinary;

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use rustc_hash::FxHashSet;

pub(crate) use self::census::{Census, Fingerprint};
pub(crate) use self::formats::random_strings;
use crate::base::text;
use crate::document::Language;

/// What stands in a line in place of a value that was withheld. No source file has it.
pub(crate) const WITHHELD: char = '\0';

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).ignore_whitespace(true).build().expect("a valid pattern")
}

static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i)
          (^|[/\\]) ( \.env[^/\\]* | id_(rsa|dsa|ecdsa|ed25519)[^/\\]* | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|my\.cnf)
                    | \.git-credentials | \.vault-token | \.dockercfg | kubeconfig | \.?(credentials|secrets?)
                    | \.?(credentials|secrets?|client_secret[^/\\]*|service[-_]?account[^/\\]*)
                      \.(json|ya?ml|toml|ini|xml|properties|conf|cfg|txt|csv) ) $
        | \.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|asc|tfvars|tfstate) $
        | (^|[/\\]) \.(ssh|aws|gnupg|kube|docker|azure) [/\\]",
    )
});

/// Whether a path names a file that holds secrets.
pub(crate) fn is_secret_file(path: &Path) -> bool {
    SECRET_FILE.is_match(path.as_os_str().as_encoded_bytes())
}

/// The contents of a string or the value of a setting, or one line of it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Value {
    pub range: Range<usize>,
    /// Whether the first rule covers it.
    pub is_secret: bool,
}

/// What a reader of one kind of text has found so far.
struct Findings<'a> {
    text: &'a str,
    /// The places of the names that speak of secrets, in order.
    telling: Vec<Range<usize>>,
    values: Vec<Value>,
    /// The places of the names that the code itself uses.
    code_names: Vec<Range<usize>>,
}

impl<'a> Findings<'a> {
    fn of(text: &'a str, language: &Language) -> Self {
        let mut found = Self { text, telling: names::telling(text), values: Vec::new(), code_names: Vec::new() };
        if language.program {
            code::read(&mut found, language);
        } else {
            config::read(&mut found);
        }
        for range in formats::credentials(text) {
            found.add(range, true);
        }
        found
    }

    fn add(&mut self, range: Range<usize>, is_secret: bool) {
        let value = &self.text[range.clone()];
        let is_secret = is_secret && !names::is_placeholder(value.trim());
        for line in text::lines(value) {
            let start = range.start + line.start + text::indent(&value[line.clone()]).len();
            let range = start..start + self.text[start..range.start + line.end].trim_end().len();
            if !range.is_empty() {
                self.values.push(Value { range, is_secret });
            }
        }
    }

    /// The telling names that start within `range`.
    fn telling_in(&self, range: Range<usize>) -> &[Range<usize>] {
        let [first, last] = [range.start, range.end].map(|at| self.telling.partition_point(|name| name.start < at));
        &self.telling[first..last]
    }
}

/// `values` in order, with those that overlap joined.
fn joined(mut values: Vec<Value>) -> Vec<Value> {
    values.sort_by_key(|value| value.range.start);
    values.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.is_secret |= next.is_secret;
        }
        overlaps
    });
    values
}

/// The places of the values that the first rule covers, in order. Not even their own file is completed from them.
pub(crate) fn secrets(text: &str, language: &Language) -> Vec<Range<usize>> {
    let mut values = Findings::of(text, language).values;
    values.retain(|value| value.is_secret);
    joined(values).into_iter().map(|value| value.range).collect()
}

/// The secrets of a text, and its other values that are not plainly ordinary, in order.
pub(crate) fn private_values(text: &str, language: &Language) -> Vec<Value> {
    let mut found = Findings::of(text, language);
    random_strings(text).for_each(|range| found.add(range, false));
    let Findings { mut values, code_names, .. } = found;
    let spell = |range: &Range<usize>| &text[range.clone()];
    let secret: FxHashSet<&str> =
        values.iter().filter(|value| value.is_secret).map(|value| spell(&value.range)).collect();
    let code_names: FxHashSet<&str> = code_names.iter().map(spell).collect();
    values.retain_mut(|value| {
        value.is_secret |= secret.contains(spell(&value.range));
        value.is_secret || !ordinary::is_ordinary(spell(&value.range), &code_names)
    });
    joined(values)
}

/// `text` with what `stand_in` gives in place of each of `ranges`, which are in order.
pub(crate) fn replaced(
    text: &str,
    ranges: impl IntoIterator<Item = Range<usize>>,
    stand_in: impl Fn(&str) -> String,
) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        result += &text[copied..range.start];
        result += &stand_in(&text[range.clone()]);
        copied = range.end;
    }
    result + &text[copied..]
}

/// `text` without the values that the first rule covers.
pub(crate) fn without_secrets(text: &str, language: &Language) -> String {
    replaced(text, secrets(text, language), |_| String::new())
}

/// `text` with [`WITHHELD`] in place of each byte of its private values, so that all else keeps its offset.
pub(crate) fn blanked(text: &str, language: &Language) -> String {
    let stand_in = |value: &str| {
        // A number is left as one, so that the code still parses.
        let zero = if value.starts_with(|first: char| first.is_ascii_digit()) && !value.contains(['-', '.', ' ']) {
            "0"
        } else {
            ""
        };
        zero.chars().chain(std::iter::repeat(WITHHELD)).take(value.len()).collect()
    };
    replaced(text, private_values(text, language).into_iter().map(|value| value.range), stand_in)
}

/// `text` without any of its private values, for whatever cannot ask how many files have one.
pub(crate) fn public_text(text: &str, language: &Language) -> String {
    blanked(text, language).replace(WITHHELD, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn language(file: &str) -> &'static Language {
        Language::detect("", file.as_ref())
    }

    #[test]
    fn a_name_or_a_structure_makes_even_common_words_a_secret() {
        for (file, text) in [
            ("a.yml", "- MYSQL_PWD=§"),
            ("a.yml", "password: § # production"),
            ("a.yml", "api-token: '§'"),
            ("a.yml", "passphrase: |\n  first\n  §\n"),
            ("a.yml", "passwords:\n- §"),
            ("a.yml", "- name: DB_PASSWORD\n  value: §"),
            ("a.yml", "kind: Secret\ndata:\n  main: §"),
            ("a.yml", "url: ${DB_PASS:-§}"),
            ("a.json", r#"{"db": "Server=db;User Id=app;Pwd=§;"}"#),
            ("a.json", "{\"credentials\": {\n  \"main\": \"§\"\n}}"),
            ("a.toml", "[secrets]\nmain = \"§\""),
            ("a.toml", "secret = \"\"\"\n§\n\"\"\""),
            ("a.properties", "ldap.bind.credentials=§"),
            ("a.properties", "db.password=first\\\n§"),
            ("a.xml", "<password>§</password>"),
            ("a.xml", r#"<add key="SmtpPassword" value="§"/>"#),
            ("a.plist", "<key>ApiKey</key>\n<string>§</string>"),
            ("a.conf", "requirepass §"),
            ("a.csv", "name,password\nbob,x\nann,§"),
            ("a.sh", "export STRIPE_KEY=§"),
            ("a.sh", "tool --password '§'"),
            ("a.sh", "curl -u 'ann:§' host"),
            ("a.sh", "mysql -u root -p'§'"),
            ("Dockerfile", "ENV DB_PASSWORD §"),
            ("a.md", "The admin password is §."),
            ("a.java", "String password = \"§\";"),
            ("a.java", "String password =\n    \"first\"\n    + \"§\";"),
            ("a.java", "props.put(\"db.password\", \"§\");"),
            ("a.java", "if (\"§\".equals(password)) {}"),
            ("a.java", "// The admin password\nString main = \"§\";"),
            ("a.ts", "const headers = { Authorization: \"Basic §\" };"),
            ("a.ts", "const a = process.env.JWT_SECRET ?? '§';"),
            ("a.ts", "// apiKey: §"),
            ("a.py", "config['SECRET_KEY'] = b'§'"),
            ("a.py", "user, passwd = 'ann', '§'"),
            ("a.py", "get(url, auth=('ann', '§'))"),
            ("a.py", "smtp.login('ann', '§')"),
            ("a.py", "main = '§'  # password"),
            ("a.go", "tokens := Config{AccessToken: `§`}"),
            ("a.rs", "let api_key: &'static str = Some(r#\"a\"§\"#.into());"),
            ("a.c", "#define WIFI_PSK \"§\""),
            ("a.rb", "conf = { :secret => '§' }"),
            ("a.rb", "password = %q(§)"),
            ("a.lua", "local password = [[§]]"),
            ("a.php", "$secret = <<<END\n§\nEND;"),
            ("a.c", "if (strcmp(pass, \"§\") == 0) go();"),
            ("a.java", "store.load(in, \"§\".toCharArray());"),
            ("a.sh", "echo '§' | sudo -S ls"),
            ("a.cs", "var main = @\"Data Source=db;Password=§\";"),
            ("a.sql", "CREATE USER ann IDENTIFIED BY '§';"),
            ("a.sql", "INSERT INTO users (name, password)\nVALUES ('bob', 'x'),\n('ann', '§');"),
        ] {
            for line_end in ["\n", "\r\n"] {
                let text = text.replace('\n', line_end).replace('§', "two small values");
                let left = without_secrets(&text, language(file));
                assert!(!["two", "small", "values"].iter().any(|word| left.contains(word)), "{text} left {left}");
            }
        }
    }

    #[test]
    fn an_unusual_value_is_private_but_no_secret() {
        let hash = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";
        let uuid = "3f2b8c1e-9a47-4d21-b6f0-5c7e8d9a1b23";
        for value in ["Pebble4Yak", "blueTable", "Summer-2024", "first!second", "48291057", "lazy zebra", hash, uuid] {
            for (file, text) in [("a.py", "f('§')"), ("a.yml", "main: §"), ("a.xml", "<a>§</a>"), ("a.json", "[\"§\"]")]
            {
                let text = text.replace('§', value);
                let start = text.find(value).unwrap();
                let expected = [Value { range: start..start + value.len(), is_secret: false }];
                assert_eq!(private_values(&text, language(file)), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_password_in_a_comment_or_after_a_command_is_left_out() {
        assert_eq!(public_text("# Use Pebble4Yak to get in.", language("a.py")), "# Use  to get in.");
        assert_eq!(public_text("enable secret 0 table", language("a.cfg")), "enable secret ");
    }

    #[test]
    fn ordinary_code_and_settings_are_left_whole() {
        for (file, text) in [
            ("a.java", "String token = lexer.nextToken();\nlog(\"Could not read %s: {}\\n\", name);"),
            ("a.java", "static final String TOKEN_HEADER = \"X-Auth-Token\";"),
            ("a.java", "void checkPassword(String password) {\n  log(\"check failed\");\n}"),
            ("a.py", "password = request.form[\"password\"]\nsend({'token': token, 'user': 'admin'})"),
            ("a.py", "def zorblax_quota():\n    \"\"\"Frobnicates the ledger.\"\"\"\n    get('zorblax_quota', 8080)"),
            ("a.ts", "import { a } from '../zorblax/LedgerView.js';\nconst b = { key: 'name', password: '' };"),
            ("a.rs", "fn f<'a>(a: &'a str) -> char { '\"' }\nfn zorblax() {}"),
            ("a.sol", "uint256 constant MASK = 0xffffffffffffffffffffffffffffffffffff0000;"),
            ("a.yml", "password: ${DB_PASSWORD}\nimage: python:3.12\nauth: true\nlog: /var/log/zorblax.log"),
        ] {
            assert_eq!(public_text(text, language(file)), text);
        }
    }

    #[test]
    fn any_text_can_be_read() {
        let pieces =
            ["password", "é", "'", "\"", "\"\"\"", "`", "\\", "\n", "\r", " ", "=", ":", "(", ")", "{", "}", ","];
        let pieces =
            [&pieces[..], &["#", "//", "/*", "r#", "value", "<", ">", "[", "]", "|", "-", "1234567", "<<A", "A", "%q"]]
                .concat();
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..20_000 {
            let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let language = language(["a.py", "a.rs", "a.sql", "a.yml", "a.rb"][round % 5]);
            assert!(text::is_subsequence(&public_text(&text, language).replace('0', ""), &text), "{text:?}");
        }
    }

    #[test]
    fn secret_files_are_told_from_source_files() {
        for path in [".env", "/a/.env.local", "a/prod.env", "/a/TLS.KEY", "/h/.aws/config", "id_rsa", "a/secrets.yaml"]
        {
            assert!(is_secret_file(path.as_ref()), "{path}");
        }
        for path in ["src/secrets.rs", "Credentials.java", "env.py", "keys.go"] {
            assert!(!is_secret_file(path.as_ref()), "{path}");
        }
    }
}
