//! Recognises secret files, and text that looks like a credential.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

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

/// Formats that are credentials wherever they stand.
static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"\b( (AKIA|ASIA)[0-9A-Z]{12} | gh[pousr]_[A-Za-z0-9]{16} | github_pat_\w{16} | glpat-[\w-]{16} | xox[abeprs]-[\w-]{10}
             | sk-[\w-]{20} | [sr]k_(live|test)_\w{10} | AIza[\w-]{24} | (hf|npm)_[A-Za-z0-9]{24} | eyJ[\w-]{10,}\.[\w-]{8} )
         | -----BEGIN[\ A-Z]*PRIVATE\ KEY
         | ://[^\s:/@"'$\{%]+:[^\s:/@"'$\{%]{3,}@
         | (?i: (password|passwd|passphrase|secret|mnemonic) (_?key)? ["'\]]* (:\ ?&?\w+)? \ * (:=|=>|[:=(,]|\ ) \ * ["'] [^"'\s$\{%<] [^"'\s]{5,} ["'] )
         | (?i: (passphrase|mnemonic|seed_?phrase) \w* ["'\]]* (:\ ?&?\w+)? \ * (:=|=>|[:=(]) \ * ["']? \w+ (\ \w+){3} )"#,
    )
});

/// A name that suggests a credential, and its value: quoted, or bare at the end of the line.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?im) (?:password|passwd|pwd|secret|token|credential|auth|key) \w* ["'\]]* (?::\ ?&?\w+)? \ * (?::=|=>|[:=(,]) \ *
                 (?: ["'] (?:Bearer\ |Basic\ )? ([^"'\s]{10,}) ["'] | ([\w+/=!@\#-]{10,}) \r?$ )"#,
    )
});

/// A password with no quotes, as configuration files have them.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?im) (?:password|passwd|passphrase|secret) (?:_?key)? (=|:\ +|\ +=\ +) ([^"'\s$\{%<(\[,;] [^"'\s(\[,;<.]{5,}) \ * \r?$"#,
    )
});

/// What code, unlike configuration, has in that place: a type, or a variable that says what it holds.
static NOT_A_VALUE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i) ^(string|number|boolean|bytes\d*|uint\d+)$ | ^[a-z_]* (pass|pwd|secret) [a-z_]*$"));

static LONG_RUN: LazyLock<Regex> = LazyLock::new(|| compile(r"[A-Za-z0-9+/]{28,}"));

/// Whether a path names a file that holds secrets.
pub(crate) fn is_secret_file(path: &Path) -> bool {
    SECRET_FILE.is_match(path.as_os_str().as_encoded_bytes())
}

/// An offset within each string of `text` that looks like a credential, in order.
pub(crate) fn credentials(text: &[u8]) -> Vec<usize> {
    let assigned = ASSIGNED.find_iter(text).filter(|found| {
        let value = ASSIGNED.captures(found.as_bytes()).and_then(|groups| groups.get(1).or(groups.get(2)));
        value.is_some_and(|value| digit_edges(value.as_bytes()) >= 3)
    });
    let bare = BARE.find_iter(text).filter(|found| {
        BARE.captures(found.as_bytes()).is_some_and(|groups| {
            // With spaces around `=` it may well be code that assigns a variable.
            let is_name = groups[2].iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
            !(NOT_A_VALUE.is_match(&groups[2]) || (is_name && groups[1].starts_with(b" ")))
        })
    });
    let random = LONG_RUN.find_iter(text).filter(|run| looks_random(run.as_bytes()));
    let mut found: Vec<usize> =
        KNOWN.find_iter(text).chain(assigned).chain(bare).chain(random).map(|found| found.start()).collect();
    found.sort_unstable();
    found
}

/// How often a digit and a letter meet. Names have few such places, and random strings many.
fn digit_edges(text: &[u8]) -> usize {
    let meet = |a: u8, b: u8| a.is_ascii_digit() && b.is_ascii_alphabetic();
    text.windows(2).filter(|pair| meet(pair[0], pair[1]) || meet(pair[1], pair[0])).count()
}

fn looks_random(run: &[u8]) -> bool {
    let humps = run.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    let edges = digit_edges(run);
    edges * 5 >= run.len() || (edges >= 3 && (edges + humps) * 10 >= run.len() * 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_ordinary_code() {
        let made_up = [
            format!("id = \"AKIA{}\"", "Q7ZP2M4XW9RT5LKD"),
            format!("t = 'ghp_{}'", "abcdEFGHijklMNOPqrstUVWXyz0123456789"),
            "String dbPassword = \"correct-horse\";".into(),
            "api_key: str = \"x9f2k1m8q4z7\"".into(),
            "password = \"Summer2024$\"".into(),
            "  password: correcthorse".into(),
            "spring.datasource.password=hunter2secret".into(),
            "const mnemonic = \"legal winner thank year wave sausage\";".into(),
            "AUTH_TOKEN=x9f2k1m8q4z7".into(),
            "url = \"postgres://app:hunter22@db/main\"".into(),
            "sign(\"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b\")".into(),
            "blob = \"q8Zr2LmXv5TnB1kWp7YcHs3DgJ9fUa6E\"".into(),
        ];
        for line in made_up {
            assert!(!credentials(line.as_bytes()).is_empty(), "{line}");
        }
        for line in [
            "String token = lexer.nextToken();",
            "static final String TOKEN_HEADER = \"X-Auth-Token\";",
            "password = request.form[\"password\"]",
            "self.password = credential",
            "  password: string",
            "    password=user_password",
            "password: ${DB_PASSWORD}",
            "new AbstractSingletonProxyFactoryBeanDefinitionParser2Test()",
            "uint256 constant MASK = 0xffffffffffffffffffffffffffffffffffff0000;",
            "IERC20Metadata token0 = IERC20Metadata(pool.token0());",
        ] {
            assert!(credentials(line.as_bytes()).is_empty(), "{line}");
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
