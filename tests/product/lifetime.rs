//! Nothing is lost when the server ends, and nothing is left behind when a file goes.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::editor::{CALLER, Editor, Project, eventually, files_in, read_trace, uses};

fn accept_a_suggestion(editor: &mut Editor) {
    editor.open("a.py", &format!("{}password = 'two small boats'\n{CALLER}", uses("zorblax_quota")));
    editor.call("workspace/executeCommand", json!({"command": "attune.record"}));
    assert_eq!(editor.settled(2), ["    total = ledger.zorblax_quota(year)"]);
    editor.type_in("zorblax_quota(year)");
    editor.status();
}

const COUNTS: &str = "1 suggestions shown, 1 accepted, 19 characters saved\n";

#[test]
fn counts_and_a_private_masked_recording_survive_sigterm_and_a_kill() {
    for signal in ["-TERM", "-KILL"] {
        let project = Project::new(&[]);
        let mut editor = project.editor(json!({}));
        accept_a_suggestion(&mut editor);
        let traces = project.path("../data/traces");
        let path =
            || files_in(&traces).into_iter().find(|file| file.extension().is_some_and(|end| end == "gz")).unwrap();
        let expected = editor.text.replace("two small boats", &"*".repeat(15));
        let is_saved = || project.run(&["statistics"]) == COUNTS && read_trace(&path())["endContent"] == expected;
        if signal == "-KILL" {
            eventually("saving", is_saved);
        }
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill {signal} {}", editor.server.id()))
                .status()
                .unwrap()
                .success()
        );
        editor.exit_code();
        assert!(is_saved(), "{signal}");
        assert_eq!(
            [path(), traces.clone()].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
            [0o600, 0o700]
        );
    }
}

#[test]
fn damaged_counts_are_kept_aside_and_counting_starts_again() {
    for damaged in [&b""[..], b"{\"shown\": 7, \"accep", b"\xff\0"] {
        let project = Project::new(&[]);
        project.write("../data/statistics.json", damaged);
        assert!(project.run(&["statistics"]).starts_with("0 suggestions"));
        let aside =
            files_in(&project.path("../data")).into_iter().find(|file| file.to_string_lossy().contains("damaged"));
        assert_eq!(std::fs::read(aside.unwrap()).unwrap(), damaged);
    }
    let project = Project::new(&[("../data/statistics.json", "{")]);
    let mut editor = project.editor(json!({}));
    accept_a_suggestion(&mut editor);
    editor.end();
    assert_eq!(project.run(&["statistics"]), COUNTS);
}

#[test]
fn the_server_ends_with_its_editors_process() {
    let project = Project::new(&[]);
    let mut parent = Command::new("sleep").arg("600").spawn().unwrap();
    let mut editor = Editor::start(&project, project.command(&["serve"]), json!({"processId": parent.id()}));
    editor.status();
    parent.kill().and_then(|()| parent.wait()).unwrap();
    assert_eq!(editor.exit_code(), Some(1));
}

#[test]
fn text_leaves_every_cache_when_its_file_is_ignored_or_deleted_or_its_root_is_gone() {
    let names = ["ignored_zorblax", "deleted_zorblax", "later_zorblax", "kept_zorblax"];
    let project = Project::new(&[("../other/a.py", "")]);
    names.iter().for_each(|name| project.write(&format!("{}.py", &name[..4]), uses(name)));
    project.fill_until_cached();
    let caches_with = |name: &str| {
        let files = ["indexes", "search"].map(|kind| files_in(&project.path("../cache").join(kind))).concat();
        let has = |file: &_| memchr::memmem::find(&std::fs::read(file).unwrap_or_default(), name.as_bytes()).is_some();
        files.into_iter().filter(has).count()
    };
    let serve = |root: &str| {
        let params = json!({"rootUri": project.uri(root)});
        let mut editor = Editor::start(&project, project.with_own_cache(&["serve", "--set=model=gru"]), params);
        editor.open(&format!("{root}a.py"), CALLER);
        editor.call("attune/search", json!({"query": "open the books"}));
        editor.settle();
        editor
    };
    let mut editor = serve("");
    eventually("caching", || names.map(caches_with) == [2; 4]);
    project.write(".gitignore", "igno.py\n");
    std::fs::remove_file(project.path("dele.py")).unwrap();
    eventually("forgetting", || names[..2].iter().all(|name| caches_with(name) == 0));
    editor.end();

    // The rest happens while no server has the root open.
    std::fs::remove_file(project.path("late.py")).unwrap();
    let mut editor = serve("../other/");
    eventually("the sweep", || caches_with(names[2]) == 0);
    editor.end();
    assert!(caches_with(names[3]) > 0);
    std::fs::remove_dir_all(project.path("")).unwrap();
    std::fs::create_dir(project.path("")).unwrap();
    let _editor = serve("../other/");
    eventually("the sweep", || caches_with(names[3]) == 0);
}
