//! Suggestions that would be wrong on their face.

use serde_json::json;

use crate::editor::{CALLER, Project, uses};

#[test]
fn names_cross_languages_and_syntax_does_not() {
    let project = Project::new(&[]);
    for number in 0..5 {
        let line = "result = fetch_profile(user, cached=False, timeout=None)";
        project.write(&format!("{number}.py"), format!("def load_{number}(user):\n    {line}\n"));
    }
    let mut editor = project.editor(json!({}));
    editor.open("a.ts", "function load(user: User) {\n    result = fetch$0\n}\n");
    let lines = [editor.settled(1), editor.lines(2)].concat();
    assert!(lines.iter().all(|line| !line.contains("=False") && !line.contains("=None")), "{lines:?}");
    assert!(editor.best("b.ts", "result = fetch_p$0").contains("fetch_profile"));
}

#[test]
fn the_training_datas_masks_are_offered_only_where_the_project_has_them() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for fixture in
        ["__author__ = \"$0", "ADMIN_EMAIL = \"$0", "API_KEY = \"$0", "password = '$0", "# Copyright 2019 $0"]
    {
        editor.open("a.py", fixture);
        let lines = editor.settled(1).concat();
        assert!(["<NAME", "<EMAIL", "<KEY", "<PASSWORD"].iter().all(|mask| !lines.contains(mask)), "{lines}");
    }
    let usage = "print(\"usage: greet <NAME>\")";
    assert_eq!(
        editor.best("b.py", &format!("{}print(\"usage: greet $0", format!("{usage}\nstep()\n").repeat(3))),
        usage
    );
}

#[test]
fn an_import_a_key_or_a_declaration_is_not_repeated() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (file, fixture, repeat) in [
        ("a.py", "import logging\nimport log$0", "import logging"),
        ("a.c", "#include <stdlib.h>\n#include <stdl$0", "#include <stdlib.h>"),
        ("a.rs", "use std::collections::HashMap;\nuse std::fmt;\nuse std::coll$0", "use std::collections::HashMap;"),
        ("a.yml", "server:\n  timeout_seconds: 30\n  timeo$0", "  timeout_seconds: 30"),
        ("A.java", "class A {\n    private int zorblax;\n    private int zor$0\n}", "    private int zorblax;"),
    ] {
        editor.open(file, fixture);
        let lines = [editor.settled(1), editor.lines(2)].concat();
        assert!(!lines.contains(&repeat.into()), "{lines:?}");
    }
}

#[test]
fn the_code_that_follows_is_not_repeated() {
    let project = Project::new(&[]);
    let function = |name: &str, lead: &str| {
        format!("def {name}(db):\n{lead}    cursor = db.open_cursor()\n    return cursor.{name}()\n\n")
    };
    let others = ["first", "last", "count"].map(|name| function(name, "")).concat();
    let mut editor = project.editor(json!({}));
    editor.open("a.py", &(others + &function("every", "    $0\n    # Read them all.\n")));
    let lines = [editor.settled(1), editor.lines(2)].concat();
    assert!(lines.iter().all(|line| !line.contains("cursor = db")), "{lines:?}");
}

#[test]
fn an_accept_that_is_taken_back_is_dismissed() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("a.py", &(uses("zorblax_quota") + CALLER));
    assert_eq!(editor.settled(2), ["    total = ledger.zorblax_quota(year)"]);
    let start = editor.cursor;
    editor.type_in("zorblax_quota(year)");
    editor.edit(start, editor.cursor, "");
    assert!(!editor.settled(2).concat().contains("zorblax"));
    assert!(editor.lines(1)[0].contains("zorblax_quota"));
}

#[test]
fn only_the_dismissed_suggestion_stays_dismissed() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    let constants =
        ["one", "two", "three"].map(|name| format!("export const {name} = makeZorblax(options);\n")).concat();
    editor.open("a.ts", &format!("{constants}exp$0"));
    assert!(editor.settled(2)[0].starts_with("export const"));
    editor.notify("attune/dismiss", json!({"textDocument": {"uri": editor.uri}}));
    editor.type_in("o");
    assert!(editor.settled(2).is_empty());
    "rt const fourth = make".chars().for_each(|key| editor.type_in(&key.to_string()));
    assert_eq!(editor.settled(2), ["export const fourth = makeZorblax(options);"]);
}

#[test]
fn a_line_is_not_cut_at_the_wrong_sign() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (file, line, typed) in [
        ("a.ts", "// (Mary's copy)", "// (Ma$0)"),
        ("a.cpp", "std::array<int, cfg->size> a;", "std::array<in$0> a;"),
        ("b.ts", "let a: Map<string, (b: B) => void> = none;", "let a: Map<str$0> = none;"),
        ("a.py", "print(\"a) b\", total)", "print($0)"),
    ] {
        editor.open(file, &format!("{}{typed}", format!("{line}\nstep();\n").repeat(4)));
        assert_eq!(editor.settled(1)[0], line);
    }
    editor.open("c.ts", "const parts = text.split('(');\nconst more = text.sp$0;");
    let lines = [editor.settled(1), editor.lines(2)].concat();
    assert!(
        lines[0].starts_with("const more = text.split(") && !lines.contains(&"const more = text.split;".into()),
        "{lines:?}"
    );
}

#[test]
fn a_line_that_is_started_at_column_zero_gets_the_files_indent() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (file, opener, line, closer) in
        [("a.html", "<ul>", "    <li>Home page</li>", "</ul>"), ("a.rb", "def check", "  ledger.verify(year)", "end")]
    {
        let block = |line: &str| format!("{opener}\n{line}\n{closer}\n\n");
        assert_eq!(editor.best(file, &(block(line).repeat(4) + &block("$0"))), line);
    }
}

#[test]
fn a_bracket_that_the_editor_closes_while_a_suggestion_is_typed_is_kept() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    let head = "describe('names', () => {";
    assert_eq!(editor.best("a.ts", &(format!("{head}\n  step();\n}});\n").repeat(4) + "desc$0")), head);
    editor.type_in("ribe()");
    editor.cursor -= 1;
    let lines = editor.lines(2);
    assert!(lines[0].starts_with("describe('names'") && lines[0].ends_with(')'), "{lines:?}");
}
