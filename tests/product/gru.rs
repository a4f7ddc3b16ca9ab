//! The GRU: serving it, training it, and the token protocol.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::editor::{Project, complaint, library};

const CALLER: &str =
    "class Books {\n    long report(Ledger ledger) {\n        long total = ledger.$0\n        return total;\n    }\n";

/// Some methods that call `name`, and the end of the class.
fn uses(name: &str, count: usize) -> String {
    let method = |n| {
        format!(
            "\n    long sum{n}(Ledger ledger) {{\n        long total = ledger.{name}(year);\n        return total + {n};\n    }}\n"
        )
    };
    (0..count).map(method).collect::<String>() + "}\n"
}

fn project() -> Project {
    Project::new(&[("Books.java", &(CALLER.replace("$0", "size();") + &uses("zorblaxQuota", 40)))])
}

#[test]
fn all_its_weights_learn_a_name_from_below_the_cursor_and_forget_it_with_the_text() {
    let (project, fixture) = (Project::new(&[]), format!("{CALLER}{}", uses("zorblaxQuota", 3)));
    let mut editor = project.editor(json!({"model": "gru", "memory.enabled": false}));
    assert_eq!(editor.best("Books.java", &fixture), "        long total = ledger.zorblaxQuota(year);");
    let explained = editor.call("attune/explain", editor.here(1))["explanation"]["tokens"][1].take();
    assert!(explained["adapted"].as_f64().unwrap() > 20.0 * explained["model"].as_f64().unwrap(), "{explained}");

    let cursor = editor.cursor;
    editor.edit(CALLER.len() - 2, editor.text.len(), "}\n");
    editor.cursor = cursor;
    assert!(!editor.lines(1).concat().contains("zorblax"));
    assert!(!project.editor(json!({"model": "gru", "memory.enabled": false, "adapt.steps": 0})).knows(
        "zorblax",
        "Books.java",
        &fixture
    ));
}

#[test]
fn it_needs_no_download() {
    let project = project();
    for arguments in [&["doctor"][..], &["complete", "Books.java:3:29"]] {
        let mut command = project.command(&[arguments, &["--set=model=gru", "--set=offline=true"]].concat());
        let output =
            command.env("ATTUNE_CACHE_DIR", project.path("../empty")).env("ORT_DYLIB_PATH", library()).output();
        let (status, said) = output.map(|output| (output.status, String::from_utf8(output.stdout).unwrap())).unwrap();
        assert!(status.success() && (said.contains("built-in GRU") || said.contains("zorblaxQuota(year);")), "{said}");
    }
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_goes_on_to_the_same_model_which_can_be_used_and_meta_learned() {
    let project = project();
    let train = |out: &str| project.command(&["train", "gru", ".", "--steps=12", "--out", out]);
    let weights = |out: &str| std::fs::read(project.path(out).join("gru.safetensors")).unwrap();
    let mut child = train("../stopped").stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    said.find(|line| line.starts_with("Reading")).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert!(said.last().unwrap().contains("stopped at step 10 of 12; run the same command again"));
    assert_eq!(child.wait().unwrap().code(), Some(1));

    let [resumed, whole] = ["../stopped", "../whole"].map(|out| train(out).output().unwrap());
    assert!(whole.status.success() && weights("../stopped") == weights("../whole"));
    let curve = serde_json::from_slice::<serde_json::Value>(&resumed.stdout).unwrap()["curve"].take();
    assert!(curve[0]["step"] == 10 && curve[1]["validation"].as_f64() < curve[0]["validation"].as_f64(), "{curve}");

    let model = format!("--set=model={}", project.path("../whole").display());
    assert!(
        project.run(&["complete", "Books.java:3:29", &model, "--set=adapt.steps=2"]).starts_with("        long total")
    );
    for method in ["reptile", "maml"] {
        let out = format!("../{method}");
        project.run(&[
            "train",
            "start",
            ".",
            &model,
            "--set=adapt.steps=2",
            "--files=1",
            "--method",
            method,
            "--out",
            &out,
        ]);
        assert!(weights(&out).len() == weights("../whole").len() && weights(&out) != weights("../whole"));
    }

    let before = weights("../whole");
    assert!(complaint(train("../whole").arg("--seed=2").output()).contains("another seed"));
    assert!(complaint(train("../maml").output()).contains("a model with no checkpoint"));
    assert!(weights("../whole") == before);
    project.write("../whole/gru.safetensors", &before[..before.len() / 2]);
    assert!(complaint(project.command(&["complete", "Books.java:3:29", &model]).output()).contains("gru.safetensors"));
}

#[test]
fn too_little_code_is_refused_and_nothing_is_written() {
    let project = Project::new(&[]);
    let train = || complaint(project.command(&["train", "gru", ".", "--out=../model"]).output());
    assert!(train().contains("no source files"));
    project.write("A.java", "class A {}\n");
    assert!(train().contains("too few to train on") && !project.path("../model").exists());
}

#[test]
fn the_token_protocol_gives_the_same_figures_however_the_file_was_saved() {
    let text = format!("// café\n{}{}", CALLER.replace("$0", "size();"), uses("zorblaxQuota", 2));
    let [clean, windows, old] = ["\n", "\r\n", "\r"].map(|end| {
        Project::new(&[("Books.java", &text.replace('\n', end))]).run(&[
            "eval",
            "tokens",
            ".",
            "--rows=base",
            "--set=model=gru",
        ])
    });
    assert!(clean.contains("MRR@10") && windows == clean && old == clean, "{clean}{windows}{old}");
}

#[test]
fn the_token_protocol_gives_every_row_for_either_model() {
    let project = Project::new(&[("Books.java", &(CALLER.replace("$0", "size();") + &uses("zorblaxQuota", 7)))]);
    for model in ["--set=model=gru", "--set=prompt_tokens=24"] {
        let rows = project.json(&["eval", "tokens", ".", "--holes=6", "--json", model])["rows"].take();
        let nats = |row: &str| rows[row]["identifiers"]["cross_entropy"].as_f64().unwrap();
        for row in ["base", "dynamic", "tssa-1", "tssa-8", "tssa-16", "full"] {
            let (all, interval) = (&rows[row]["all"], &rows[row]["all"]["mrr_interval"]);
            assert!(all["holes"] == 6 && all["mrr"].as_f64() <= all["recall"].as_f64(), "{row}: {all}");
            assert!(interval[0].as_f64() <= all["mrr"].as_f64() && all["mrr"].as_f64() <= interval[1].as_f64());
        }
        assert!(nats("tssa-16") < nats("base") && nats("full") < nats("base"), "{rows}");
    }
    let only = project.json(&["eval", "tokens", ".", "--only=literal", "--rows=base", "--json", "--set=model=gru"]);
    assert!(only["rows"]["base"]["all"]["holes"] == 7 && only["rows"]["base"]["literals"]["holes"] == 7, "{only}");
}
