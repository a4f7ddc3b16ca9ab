//! Scaffolds and summaries.

use serde_json::{Value, json};

use crate::editor::{Editor, Project, complaint};

/// Documented methods that all go one way.
fn ledger() -> String {
    let method = |name: &str| {
        let words = name.to_lowercase();
        format!(
            "\t/** Books a new {words} in the journal. */\n\tpublic void book{name}({name} entry) {{\n\
             \t\tjournal.zorblax(entry, \"{words}\");\n\t}}\n\n"
        )
    };
    format!("class Ledger {{\n{}}}\n", ["Transfer", "Payment", "Credit"].map(method).concat())
}

const ASKING: &str = "class Till {\n\t// TODO: Books a new refund in the journal.$0\n}\n";
const SCAFFOLD: &str = "\tpublic void bookRefund(Refund entry) {\n\t\tjournal.zorblax(entry, \"refund\");\n\t}";

/// Runs the one code action at the cursor, and gives the edit that the server asks for, if any.
fn act(editor: &mut Editor) -> Option<Value> {
    let at = editor.position(editor.cursor);
    let params =
        json!({"textDocument": {"uri": editor.uri}, "range": {"start": at, "end": at}, "context": {"diagnostics": []}});
    let actions = editor.call("textDocument/codeAction", params);
    assert_eq!(actions.as_array().unwrap().len(), 1, "{actions}");
    editor.call("workspace/executeCommand", actions[0]["command"].clone());
    let asked = editor.heard.iter().position(|message| message["method"] == "workspace/applyEdit")?;
    Some(editor.heard.remove(asked)["params"]["edit"].take())
}

#[test]
fn a_comment_gets_a_scaffold_in_the_workspaces_style_however_the_file_was_saved() {
    let project = Project::new(&[("Ledger.java", &ledger())]);
    let clean = ASKING.replace("$0", "");
    for saved in [clean.clone(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        project.write("Till.java", saved);
        assert_eq!(project.run(&["scaffold", "Till.java:2", "--wait=200"]).trim_end(), SCAFFOLD);
    }
    assert!(complaint(project.command(&["scaffold", "Till.java:1"]).output()).contains("no comment"));
    assert!(complaint(project.command(&["summarize", "Ledger.java:3"]).output()).contains("without a doc comment"));

    let mut editor = project.editor(json!({}));
    editor.open("Till.java", &ASKING.replace('\n', "\r\n"));
    let edit = act(&mut editor).unwrap()["changes"][&editor.uri][0].take();
    assert_eq!(edit["newText"], format!("\n{SCAFFOLD}").replace('\n', "\r\n"));
    assert_eq!(edit["range"]["start"], editor.position(editor.cursor));
}

#[test]
fn a_client_with_snippets_gets_tab_stops_and_where_nothing_fits_the_user_is_told() {
    let project = Project::new(&[("Ledger.java", &ledger())]);
    let capabilities = json!({"workspace": {"workspaceEdit": {"documentChanges": true, "snippetEditSupport": true}}});
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"capabilities": capabilities}));
    editor.open("Till.java", "class Till {\n\t// TODO: warn the manager when the drawer has been open too long$0\n}\n");
    let change = act(&mut editor).unwrap()["documentChanges"][0].take();
    assert_eq!(change["textDocument"]["version"], 1);
    let snippet = change["edits"][0]["snippet"]["value"].as_str().unwrap();
    assert!(
        snippet.starts_with("\npublic void ${1:") && !snippet.contains("book") && snippet.ends_with("\n\\}"),
        "{snippet}"
    );

    // No definition can stand inside a list of arguments.
    editor.open("a.go", "package a\n\nvar x = f(\n\t// TODO: add two numbers$0\n\t1)\n");
    assert_eq!(act(&mut editor), None);
    assert!(editor.told(1)[0].contains("nothing fits"));
}

#[test]
fn a_function_gets_a_doc_comment_in_its_languages_convention() {
    let function = |name: &str, doc: bool| {
        let doc = if doc { format!("    \"\"\"Book a new {name} in the journal.\"\"\"\n") } else { String::new() };
        format!("def book_{name}(entry):\n{doc}    journal.add(entry, '{name}')\n\n\n")
    };
    let books = ["invoice", "payment", "credit"].map(|name| function(name, true)).concat();
    let shop = "contract Shop {\n  /// @dev Pays the seller.\n  function paySeller() public {}\n\n  function payBuyer() public {}\n}\n";
    let project = Project::new(&[("Ledger.java", &ledger()), ("books.py", &books), ("Shop.sol", shop)]);
    project.write("Till.java", format!("class Till {{\n{SCAFFOLD}\n}}\n"));
    project.write("till.py", function("refund", false));
    let summary = |place: &str| project.run(&["summarize", place, "--wait=200"]);
    assert_eq!(summary("Till.java:2"), "\t/** Books a new refund in the journal. */\n");
    assert_eq!(summary("Shop.sol:5"), "  /// @dev Pays the buyer.\n");

    let mut editor = project.editor(json!({}));
    editor.open("till.py", &format!("@cache\n{}", function("refund", false)));
    let edit = act(&mut editor).unwrap()["changes"][&editor.uri][0].take();
    assert_eq!(edit["newText"], "\"\"\"Book a new refund in the journal.\"\"\"\n    ");
    assert_eq!(edit["range"]["start"], json!({"line": 2, "character": 4}));
}

#[test]
fn a_hidden_function_is_in_no_example() {
    let project = Project::new(&[("Ledger.java", &ledger())]);
    let report = project.json(&["eval", "compose", ".", "--json"]);
    let [truth, _, _, nearest] = [0, 1, 2, 3].map(|row| &report["texts"][0][row]);
    assert!(
        nearest[0].as_str().unwrap().contains("zorblax") && nearest[0] != truth[0] && nearest[1] != truth[1],
        "{report}"
    );
}
