//! Broken runtimes, models, caches and downloads.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::editor::{CALLER, Editor, Project, checkpoint, complaint, eventually, files_in, library, local_name, uses};
use crate::hub::Hub;

/// Checks that the server names `cause` once and answers from its memory.
fn goes_on_from_memory<'a>(project: &'a Project, command: Command, cause: &str) -> Editor<'a> {
    project.write("books.py", uses("zorblax_quota"));
    let mut editor = Editor::start(project, command, json!({}));
    for _ in 0..3 {
        assert_eq!(editor.best("a.py", CALLER), "    total = ledger.zorblax_quota(year)");
    }
    let told = editor.told(1);
    assert!(told.len() == 1 && told[0].contains(cause), "{told:?}");
    editor
}

fn recovers(editor: &mut Editor) {
    eventually("recovery", || editor.best("b.py", "import numpy as$0") == "import numpy as np");
}

#[test]
fn a_missing_or_wrong_runtime_is_named_once_and_the_server_recovers() {
    let project = Project::new(&[]);
    let (path, command) = (project.path("../runtime.so"), || project.command(&["serve"]));
    let serve = || {
        let mut command = command();
        command.env("ORT_DYLIB_PATH", &path);
        command
    };
    goes_on_from_memory(&project, serve(), "ORT_DYLIB_PATH");
    project.write("../runtime.so", "not a library");
    let mut editor = goes_on_from_memory(&project, serve(), "runtime.so");
    std::fs::copy(library(), project.path("../copy.so")).unwrap();
    std::fs::rename(project.path("../copy.so"), &path).unwrap();
    recovers(&mut editor);
}

#[test]
fn a_download_that_keeps_dropping_is_named_and_the_server_recovers_with_progress_shown() {
    let project = Project::new(&[]);
    let mended = project.path("../mended");
    let mut command = project.with_empty_cache(&["serve"]);
    let hub = Hub::altering(checkpoint(), move |_, reply| reply.sent = if mended.exists() { usize::MAX } else { 0 });
    command.env("HF_ENDPOINT", hub.address);
    let mut editor = goes_on_from_memory(&project, command, "cannot fetch config.json");
    project.write("../mended", "");
    recovers(&mut editor);
    let progress: Vec<String> =
        editor.heard.iter().filter(|message| message["method"] == "$/progress").map(ToString::to_string).collect();
    assert!(
        ["Downloading model.safetensors", "Exporting the model"].iter().all(|task| progress.concat().contains(task))
    );
}

#[test]
fn a_wrong_download_and_a_forbidden_one_are_refused() {
    let project = Project::new(&[]);
    let setup = |arguments: &[&str], variable: &str| {
        complaint(
            project
                .with_empty_cache(arguments)
                .env("HF_ENDPOINT", Hub::altering(checkpoint(), |_, reply| reply.body[0] ^= 1).address)
                .env(variable, "1")
                .output(),
        )
    };
    assert!(setup(&["setup"], "UNUSED").contains("SHA-256"));
    assert!(setup(&["setup", "--set", "offline=true"], "UNUSED").contains("offline"));
    assert!(setup(&["setup"], "HF_HUB_OFFLINE").contains("offline"));
    assert!(files_in(&project.path("../cache")).is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn an_unwritable_or_full_cache_and_a_damaged_model_are_named() {
    let project = Project::new(&[("../cache", "a file where the folder should be")]);
    let local = format!("--set=model={}", checkpoint().display());
    let mut editor = goes_on_from_memory(&project, project.with_empty_cache(&["serve", &local]), "Not a directory");
    std::fs::remove_file(project.path("../cache")).unwrap();
    recovers(&mut editor);
    drop(editor);

    std::fs::remove_dir_all(project.path("../cache")).unwrap();
    let export = project.path("../cache").join(local_name(&checkpoint())).join("int8");
    std::fs::create_dir_all(&export).unwrap();
    std::os::unix::fs::symlink("/dev/full", export.join("weights.bin.part")).unwrap();
    assert!(complaint(project.with_empty_cache(&["setup", &local]).output()).contains("No space left"));
    assert!(files_in(&export).is_empty());

    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        project.write(
            &format!("../model/{name}"),
            std::fs::read(checkpoint().join(name)).unwrap().into_iter().take(3 << 20).collect::<Vec<u8>>(),
        );
    }
    let truncated = format!("--set=model={}", project.path("../model").display());
    let serve = project.with_empty_cache(&["serve", &truncated]);
    let mut editor = goes_on_from_memory(&project, serve, "model.safetensors is damaged");
    std::fs::copy(checkpoint().join("model.safetensors"), project.path("../model/model.safetensors")).unwrap();
    recovers(&mut editor);
}

#[test]
fn races_kills_and_damage_all_end_in_a_good_cache() {
    let project = Project::new(&[("a.py", "import numpy as")]);
    let (local, cache) = (format!("--set=model={}", checkpoint().display()), project.path("../cache"));
    let start = || {
        project
            .with_empty_cache(&["complete", "a.py:1:16", &local, "--set=offline=true"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    // Whether a run, which must give the right line, had to export.
    let exported = |run: std::process::Child| {
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.stdout, b"import numpy as np\n", "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stderr).contains("Exporting")
    };

    let mut killed = start();
    eventually("the export", || files_in(&cache).iter().any(|file| file.ends_with("weights.bin.part")));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!([start(), start()].map(exported).iter().filter(|&&exported| exported).count(), 1);
    assert!(files_in(&cache).iter().all(|file| file.extension().is_none_or(|extension| extension != "part")));

    // A flipped bit, and another format's number.
    for (name, at) in [("weights.bin", 1 << 20), ("seal", 7)] {
        let path = files_in(&cache).into_iter().find(|file| file.ends_with(name)).unwrap();
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[at] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        assert!(exported(start()), "{name}");
    }
}
