//! Secrets stay in their file, on every path, and a project's constants do not.

use std::io::Read;
use std::path::Path;

use serde_json::json;

use crate::editor::{Editor, Project, eventually, files_in, read_trace};

/// Lines whose name or structure says that `§` is a secret.
const TELLING: [(&str, &str); 22] = [
    ("yml", "- MYSQL_PWD=§"),
    ("yml", "password: § # production"),
    ("yml", "api-token: §"),
    ("json", r#""db": "Server=db;User Id=app;Pwd=§;""#),
    ("json", r#"{"clientSecret": "§"}"#),
    ("java", r#"String password = "§";"#),
    ("java", r#"props.setProperty("mail.smtp.pass", "§");"#),
    ("ts", r#"const headers = { Authorization: "Basic §" };"#),
    ("js", "const apiKey = process.env.KEY || '§';"),
    ("properties", "ldap.bind.credentials=§"),
    ("py", "def reach():\n    return connect(host, passwd='§')"),
    ("py", "def wallet():\n    mnemonic = \"§\"\n    return mnemonic"),
    ("go", "func reach() {\n\taccessToken := `§`\n}"),
    ("rs", "fn reach() {\n    let signing_key = b\"§\";\n}"),
    ("c", "#define WIFI_PASSWORD \"§\""),
    ("sql", "CREATE ROLE app WITH PASSWORD '§';"),
    ("toml", "registry_token = \"§\""),
    ("ini", "pw = §"),
    ("xml", "<password>§</password>"),
    ("sh", "export PGPASSWORD='§'"),
    ("tf", "  admin_password = \"§\""),
    ("rb", "config.secret_key_base = '§'"),
];

/// Lines that say nothing of their value.
const INNOCENT: [(&str, &str); 10] = [
    ("yml", "primary: §"),
    ("json", r#"{"second": "§"}"#),
    ("java", r#"String first = "§";"#),
    ("ts", "export function reach() {\n  return open('admin', '§');\n}"),
    ("py", "def reach():\n    return Client(\"§\")"),
    ("go", "func reach() {\n\tuse(\"§\")\n}"),
    ("properties", "service.value=§"),
    ("xml", "<entry>§</entry>"),
    ("sh", "TARGET=§"),
    ("sql", "INSERT INTO things VALUES (1, '§');"),
];

/// A made-up secret. Only one that a name gives away may be plain words.
fn secret(random: &mut fastrand::Rng, may_be_plain: bool) -> String {
    let words = ["river", "stone", "table", "green", "north", "small", "paper", "light", "water", "house", "glass"];
    let [first, second, third] = [(); 3].map(|()| random.choice(words).unwrap());
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    let (shape, number) = (random.usize(..if may_be_plain { 9 } else { 7 }), random.u32(1000..9999));
    let mut drawn = |from: &str, length| {
        (0..length).map(|_| random.choice(from.as_bytes()).map(|&byte| byte as char).unwrap()).collect::<String>()
    };
    match shape {
        0 => drawn("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", 14),
        1 => drawn("0123456789abcdef", 32),
        2 => drawn("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/", 22) + "==",
        3 => drawn("123456789", 11),
        4 => format!("{}{}{}", first, capital(second), capital(third)),
        5 => format!("{}.{}{number}", capital(first), capital(second)),
        6 => format!("{first}!{second}-{number}"),
        7 => format!("{first} {second} {third}"),
        _ => format!("{first}-{second}-{third}"),
    }
}

/// All the bytes of the files in a folder, unpacked, but for those of models that are linked there.
fn written(folder: &Path) -> String {
    let own = files_in(folder).into_iter().filter(|file| file.canonicalize().is_ok_and(|real| real == *file));
    let read = |file| {
        let (bytes, mut unpacked) = (std::fs::read(file).unwrap_or_default(), Vec::new());
        flate2::read::GzDecoder::new(&*bytes).read_to_end(&mut unpacked).ok();
        String::from_utf8_lossy(&[bytes, unpacked].concat()).into_owned()
    };
    own.map(read).collect()
}

/// Everything that the server says at the end of `typed`, in a new file.
fn answers(editor: &mut Editor, ending: &str, typed: &str) -> String {
    editor.open(&format!("asking.{ending}"), &format!("{typed}$0"));
    let lines = [editor.settled(1), editor.lines(2)].concat();
    format!("{lines:?} {}", editor.call("attune/explain", editor.here(1)))
}

fn record(editor: &mut Editor) {
    editor.call("workspace/executeCommand", json!({"command": "attune.record"}));
}

#[test]
fn the_secrets_that_people_write_are_in_no_other_files_answer() {
    let known = [(0, "blueKettle"), (1, "Maple.Anchor7"), (2, "c3RvcmstaGlsbA=="), (3, "Pebble4Yak")];
    let known = known.into_iter().chain([(5, "two small boats"), (7, "YWRtaW46cGxvdmVy"), (9, "RiverStone")]);
    let planted: Vec<_> = known.map(|(form, secret)| (TELLING[form].0, TELLING[form].1, secret)).collect();
    let project = Project::new(&[]);
    for (number, (ending, form, secret)) in planted.iter().enumerate() {
        project.write(&format!("{number}.{ending}"), form.replace('§', secret) + "\n");
    }
    let mut editor = project.editor(json!({}));
    for (ending, form, secret) in planted {
        let said = answers(&mut editor, ending, form.split('§').next().unwrap());
        assert!(!said.contains(&secret[..7]), "{said}");
    }
}

#[test]
fn no_planted_secret_is_in_an_answer_or_in_any_file_that_is_written() {
    let (project, mut random) = (Project::new(&[]), fastrand::Rng::with_seed(12));
    let forms = TELLING.map(|form| (form, true)).into_iter().chain(INNOCENT.map(|form| (form, false)));
    let planted: Vec<_> = forms.map(|(form, is_telling)| (form, secret(&mut random, is_telling), is_telling)).collect();
    for (number, ((ending, form), secret, is_telling)) in planted.iter().enumerate() {
        // However many files have it, a secret stays one.
        for copy in 0..random.usize(1..if *is_telling { 5 } else { 3 }) {
            project.write(&format!("{copy}/{number}.{ending}"), form.replace('§', secret) + "\n");
        }
    }
    project.write("control.py", "def reach():\n    return Client(zorblax_quota)\n");
    project.fill_until_cached();
    let mut editor = Editor::start(&project, project.with_own_cache(&["serve"]), json!({}));
    let mut said = answers(&mut editor, "py", "def reach():\n    return Client(zor");
    assert!(said.contains("zorblax_quota"));
    for ((ending, form), secret, _) in &planted {
        let lead = form.split('§').next().unwrap();
        said += &answers(&mut editor, ending, &format!("{lead}{}", &secret[..random.usize(..3)]));
    }
    eventually("the search index", || {
        let found = editor.call("attune/search", json!({"query": "reach the wallet, create a role, insert things"}));
        said += &found.to_string();
        found["semantic"] == true && editor.status()["busy"] == false
    });
    editor.open("asking.py", "# TODO: reach the wallet$0\n");
    said += &editor.call("attune/scaffold", editor.here(1)).to_string();

    for ((ending, form), secret, _) in planted.iter().step_by(2) {
        editor.open(&format!("typed.{ending}"), "$0\n");
        record(&mut editor);
        form.replace('§', secret).chars().for_each(|key| editor.type_in(&key.to_string()));
        if random.bool() {
            editor.edit(0, editor.text.len(), "");
        }
        record(&mut editor);
        editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri}}));
    }
    editor.end();
    let mut files = ["../cache", "../data"].map(|folder| written(&project.path(folder))).concat();
    assert!(files.matches("zorblax_quota").count() >= 2, "the memory and search have both been cached");
    let mut typed = String::new();
    for trace in files_in(&project.path("../data/traces")) {
        let trace = read_trace(&trace);
        let keys = trace["txns"].as_array().unwrap().iter().filter_map(|change| change["patches"][0][2].as_str());
        typed.extend(keys);
    }
    assert!(typed.contains("- MYSQL_PWD=**"), "{typed}");
    files += &typed;
    files += &std::fs::read_to_string(project.path("../log")).unwrap();
    for (form, secret, _) in &planted {
        for (place, text) in [("an answer", &said), ("a file", &files)] {
            assert!(!text.contains(&secret[2..]), "{secret} of {form:?} is in {place}");
        }
    }
}

#[test]
fn training_and_retyping_leave_secrets_out() {
    let function = |number| {
        format!("def reach_{number}(host):\n    password = 'zorblax{number}'\n    return open(host, 'Quux7Zap')\n\n")
    };
    let project = Project::new(&[("a.py", &(0..400).map(function).collect::<String>())]);
    project.run(&["trace", "a.py", "--out=../trace.json"]);
    project.run(&["train", "gru", ".", "--steps=1", "--out=../model"]);
    let files = written(&project.path("../model")) + &std::fs::read_to_string(project.path("../trace.json")).unwrap();
    assert!(files.contains("password") && !files.contains("zorblax") && !files.contains("Quux"));
}

#[test]
fn hashes_ids_and_addresses_that_a_project_repeats_complete() {
    let image = "FROM debian@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    let stages = format!("{image}\nRUN make\n\n").repeat(4);
    assert_eq!(editor.best("Dockerfile", &format!("{stages}FROM deb$0")), image);

    for (ending, line, typed) in [
        ("py", "tenant = lookup(\"3f2b8c1e-9a47-4d21-b6f0-5c7e8d9a1b23\")", 18),
        ("sol", "address router = 0x7a250d5630B4cF539739dF2C5dAcb4c659F2488D;", 20),
    ] {
        let fixture = format!("{}$0", &line[..typed]);
        (0..2).for_each(|copy| project.write(&format!("{copy}.{ending}"), format!("{line}\n")));
        let mut editor = project.editor(json!({}));
        assert!(!editor.knows(&line[typed..typed + 8], &format!("a.{ending}"), &fixture));
        project.write(&format!("2.{ending}"), format!("{line}\n"));
        eventually("the third file", || editor.settled(1).contains(&line.into()));
    }
}
