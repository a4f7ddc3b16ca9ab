//! What is never learned, shown, logged or sent.

use serde_json::json;

use crate::editor::{BINARY, CALLER, Editor, Project, complaint, eventually, uses};

#[test]
fn secret_ignored_and_linked_files_teach_nothing_even_while_open() {
    let text = uses("zorblax_quota");
    let project = Project::new(&[(".gitignore", "ignored.py\nbuild/\n"), ("../outside/far.py", &text)]);
    let closed = ["ignored.py", "build/made.py", ".env.py", ".ssh/tool.py"];
    closed.iter().for_each(|name| project.write(name, &text));
    std::os::unix::fs::symlink(project.path("../outside/far.py"), project.path("link.py")).unwrap();
    std::os::unix::fs::symlink(project.path("../outside"), project.path("linked")).unwrap();
    let mut editor = project.editor(json!({}));
    assert!(!editor.knows("zorblax", "a.py", CALLER));
    for name in closed.into_iter().chain(["link.py", "linked/far.py", "build/unsaved.py"]) {
        editor.open(name, &text);
        editor.type_in("\n");
    }
    assert!(!editor.knows("zorblax", "a.py", CALLER));
    assert!(!editor.knows("zorblax", "ignored.py", &format!("{CALLER}{text}")));

    editor.open("plain.py", &text);
    assert!(editor.knows("zorblax", "a.py", CALLER));
}

#[test]
fn ignore_files_count_as_they_do_for_git_and_as_soon_as_they_change() {
    let text = uses("zorblax_quota");
    let project = Project::new(&[("../.gitignore", "*\n"), (".git/HEAD", ""), ("books.py", &text)]);
    let mut editor = project.editor(json!({}));
    editor.open("books.py", &text);
    assert!(editor.knows("zorblax", "a.py", CALLER));
    project.write(".gitignore", "books.py\n");
    eventually("forgetting", || !editor.knows("zorblax", "a.py", CALLER));
    editor.switch("books.py");
    editor.type_in("\n");
    assert!(!editor.knows("zorblax", "a.py", CALLER));
}

#[test]
fn pausing_drops_the_index_and_what_was_discarded_meanwhile() {
    let project = Project::new(&[("books.py", "")]);
    let mut editor = project.editor(json!({}));
    editor.open("books.py", &uses("zorblax_quota"));
    assert!(editor.knows("zorblax", "a.py", CALLER));
    editor.notify("workspace/didChangeConfiguration", json!({"settings": {"enabled": false}}));
    assert_eq!(editor.status()["indexedFiles"], 0);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": project.uri("books.py")}}));
    editor.notify("workspace/didChangeConfiguration", json!({"settings": {}}));
    assert!(!editor.knows("zorblax", "a.py", CALLER));
}

#[test]
fn fetching_the_runtime_runs_no_module_of_the_repository() {
    let project = Project::new(&[("pip.py", "open(__file__ + '.ran', 'w')")]);
    let mut command = project.command(&["setup"]);
    command.env("ATTUNE_CACHE_DIR", project.path("../cache")).env_remove("ORT_DYLIB_PATH");
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", project.path(""));
    assert!(complaint(command.output()).contains("pip said: ERROR"));
    assert!(!project.path("pip.py.ran").exists());
}

#[test]
fn secret_files_get_no_completions() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    for (name, offered) in [(".env", false), (".env.local", false), ("tls.PEM", false), ("notes.txt", true)] {
        assert_eq!(!editor.best(name, "HOST=localhost\nPORT=$0").is_empty(), offered, "{name}");
    }
}

#[test]
fn a_credential_is_not_suggested_from_the_memory_the_adapter_or_the_prompt() {
    let secret = "Zq8r2LmXv5TnB1kWp7YcHs3DgJ9fUa6E";
    let text = format!("def connect():\n    client = Client(\"{secret}\")\n    return client\n\n").repeat(3);
    let project = Project::new(&[("other.py", &text)]);
    let mut editor = project.editor(json!({"min_confidence": 0}));
    assert!(!editor.knows(
        &secret[3..9],
        "a.py",
        &format!("{text}def connect():\n    client = Client(\"Zq8$0\n\n{text}")
    ));
    assert!(!editor.lines(2).concat().contains(&secret[3..9]));
}

#[test]
fn roots_do_not_share_what_they_learn_even_one_inside_another() {
    let project = Project::new(&[("inner/books.py", &uses("zorblax_quota")), ("../second/x.py", "")]);
    let folders = ["", "inner", "../second"].map(|root| json!({"uri": project.uri(root), "name": root}));
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"workspaceFolders": folders}));
    assert!(editor.knows("zorblax", "inner/a.py", CALLER));
    for name in ["../second/a.py", "a.py", "untitled:a"] {
        assert!(!editor.knows("zorblax", name, CALLER), "{name}");
    }
    editor.notify("workspace/didChangeWorkspaceFolders", json!({"event": {"added": [], "removed": [folders[1]]}}));
    assert!(editor.knows("zorblax", "a.py", CALLER));
}

#[test]
#[cfg(target_os = "linux")]
fn in_a_hostile_repository_a_working_server_opens_no_socket_runs_nothing_and_logs_no_source() {
    let settings = "model = \"/nowhere\"\nweights = \"/nowhere\"\n";
    let traps = [("attune.toml", settings), (".config/attune/config.toml", settings), ("libonnxruntime.so", "junk")];
    let project = Project::new(&traps);
    project.write("books.py", uses("zorblax_quota"));
    let mut command = project.program("strace");
    command
        .args(["-f", "--seccomp-bpf", "-e", "trace=%network,execve", "-o"])
        .arg(project.path("../calls"))
        .args([BINARY, "serve"]);
    let mut editor = Editor::start(&project, command, json!({}));
    assert!(editor.knows("zorblax", "a.py", CALLER));
    editor.notify(
        "textDocument/didChange",
        json!({"textDocument": {"uri": editor.uri, "version": "zorblax"}, "contentChanges": "zorblax"}),
    );
    editor.send_bytes(br#"{"jsonrpc": "zorblax"#);
    editor.end();

    let [calls, log] = ["../calls", "../log"].map(|name| std::fs::read_to_string(project.path(name)).unwrap());
    assert_eq!((calls.matches("execve(").count(), calls.matches("socket(").count()), (1, 0), "{calls}");
    assert!(!log.contains("zorblax"), "{log}");
}
