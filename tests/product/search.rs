//! Search, on the command line and in the server.

use serde_json::{Value, json};

use crate::editor::{Editor, Project, complaint, eventually, files_in, library};

const TOOLS: &str = "def erase(path):\n    os.remove(path)\n\n\ndef greet(name):\n    print('hello', name)\n";
const SHOP: &str = "contract Shop {\n    /// @notice Pays the buyer back\n    function refund(uint id) public {}\n}\n";
const REPORT: &str = "SELECT 1;\n\nSELECT avg(salary)\nFROM employee;\n";

fn project() -> Project {
    Project::new(&[("src/tools.py", TOOLS), ("Shop.sol", SHOP), ("report.sql", REPORT)])
}

fn names(editor: &mut Editor, query: &str) -> Vec<String> {
    let found = editor.call("workspace/symbol", json!({"query": query}));
    found.as_array().unwrap().iter().map(|symbol| symbol["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_description_finds_code_that_shares_no_word_with_it_however_the_file_was_saved() {
    let project = project();
    let first = |query: &str| project.run(&["search", query, "-n", "1"]);
    assert_eq!(first("delete a file"), "src/tools.py:1\n    def erase(path):\n        os.remove(path)\n");
    assert!(first("mean wage of the staff").starts_with("report.sql:3\n"));
    assert!(first("pay the buyer back").starts_with("Shop.sol:3  Pays the buyer back\n"));
    for saved in [format!("\u{feff}{}", TOOLS.replace('\n', "\r\n")), TOOLS.replace('\n', "\r")] {
        project.write("src/tools.py", saved);
        let found = project.json(&["search", "say hello", "src", "--json"]);
        let hit = &found["hits"][0];
        assert_eq!([&hit["path"], &hit["line"], &found["semantic"]], [&json!("src/tools.py"), &json!(5), &json!(true)]);
        assert_eq!(
            (&hit["excerpt"], &hit["highlights"][0]["start"]),
            (&json!("def greet(name):\n    print('hello', name)"), &json!(28))
        );
    }
    assert!(complaint(project.command(&["search", "a b", "nowhere"]).output()).contains("nowhere"));
    assert!(complaint(project.command(&["search", "?!"]).output()).contains("no words"));
    assert!(
        complaint(project.command(&["search", "a b", "--set=memory.enabled=false"]).output())
            .contains("memory.enabled")
    );
}

#[test]
fn the_server_follows_edits_and_the_disk_and_keeps_secrets_out() {
    let project = project();
    project.write(".gitignore", "ignored.py\n");
    project.write("ignored.py", "def zebra_stripes():\n    pass\n");
    project.write("keys.py", "def zebra_login():\n    password = 'hunter22'\n    return 1\n");
    let mut editor = project.editor(json!({"model": "gru"}));
    editor.open("ignored.py", "def zebra_stripes():\n    pass\n");
    assert!(names(&mut editor, "erase").is_empty());
    eventually("the vectors", || names(&mut editor, "delete a file").first().is_some_and(|name| name == "erase"));
    let found = editor.call("attune/search", json!({"query": "zebra stripes password"})).to_string();
    assert!(found.contains("zebra_login") && !found.contains("stripes") && !found.contains("hunter22"), "{found}");

    editor.open("src/tools.py", &TOOLS.replace("def greet", "x = '😀'; $0\ndef greet"));
    editor.type_in("\ndef café_rotate_image(): pass");
    let symbol = editor.call("workspace/symbol", json!({"query": "rotate the image"}))[0].take();
    let range = json!({"start": {"line": 5, "character": 4}, "end": {"line": 5, "character": 21}});
    assert_eq!(symbol["location"], json!({"uri": editor.uri, "range": range}));
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri}}));
    let left = names(&mut editor, "rotate the image or greet");
    assert!(left.contains(&"greet".into()) && !left.concat().contains("rotate"), "{left:?}");

    project.write("new/audio.go", "package a\n\nfunc MuteSpeaker() {}\n");
    std::fs::remove_file(project.path("Shop.sol")).unwrap();
    eventually("the new file", || {
        names(&mut editor, "mute the speaker").first().is_some_and(|name| name == "MuteSpeaker")
    });
    eventually("the deletion", || !names(&mut editor, "pay the buyer back").contains(&"refund".into()));
}

