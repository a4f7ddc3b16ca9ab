//! Keeping the text right, and answering every request.

use serde_json::{Value, json};

use crate::editor::{Editor, Project};

#[test]
fn after_any_edits_in_any_encoding_the_text_equals_the_editors() {
    let project = Project::new(&[]);
    let pieces = ["a", "é", "😀", "語", "\n", "\r\n", "\r", "\u{2028}", "\x0c", "\t", "(", " ", "\u{feff}", "\0"];
    for (seed, encoding) in (0..).zip(["utf-8", "utf-16", "utf-32"]) {
        let capabilities = json!({"general": {"positionEncodings": ["utf-7", encoding]}});
        let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"capabilities": capabilities}));
        assert_eq!(editor.capabilities["positionEncoding"], encoding);
        editor.open("a.java", "");
        let (mut random, mut asked) = (fastrand::Rng::with_seed(seed), Vec::new());
        for round in 0..1000 {
            let text = &editor.text;
            let places: Vec<usize> = (0..=text.len())
                .filter(|&at| {
                    text.is_char_boundary(at) && !(text[..at].ends_with('\r') && text[at..].starts_with('\n'))
                })
                .collect();
            let first = random.usize(..places.len());
            let inserted: String = (0..random.usize(..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            editor.edit(places[first], places[random.usize(first..places.len().min(first + 3))], &inserted);
            asked.push(editor.request("textDocument/inlineCompletion", editor.here(2)));
            if round % 3 == 0 {
                editor.notify("$/cancelRequest", json!({"id": asked[round]}));
            }
        }
        for id in asked {
            let reply = editor.reply(id);
            assert!(reply["result"]["items"].is_array() || reply["error"]["code"] == -32800, "{reply}");
        }
        assert!(editor.has_my_text());
        assert!(editor.heard.iter().all(|message| message.get("method").is_some()), "a request got two replies");
        assert_eq!(std::fs::read_to_string(project.path("../log")).unwrap(), "");
    }
}

#[test]
fn of_a_burst_of_requests_only_the_newest_is_computed_even_while_the_model_loads() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.open("a.py", "import numpy as$0");
    let early = editor.request("textDocument/inlineCompletion", editor.here(1));
    editor.notify("$/cancelRequest", json!({"id": early}));
    editor.reply(early);
    editor.settle();
    let burst: Vec<u64> = (0..50).map(|_| editor.request("textDocument/inlineCompletion", editor.here(1))).collect();
    let firsts: Vec<Value> =
        burst.into_iter().map(|id| editor.reply(id)["result"]["items"][0]["insertText"].clone()).collect();
    assert_eq!(firsts[49], "as np");
    assert!(firsts.iter().filter(|first| first.is_null()).count() > 25);
}

#[test]
fn odd_places_and_documents_get_an_answer_or_an_empty_list() {
    let project = Project::new(&[]);
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"rootUri": null}));
    editor.switch("never-opened.py");
    assert!(editor.lines(2).is_empty());
    for fixture in ["$0", "\u{feff}$0", "// 日本語の行です。\n$0"] {
        editor.open("a.c", fixture);
        assert!(!editor.settled(1).concat().contains('\u{fffd}'));
    }
    editor.open("a.c", "// 日本語😀\n// 日本語😀の行");
    for cursor in (0..=editor.text.len()).filter(|&at| editor.text.is_char_boundary(at)).collect::<Vec<_>>() {
        editor.cursor = cursor;
        assert!(editor.lines(2).iter().all(|line| line.contains("//")));
    }
    editor.open("a.py", "import numpy as");
    for (line, character) in [(0, 999), (7, 0)] {
        let params = json!({"textDocument": {"uri": editor.uri}, "position": {"line": line, "character": character}, "context": {"triggerKind": 1}});
        assert_eq!(editor.call("textDocument/inlineCompletion", params)["items"][0]["insertText"], "as np");
    }
}

#[test]
fn every_spelling_of_a_uri_is_one_document() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (opened, edited) in
        [(project.uri("[id].tsx"), project.uri("%5Bid%5D.tsx")), ("file:///c%3A/a.ts".into(), "file:///c:/a.ts".into())]
    {
        editor.open(&opened, "old");
        editor.open(&opened, "let a$0");
        editor.uri = edited;
        editor.type_in(" = 1");
        assert!(editor.has_my_text());
    }
}

#[test]
fn malformed_messages_get_errors_and_the_server_goes_on() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (body, id, code) in [
        (&b"{not json"[..], Value::Null, -32700),
        (b"\xff\xfe", Value::Null, -32700),
        (b"[]", Value::Null, -32600),
        (br#"{"id": 90, "method": 5}"#, json!(90), -32600),
        (br#"{"jsonrpc": "2.0", "id": 91, "method": "nothing/known"}"#, json!(91), -32601),
        (
            br#"{"jsonrpc": "2.0", "id": 92, "method": "textDocument/inlineCompletion", "params": {}}"#,
            json!(92),
            -32602,
        ),
    ] {
        editor.send_bytes(body);
        assert_eq!(editor.reply(id)["error"]["code"], code);
    }
    assert_eq!(editor.best("a.py", "import numpy as$0"), "import numpy as np");
}

#[test]
fn the_process_ends_on_exit_and_when_its_input_closes() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    editor.best("a.py", "import numpy as$0");
    editor.end();

    let mut editor = project.editor(json!({}));
    editor.open("a.py", "import numpy as$0");
    editor.status();
    editor.input = None;
    assert_eq!(editor.exit_code(), Some(1));
}
