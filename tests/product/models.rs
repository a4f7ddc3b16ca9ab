//! Models other than the default, and suggestions of several lines.

use std::path::Path;

use serde_json::{Value, json};

use crate::editor::{Project, complaint, library};
use crate::hub::{Hub, fixture};

#[test]
fn a_hub_name_is_pinned_fitted_and_listed_and_an_unsupported_one_is_refused_before_its_weights() {
    let project = Project::new(&[("a.py", &"total = ledger.quota(year)\n".repeat(6))]);
    let run =
        |hub: &Hub, arguments: &[&str]| project.with_empty_cache(arguments).env("HF_ENDPOINT", &hub.address).output();
    let hub = Hub::serving(fixture("tiny-llama-sharded"));
    let setup = run(&hub, &["setup", "--set=model=some/llama"]).unwrap();
    assert!(setup.status.success() && String::from_utf8_lossy(&setup.stderr).contains("Fitting"), "{setup:?}");
    assert_eq!(hub.asked("c0ff/model-0000").len(), 3);

    let again =
        run(&hub, &["complete", "a.py:6:16", "--json", "--explain", "--set=model=some/llama", "--set=offline=true"]);
    let (said, answer) = again.map(|output| (output.stderr, serde_json::from_slice::<Value>(&output.stdout))).unwrap();
    assert_eq!(String::from_utf8_lossy(&said), "");
    let answer = answer.unwrap();
    assert!(answer["device"] == "cpu" && answer["explanation"]["tokens"][0]["adapted"].is_number(), "{answer}");

    let listed: Vec<Value> = serde_json::from_slice(&run(&hub, &["models", "--json"]).unwrap().stdout).unwrap();
    let entry = |name: &str| listed.iter().find(|entry| entry["name"] == name).unwrap();
    assert_eq!((&entry("some/llama")["cached"], &entry("smollm2-360m")["cached"]), (&json!(true), &json!(false)));
    assert_eq!(
        (&entry("qwen2.5-coder-1.5b")["licence"], &entry("smollm2-135m")["in_use"]),
        (&json!("Apache-2.0"), &json!(true))
    );

    project.write("../other/config.json", r#"{"model_type": "gpt2"}"#);
    project.write("../other/model.safetensors", "");
    let hub = Hub::serving(project.path("../other"));
    assert!(complaint(run(&hub, &["setup", "--set=model=some/other"])).contains("`gpt2` is not supported"));
    assert!(hub.asked("safetensors").is_empty());
}

#[test]
fn a_model_that_can_fill_in_the_middle_sees_the_text_below_and_ends_lines_in_one_token() {
    let project = Project::new(&[]);
    let model = fixture("tiny-qwen2");
    // With no memory and no adapter, only the prompt can tell the model which animal it is.
    let mut editor = project.editor(json!({"model": model, "memory.enabled": false, "adapt.steps": 0}));
    for animal in ["otter", "heron", "viper"] {
        let text =
            format!("int feed(int n) {{\n    int count = tally($0\n    log(\"{animal}\");\n    return count;\n}}\n");
        assert_eq!(editor.best("a.c", &text), format!("    int count = tally({animal});"));
    }

    let mut editor = project.editor(json!({"model": model, "memory.enabled": false, "adapt.steps": 0, "max_lines": 4}));
    let lines = editor.best("a.c", "int feed(int n) {\n    int count = tally(her$0\n}\n");
    assert_eq!(lines, "    int count = tally(heron);\n    log(\"heron\");\n    return count;");

    project
        .write("b.c", "int feed(int n) {\n    int count = tally(bison);\n    log(\"bison\");\n    return count;\n}\n");
    let mut editor = project.editor(json!({"model": model}));
    assert_eq!(
        editor.best("a.c", "int feed(int n) {\n    int count = tally(bison);\n    lo$0\n}\n"),
        "    log(\"bison\");"
    );
    let explained = editor.call("attune/explain", editor.here(1))["explanation"].take();
    let last = explained["tokens"].as_array().unwrap().last().unwrap();
    assert!(last["text"] == "\");\n" && last["memory"].as_f64() > Some(0.5) && last["adapted"].is_number(), "{last}");
    assert!(explained["snippets"].to_string().contains("b.c"));
}

#[test]
fn weights_that_were_fitted_to_another_model_are_refused() {
    let (project, shipped) = (Project::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("models/smollm2-135m"));
    let [model, weights] = [("model", fixture("tiny-llama-narrow")), ("weights", shipped)]
        .map(|(key, folder)| format!("--set={key}={}", folder.display()));
    assert!(complaint(project.command(&["setup", &model, &weights]).output()).contains("another model"));
}

#[test]
fn more_lines_end_with_the_statement_or_the_block() {
    let method = |name: &str| {
        format!(
            "    void {name}(Ledger ledger) {{\n        if (ledger.isLocked()) {{\n            audit.record(ledger);\n            \
             throw new LockedException(ledger);\n        }}\n        ledger.flush();\n        ledger.seal();\n    }}\n\n"
        )
    };
    let class = format!("class Books {{\n{}", ["open", "close", "move", "merge"].map(method).concat());
    let start = format!("{class}    void split(Ledger ledger) {{\n        if (ledger.is$0\n");
    let statement = "        if (ledger.isLocked()) {\n            audit.record(ledger);\n            \
                     throw new LockedException(ledger);\n        }";
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({"max_lines": 8}));
    assert_eq!(editor.best("A.java", &format!("{start}        ledger.split();\n    }}\n}}\n")), statement);
    let block = format!("{statement}\n        ledger.flush();\n        ledger.seal();");
    assert_eq!(editor.best("A.java", &format!("{start}    }}\n}}\n")), block);
    assert_eq!(
        editor.best("A.java", &format!("{start}    }}\n}}\n").replace('\n', "\r\n")),
        block.replace('\n', "\r\n")
    );

    let function = |name: &str| {
        format!(
            "def {name}(ledger):\n    if ledger.locked:\n        audit(ledger)\n    else:\n        seal(ledger)\n    flush(ledger)\n\n\n"
        )
    };
    let text = ["open", "close", "move"].map(function).concat()
        + "def split(ledger):\n    if ledger.lo$0\n    split(ledger)\n";
    assert_eq!(
        editor.best("a.py", &text),
        "    if ledger.locked:\n        audit(ledger)\n    else:\n        seal(ledger)"
    );

    // A statement that does not fit is not cut off half-way.
    let mut editor = project.editor(json!({"max_lines": 3}));
    assert_eq!(editor.best("A.java", &format!("{start}    }}\n}}\n")), "        if (ledger.isLocked()) {");
}

#[test]
fn a_named_device_that_cannot_run_is_an_error_that_names_the_cause() {
    let project = Project::new(&[]);
    let said = complaint(project.command(&["setup", "--set=device=cuda"]).env("ORT_DYLIB_PATH", library()).output());
    assert!(said.contains("device `cuda` cannot run") && said.contains("built without CUDA"), "{said}");
}