#[test]
fn it_costs_nothing_until_it_is_used_matches_words_with_no_encoder_and_caches_only_saved_text() {
    let project = project();
    let serve = |cache: Option<&str>| {
        let mut command = project.command(&["serve", "--set=model=gru", "--set=offline=true"]);
        command.env("ORT_DYLIB_PATH", library()).envs(cache.map(|cache| ("ATTUNE_CACHE_DIR", project.path(cache))));
        Editor::start(&project, command, json!({}))
    };
    let mut editor = serve(Some("../cache"));
    editor.best("a.py", "def unsaved_wombat():\n    return$0");
    assert!(files_in(&project.path("../cache")).is_empty());
    eventually("the fault", || names(&mut editor, "remove a path") == ["erase"] && !editor.told(0).is_empty());
    assert_eq!(editor.call("attune/search", json!({"query": "unsaved wombat"}))["semantic"], false);
    assert!(editor.told(1).concat().contains("search matches only words"));

    let stored = files_in(&project.path("../cache/search"));
    let mut bytes = std::fs::read(&stored[0]).unwrap();
    assert!(
        String::from_utf8_lossy(&bytes).contains("os.remove") && !String::from_utf8_lossy(&bytes).contains("wombat")
    );
    drop(editor);
    let at = bytes.windows(5).position(|part| part == b"erase").unwrap();
    bytes[at] ^= 1;
    std::fs::write(&stored[0], bytes).unwrap();
    assert_eq!(names(&mut serve(Some("../cache")), "remove a path"), ["erase"]);
}

/// Pairs in which each colour is described by an animal, which no pretrained model could know.
fn private_pairs(things: &[&str]) -> String {
    let code = [("otter", "red"), ("heron", "blue"), ("viper", "green"), ("bison", "yellow")];
    let pairs = things.iter().flat_map(|thing| {
        code.map(|(animal, colour)| json!({"query": format!("the {animal} {thing}"), "code": format!("SELECT {colour} FROM {thing}")}))
    });
    pairs.map(|pair| format!("{pair}\n")).collect()
}

#[test]
fn fine_tuning_learns_a_private_vocabulary_from_a_pairs_file_or_from_doc_comments() {
    let taught = "car house ship train table chair lamp road river shoe hat door wall book phone clock bridge \
                  tower field cloud stone spoon plate glass shirt boat plane truck desk bed";
    let (taught, asked) = (taught.split(' ').collect::<Vec<_>>(), ["garden", "window", "bottle"]);
    let (train, test) = (private_pairs(&taught), private_pairs(&asked));
    let project = Project::new(&[
        ("../train.jsonl", &train),
        ("../test.jsonl", &format!("\u{feff}{}\r\n", test.replace('\n', "\r\n"))),
    ]);
    let eval = |more: &[&str]| project.json(&[&["eval", "search", "--json", "--test", "../test.jsonl"], more].concat());
    let (before, after) = (eval(&[]), eval(&["--train", "../train.jsonl"]));
    assert!(before["acc_at_1"].as_f64() < Some(0.6) && after["acc_at_1"].as_f64() > Some(0.9), "{before} {after}");

    let as_sql = |pairs: &str, documented: bool| -> String {
        let pairs = pairs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let comment =
            |pair: &Value| if documented { format!("-- {}\n", pair["query"].as_str().unwrap()) } else { String::new() };
        pairs.map(|pair| format!("{}{};\n", comment(&pair), pair["code"].as_str().unwrap())).collect()
    };
    project.write("asked.sql", as_sql(&test, false));
    let right = |more: &[&str]| {
        let answers = ["otter", "heron", "viper", "bison"].map(|animal| {
            let found =
                project.json(&[&["search", "--json", "-n", "200", &format!("the {animal} garden")], more].concat());
            found["hits"].as_array().unwrap().iter().find(|hit| hit["path"] == "asked.sql").unwrap()["line"].clone()
        });
        answers == [1, 2, 3, 4].map(Value::from)
    };
    assert!(right(&["--pairs", "../train.jsonl"]));
    project.write("taught.sql", as_sql(&train, true));
    assert!(right(&[]) && !right(&["--set=search.learn=false"]));
}

#[test]
fn ties_count_against_us_and_a_bad_line_is_named_by_its_number() {
    let twin = "{\"query\": \"add numbers\", \"code\": \"def add(a, b): return a + b\"}\n";
    let project = Project::new(&[("twins.jsonl", &twin.repeat(2))]);
    let report = project.json(&["eval", "search", "--json", "--test", "twins.jsonl", "--ablation"]);
    assert_eq!([&report["mrr"], &report["acc_at_1"], &report["acc_at_5"]], [0.5, 0.0, 1.0]);
    assert!(report["rows"].as_array().unwrap().iter().all(|row| row["mrr"] == 0.5));
    for (bad, named) in
        [("{\"query\": \"a\"}", "`code`"), ("{\"query\": \" \", \"code\": \"b\"}", "empty"), ("[1", "object")]
    {
        project.write("bad.jsonl", format!("{twin}\n{bad}\n"));
        let said = complaint(project.command(&["eval", "search", "--test", "bad.jsonl"]).output());
        assert!(said.contains("bad.jsonl:3") && said.contains(named), "{said}");
    }
}
