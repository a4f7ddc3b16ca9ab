//! What is suggested.

use serde_json::json;

use crate::editor::{CALLER, Editor, Project, eventually, uses};

#[test]
fn a_rare_name_from_below_the_cursor_is_completed_by_adaptation_alone() {
    let (project, fixture) = (Project::new(&[]), format!("{CALLER}\n{}", uses("zorblax_quota")));
    let mut editor = project.editor(json!({"memory": {"enabled": false}}));
    assert!(editor.best("a.py", &fixture).contains("ledger.zorblax_quota"));
    editor.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": {"attune": {"memory.enabled": false, "adapt.steps": 0}}}),
    );
    assert!(!editor.knows("zorblax", "a.py", &fixture));
}

#[test]
fn deleted_text_is_forgotten_at_once() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    assert!(editor.best("a.py", &format!("{CALLER}\n{}", uses("zorblax_quota"))).contains("zorblax_quota"));
    let cursor = editor.cursor;
    editor.edit(CALLER.len() - 2, editor.text.len(), "");
    editor.cursor = cursor;
    assert!(!editor.lines(1).concat().contains("zorblax"));
}

#[test]
fn the_memory_follows_the_disk_and_open_buffers_override_it() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    let mut editor = project.editor(json!({}));
    assert_eq!(editor.best("a.py", CALLER), "    total = ledger.zorblax_quota(year)");

    editor.open("books.py", "");
    editor.type_in(&uses("frobnitz_tally"));
    assert!(!editor.knows("zorblax", "a.py", CALLER));
    assert_eq!(editor.lines(1)[0], "    total = ledger.frobnitz_tally(year)");
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": project.uri("books.py")}}));
    assert_eq!(editor.settled(1)[0], "    total = ledger.zorblax_quota(year)");

    std::fs::remove_file(project.path("books.py")).unwrap();
    project.write("new/deep/books.py", uses("wibblet_sum"));
    eventually("the branch switch", || editor.settled(1)[0] == "    total = ledger.wibblet_sum(year)");
    assert!(!editor.knows("zorblax", "a.py", CALLER));
}

#[test]
fn suggestions_fit_what_is_typed_and_what_follows() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (typed, line) in [
        ("print($0)", "print(describe(order));"),
        ("String name = items[\"$0\"]", "String name = items[\"customer\"];"),
        ("call(first, $0, third);", "call(first, second, third);"),
        ("Resolver resolver = new StandardProp$0", "Resolver resolver = new StandardPropertyResolver();"),
        ("int limit = $0", "int limit = maximum + 1;"),
        ("String s = \"(μm) 😀\" + $0", "String s = \"(μm) 😀\" + 単位;"),
    ] {
        let method =
            |name: &str, line: &str| format!("\tvoid {name}() {{\n\t\tbegin();\n\t\t{line}\n\t\tend();\n\t}}\n");
        let class = |last: &str| {
            format!("class A {{\n{}{}{}{last}}}\n", method("a", line), method("b", line), method("c", line))
        };
        assert_eq!(editor.best("A.java", &class(&method("d", typed))), format!("\t\t{line}"));
        assert_eq!(editor.lines(2), [format!("\t\t{line}")]);
        for indent in ["", "\t", "\t\t"].into_iter().filter(|_| typed.starts_with("print")) {
            let blank = method("d", "$0").replace("\t\t$0", &format!("{indent}$0"));
            assert_eq!(editor.best("A.java", &class(&blank)), format!("\t\t{line}"));
        }
    }
}

#[test]
fn an_explicit_request_gives_distinct_lines_in_any_kind_of_file() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("untitled:Untitled-1", "Yesterday we went to the coast.\nThere my sister saw a $0");
    assert!(editor.settled(2).is_empty(), "nothing is likely enough to show unasked");
    let lines = editor.lines(1);
    assert!(lines.len() == 3 && lines[0] != lines[1] && lines[1] != lines[2], "{lines:?}");
}

