//! Each limit, tried under a cap on memory and on CPU time.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::editor::{BINARY, CALLER, Editor, Project, uses};

#[expect(dead_code, reason = "not every limit is tried here")]
#[path = "../../src/base/limits.rs"]
mod stated;

fn capped(project: &Project) -> Editor<'_> {
    let mut command = project.program("sh");
    command.args(["-c", "ulimit -d 2000000 && ulimit -t 120 && exec \"$0\" serve", BINARY]);
    Editor::start(project, command, json!({}))
}

#[test]
fn a_huge_file_and_a_huge_line_are_refused_and_the_others_work() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    editor.open("huge.py", &"value = 1\n".repeat(10_000_000));
    assert!(editor.lines(1).is_empty());
    editor.open("wide.js", &format!("{}$0\nlet a", "f(1);".repeat(200_000)));
    assert!(editor.settled(1).is_empty());
    editor.open("grown.py", "$0");
    editor.type_in(&"\n".repeat(stated::DOCUMENT_BYTES + 1));
    let told = editor.told(3).concat();
    assert!(
        ["huge.py gets no completions", "wide.js: the line is longer", "grown.py gets no"]
            .iter()
            .all(|cause| told.contains(cause)),
        "{told}"
    );
    let largest = format!("{}\n{}import numpy as$0", "f(1);".repeat(200_000), "import os\n".repeat(700_000));
    assert_eq!(editor.best("largest.py", &largest), "import numpy as np");
    assert!(
        editor
            .best("longest.py", &format!("sizes = [{}1, 2$0", "1, 2, ".repeat(stated::LINE_BYTES / 7)))
            .starts_with("sizes")
    );
}

#[test]
fn any_depth_of_nesting_is_served() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    let fixture = format!("x = (\n{}1\n{})\nimport os\nimport numpy as$0", "(\n".repeat(50_000), ")\n".repeat(50_000));
    assert_eq!(editor.best("deep.py", &fixture), "import numpy as np");
    editor.lines(2);
    assert!(editor.has_my_text());
}

#[test]
fn documents_past_the_limit_are_refused_with_one_message() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    (0..stated::OPEN_DOCUMENTS + 1_000)
        .for_each(|number| editor.open(&format!("untitled:{number}"), "import numpy as$0"));
    let told = editor.told(1);
    assert!(told.len() == 1 && told[0].contains("documents are open"), "{told:?}");
    editor.switch("untitled:0");
    assert_eq!(editor.settled(1)[0], "import numpy as np");
}

#[test]
fn a_workspace_over_the_limit_keeps_the_nearest_files_and_skips_huge_ones() {
    let project = Project::new(&[
        ("z/books.py", &uses("zorblax_quota")),
        ("z/huge.py", &(uses("frobnitz") + &"\n".repeat(stated::INDEXED_FILE_BYTES))),
    ]);
    // Blank lines count against the limit and cost nothing to index.
    let (count, blank) = (
        stated::WORKSPACE_BYTES / stated::INDEXED_FILE_BYTES + 5,
        format!("{}\n", " ".repeat(255)).repeat(stated::INDEXED_FILE_BYTES / 256),
    );
    (0..count).for_each(|number| project.write(&format!("a/{number}.py"), &blank));
    let mut editor = capped(&project);
    assert_eq!(editor.best("z/a.py", CALLER), "    total = ledger.zorblax_quota(year)");
    assert!(!editor.knows("frobnitz", "z/a.py", CALLER));
    assert!(editor.status()["indexedFiles"].as_u64().unwrap() < count as u64);
}

fn code_action(editor: &mut Editor) -> u64 {
    let at = editor.position(editor.cursor);
    let params =
        json!({"textDocument": {"uri": editor.uri}, "range": {"start": at, "end": at}, "context": {"diagnostics": []}});
    editor.request("textDocument/codeAction", params)
}

#[test]
fn moving_about_in_a_large_file_and_text_that_parses_slowly_stay_within_the_caps() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    editor.open("rows.sql", &format!("INSERT INTO t VALUES\n{}", "(1, 'abc', 2.5),\n".repeat(120_000)));
    for step in 0..20 {
        editor.cursor = step * 1_000;
        let id = code_action(&mut editor);
        editor.notify("$/cancelRequest", json!({"id": id}));
    }
    // Parsed to their ends, these would take many times the cap on CPU time.
    let comments = format!("def first():$0\n    return 1\n{}", "    # a note\n".repeat(100_000));
    for (name, text) in [("notes.py", comments), ("Open.java", format!("$0{}", "{\n".repeat(900_000)))] {
        editor.open(name, &text);
        let id = code_action(&mut editor);
        assert!(editor.reply(id)["result"].is_array());
    }
    assert_eq!(editor.best("a.py", "import numpy as$0"), "import numpy as np");
}

#[test]
fn a_change_of_very_many_edits_is_applied_within_the_caps() {
    let project = Project::new(&[]);
    let (mut editor, count) = (capped(&project), 100_000);
    editor.open("a.py", &"value = 1\n".repeat(count));
    let change = |line| json!({"range": {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 5}}, "text": "é"});
    let changes: Vec<Value> = (0..count).map(change).collect();
    editor.notify(
        "textDocument/didChange",
        json!({"textDocument": {"uri": editor.uri, "version": 2}, "contentChanges": changes}),
    );
    editor.text = "é = 1\n".repeat(count);
    assert!(editor.has_my_text());
}

#[test]
fn a_query_and_a_message_past_their_limits_are_named() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    for method in ["attune/search", "workspace/symbol"] {
        let id = editor.request(method, json!({"query": "a b ".repeat(stated::QUERY_BYTES)}));
        assert!(editor.reply(id)["error"]["message"].as_str().unwrap().contains("limit"));
    }
    let (input, length) = (editor.input.as_mut().unwrap(), stated::MESSAGE_BYTES + 1);
    write!(input, "Content-Length: {length}\r\n\r\n").unwrap();
    std::io::copy(&mut std::io::repeat(b' ').take(length), input).unwrap();
    assert!(editor.reply(Value::Null)["error"]["message"].as_str().unwrap().contains("larger than the limit"));
    assert_eq!(editor.best("a.py", "import numpy as$0"), "import numpy as np");
}
