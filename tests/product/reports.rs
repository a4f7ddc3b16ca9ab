//! What the server says of itself is true: its status, the doctor, the counts, explanations and refusals.

use serde_json::{Value, json};

use crate::editor::{CALLER, Editor, Project, files_in, read_trace, uses};

fn reason(editor: &mut Editor, name: &str, language: &str) -> Value {
    let document = json!({"uri": editor.project.uri(name), "languageId": language, "version": 1, "text": ""});
    editor.notify("textDocument/didOpen", json!({"textDocument": document}));
    let mut status = editor.call("attune/documentStatus", json!({"textDocument": document}));
    assert_eq!(status["suggests"], status["reason"].is_null());
    status["reason"].take()
}

fn refusal(editor: &mut Editor, method: &str, params: Value) -> String {
    let id = editor.request(method, params);
    editor.reply(id)["error"]["message"].as_str().unwrap().into()
}

#[test]
fn the_status_and_the_doctor_say_what_will_happen_in_a_document() {
    let project =
        Project::new(&[("../config.toml", "disabled_languages = [\"python\"]\n"), ("a.py", ""), (".env", "")]);
    let mut editor = project.editor(json!({"disabled_languages": ["javascript"]}));
    for (name, language, expected) in [
        ("a.py", "python", json!("language")),
        ("a.js", "javascript", json!("language")),
        ("a.tsx", "typescriptreact", Value::Null),
        (".env", "dotenv", json!("secret")),
    ] {
        assert_eq!(reason(&mut editor, name, language), expected, "{name}");
    }
    let doctor = |file: &str| String::from_utf8(project.command(&["doctor", file]).output().unwrap().stdout).unwrap();
    assert!(doctor("a.py").contains("disabled_languages") && doctor(".env").contains("holds secrets"));

    project.write("../config.toml", "enabled = false\n");
    assert_eq!(reason(&mut project.editor(json!({})), "a.rs", "rust"), "paused");
    assert!(doctor("a.py").contains("`enabled`"));
}

#[test]
fn a_wrong_key_in_the_config_file_is_named_and_the_others_apply() {
    let project = Project::new(&[("../config.toml", "min_confidenc = 0.3\ndisabled_languages = [\"go\"]\n")]);
    let mut editor = project.editor(json!({}));
    assert!(editor.told(1)[0].contains("min_confidenc"));
    assert_eq!([reason(&mut editor, "a.go", "go"), reason(&mut editor, "a.c", "c")], [json!("language"), Value::Null]);
}

#[test]
fn a_paused_server_gives_that_as_its_reason() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({"enabled": false}));
    editor.open("a.py", "# TODO: close the books$0\n");
    for method in ["attune/explain", "attune/scaffold", "attune/search"] {
        let mut params = editor.here(1);
        params["query"] = "close the books".into();
        let said = refusal(&mut editor, method, params);
        assert!(said.contains("paused") && !said.contains("secret"), "{said}");
    }
}

#[test]
fn undo_redo_and_the_editors_own_menu_save_nothing() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    let counts = |editor: &mut Editor| editor.call("attune/statistics", Value::Null)["sinceStart"].take();
    editor.open("a.py", &(uses("zorblax_quota") + CALLER));
    editor.settled(2);
    let start = editor.cursor;
    for _ in 0..4 {
        editor.edit(start, editor.cursor, "");
        editor.type_in("zorblax_quota(year)");
    }
    assert_eq!(counts(&mut editor), json!({"shown": 1, "accepted": 1, "charactersSaved": 19}));

    editor.open("b.py", &(uses("zorblax_quota") + &CALLER.replace("$0", "zo$0")));
    editor.settled(2);
    editor.edit(editor.cursor - 2, editor.cursor, "zorblax_quota");
    assert_eq!(counts(&mut editor), json!({"shown": 2, "accepted": 1, "charactersSaved": 19}));
}

#[test]
fn a_plugin_that_reports_its_use_is_counted_by_its_reports_alone() {
    let project = Project::new(&[]);
    let capabilities = json!({"experimental": {"attuneReportsUse": true}, "textDocument": {"inlineCompletion": {}}});
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"capabilities": capabilities}));
    editor.open("a.py", &(uses("zorblax_quota") + CALLER));
    editor.settled(2);
    assert_eq!(editor.call("attune/statistics", Value::Null)["sinceStart"]["shown"], 0);
    editor.notify("attune/shown", json!({"textDocument": {"uri": editor.uri}}));
    for part in ["zorblax_quota", "(year)"] {
        editor.notify("attune/accepted", json!({"textDocument": {"uri": editor.uri}, "characters": part.len()}));
        editor.type_in(part);
    }
    let counts = editor.call("attune/statistics", Value::Null)["sinceStart"].take();
    assert_eq!(counts, json!({"shown": 1, "accepted": 1, "charactersSaved": 19}));
}

#[test]
fn explain_is_about_the_suggestion_on_the_screen_within_80_columns() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("a.py", &(uses(&"zorblax_quota_".repeat(8)) + CALLER));
    editor.settled(1);
    let mut params = editor.here(1);
    params["text"] = "wombat()".into();
    let explained = editor.call("attune/explain", params);
    let (report, tokens) =
        (explained["report"].as_str().unwrap(), explained["explanation"]["tokens"].as_array().unwrap());
    assert!(tokens.iter().map(|token| token["text"].as_str().unwrap()).collect::<String>().contains("wombat()"));
    assert!(report.contains("ledger.wombat()") && report.lines().all(|line| line.chars().count() <= 80), "{report}");
}

#[test]
fn the_document_that_the_user_went_back_to_is_recorded() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("first.py", "one = 1\n");
    editor.open("second.py", "two = 2\n");
    let record = json!({"command": "attune.record", "arguments": [{"textDocument": {"uri": project.uri("first.py")}}]});
    editor.call("workspace/executeCommand", record);
    let trace = read_trace(&files_in(&project.path("../data/traces"))[0]);
    assert_eq!(trace["startContent"], "one = 1\n");
}

#[test]
fn the_html_report_names_its_project_model_and_date_and_explains_its_intervals() {
    let project = Project::new(&[("<b>ooks/a.py", &uses("zorblax_quota").repeat(3))]);
    project.run(&["eval", "holes", "<b>ooks", "--lines=2", "--set=model=gru", "--html=../report.html"]);
    let page = std::fs::read_to_string(project.path("../report.html")).unwrap();
    let year = jiff::Timestamp::now().strftime("<dd>%Y-").to_string();
    for part in ["<dd>&lt;b&gt;ooks</dd>", "<dd>gru, on cpu</dd>", &year, "95% interval"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn escape_codes_reach_the_terminal_as_text() {
    let line = "print(\"\u{1b}]0;title\u{7}\", total)\n";
    let project = Project::new(&[("a.py", &format!("{line}step()\n").repeat(4))]);
    for arguments in
        [&["complete", "a.py:7:22"][..], &["complete", "a.py:7:22", "--explain"], &["complete", "a.py:7:4"]]
    {
        let printed = project.run(arguments);
        assert!(printed.contains("print(") && !printed.contains(['\u{1b}', '\u{7}']), "{printed:?}");
    }
}