#[test]
fn a_line_is_carried_on_by_analogy_with_one_below() {
    let project = Project::new(&[]);
    let case = |name: &str, call: &str| format!("\t\tcase {name}: return {call};\n");
    let cases = [("ZORB_LAX", "$0"), ("TOP_LEFT", "readTopLeft(in)"), ("LOW_SIDE", "readLowSide(in)")];
    let cases = cases.map(|(name, call)| case(name, call)).concat().replace("$0;", "$0");
    let fixture =
        format!("class A {{\n\tint f(Kind kind, Input in) {{\n\t\tswitch (kind) {{\n{cases}\t\t}}\n\t}}\n}}\n");
    assert_eq!(project.editor(json!({})).best("A.java", &fixture), "\t\tcase ZORB_LAX: return readZorbLax(in);");
}

#[test]
fn the_next_line_is_not_repeated() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({"min_confidence": 0.05}));
    let block = "def f(ledger):\n    check(ledger)\n    ledger.close()\n\n";
    editor.open(
        "a.py",
        &format!("{}def f(ledger):\n    check(ledger)\n    ledger.$0\n    ledger.close()\n", block.repeat(4)),
    );
    assert!(![editor.settled(2), editor.lines(1)].concat().contains(&"    ledger.close()".into()));
}

#[test]
fn a_suggestion_stays_while_it_is_typed_and_goes_for_good_when_dismissed() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    let mut editor = project.editor(json!({}));
    editor.open("a.py", &CALLER.replace("$0", "zor$0"));
    let shown = editor.settled(2);
    assert_eq!(shown, ["    total = ledger.zorblax_quota(year)"]);
    for key in ["b", "l", "a", "x", "_"] {
        editor.type_in(key);
        assert_eq!(editor.lines(2), shown);
        assert_eq!(editor.call("attune/statistics", json!(null))["lastAnswer"]["prompt_ms"], 0.0);
    }
    editor.notify("attune/dismiss", json!({"textDocument": {"uri": editor.uri}}));
    assert!(editor.lines(2).is_empty());
    editor.type_in("q");
    assert!(editor.lines(2).is_empty());
    assert_eq!(editor.lines(1)[0], shown[0]);
}

#[test]
fn after_a_rename_the_old_name_is_not_offered_though_another_file_still_has_it() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    let mut editor = project.editor(json!({}));
    assert!(editor.best("a.py", &format!("{CALLER}\nlimit = book.zorblax_quota\n")).contains("zorblax_quota"));
    let (cursor, old) = (editor.cursor, editor.text.find("zorblax_quota").unwrap());
    editor.edit(old, old + "zorblax_quota".len(), "yearly_quota");
    editor.cursor = cursor;
    assert!(![editor.settled(1), editor.lines(2)].concat().concat().contains("zorblax_quota"));
}

#[test]
fn a_client_with_no_inline_completion_gets_a_menu_and_its_acceptance_is_counted() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    assert!(project.editor(json!({})).capabilities["completionProvider"].is_null());
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"capabilities": {}}));
    assert_eq!(editor.capabilities["completionProvider"]["triggerCharacters"], json!([" ", "(", "."]));
    editor.open("a.py", &CALLER.replace("$0", "zo$0"));
    editor.settle();
    let menu = editor.call("textDocument/completion", editor.here(1));
    let item = &menu["items"][0];
    assert_eq!(
        (&menu["isIncomplete"], &item["label"], &item["filterText"]),
        (&json!(true), &json!("zorblax_quota(year)"), &json!("zo"))
    );
    assert_eq!(
        editor.accepted(&item["textEdit"]["range"], &item["textEdit"]["newText"]),
        "    total = ledger.zorblax_quota(year)"
    );

    editor.edit(editor.cursor - 2, editor.cursor, "zorblax_quota(year)");
    editor.call("shutdown", json!(null));
    assert_eq!(project.run(&["statistics"]), "1 suggestions shown, 1 accepted, 17 characters saved\n");
}

#[test]
fn pausing_and_language_switches_apply_live_and_a_wrong_setting_is_named() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("a.py", "import numpy as$0");
    for (settings, offered) in [
        (json!({"enabled": false}), false),
        (json!({}), true),
        (json!({"budget": 5, "disabled_languages": ["python"]}), false),
    ] {
        editor.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        assert_eq!(!editor.settled(1).is_empty(), offered);
    }
    assert_eq!(editor.told(1), ["attune: unknown setting `budget`; the nearest is `budget_ms`"]);
}
