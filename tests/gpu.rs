//! WebGPU against the CPU. They need a Vulkan, Metal or Direct3D driver, and a software one will do, so they run
//! only when asked for: `cargo test --test gpu`.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "product/editor.rs"]
mod editor;

use std::path::Path;
use std::process::Command;

use editor::{CALLER, Editor, Project, cache, files_in, local_name, uses};
use serde_json::{Value, json};

fn command(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    command.env("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
    command
}

fn json(project: &Project, arguments: &[&str]) -> Value {
    let output = command(project, arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn fixture(name: &str) -> String {
    format!("--set=model={}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The largest mean and the largest single difference, over prefill, steps and rewinds, and adaptation.
fn difference(settings: &[&str]) -> [f64; 2] {
    let compare = ["eval", "devices", "--json", "--set=device=webgpu", "--set=adapt.support_tokens=64"];
    let report = json(&Project::new(&[]), &[&compare, settings].concat());
    assert_eq!([&report["rows"][0]["device"], &report["rows"][1]["device"]], ["cpu", "webgpu"]);
    let parts = report["agreement"].as_array().unwrap();
    ["mean", "largest"].map(|key| parts.iter().map(|part| part[key].as_f64().unwrap()).fold(0.0, f64::max))
}

#[test]
fn unrounded_it_matches_the_processor_through_prefill_steps_rewinds_and_adaptation() {
    let [_, largest] = difference(&["--set=precision=f32"]);
    assert!(largest < 5e-3, "{largest}");
}

#[test]
fn so_do_biases_untied_rows_and_narrow_heads() {
    for name in ["tiny-llama-sharded", "tiny-llama-narrow", "tiny-qwen2"] {
        let model = fixture(name);
        json(
            &Project::new(&[]),
            &["complete", &format!("{}/src/lib.rs:1:1", env!("CARGO_MANIFEST_DIR")), "--json", &model],
        );
        let [_, largest] = difference(&[&model, "--set=precision=f32"]);
        assert!(largest < 5e-3, "{name}: {largest}");
    }
}

#[test]
fn so_does_the_gru_with_all_its_weights_adapted() {
    let [_, largest] = difference(&["--set=model=gru", "--set=adapt.steps=2"]);
    assert!(largest < 2e-2, "{largest}");
}

#[test]
fn the_rounded_model_completes_a_line_there_and_auto_takes_no_software_adapter() {
    let project = Project::new(&[("a.py", &(uses("zorblax_quota") + &CALLER.replace("$0", "")))]);
    let complete = |device: &str| {
        json(
            &project,
            &["complete", "a.py:14:20", "--json", "--set=prompt_tokens=32", "--set=memory.enabled=false", device],
        )
    };
    let (there, here) = (complete("--set=device=webgpu"), complete("--set=device=cpu"));
    assert_eq!([&there["device"], &here["device"]], ["webgpu", "cpu"]);
    assert_eq!([&there["line"], &here["line"]], ["    total = ledger.zorblax_quota(year)"; 2]);

    // Without the variable, the provider offers only real GPUs.
    let has_gpu = project.command(&["setup", "--set=device=webgpu"]).output().unwrap().status.success();
    assert!(has_gpu || complete("--set=device=auto")["device"] == "cpu");
}

#[test]
fn when_the_device_fails_the_server_says_so_and_goes_on_with_the_processor() {
    // A lost device gives no numbers. Here one byte, which only an emoji has, brings that about in the middle of a run.
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    for file in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tiny-llama-sharded")) {
        let mut bytes = std::fs::read(&file).unwrap();
        if let Ok((length, header)) = safetensors::SafeTensors::read_metadata(&bytes)
            && let Some(rows) = header.info("model.embed_tokens.weight")
        {
            bytes[8 + length + rows.data_offsets.0 + (3 + 0xf0) * rows.shape[1] * 2..][..2].fill(0xff);
        }
        project.write(&format!("../model/{}", file.file_name().unwrap().display()), bytes);
    }
    let model = format!("--set=model={}", project.path("../model").display());
    json(&project, &["complete", "books.py:1:1", "--json", &model]);
    let mut editor = Editor::start(&project, command(&project, &["serve", "--set=device=webgpu", &model]), json!({}));
    editor.best("a.py", CALLER);
    assert_eq!((editor.status()["device"].take(), editor.told(0).len()), ("webgpu".into(), 0));

    editor.best("b.py", "mood = '😀'\nprint($0");
    assert!(editor.told(1)[0].contains("device `webgpu` failed, so the model goes on with the CPU"));
    editor.best("a.py", CALLER);
    let (status, explained) = (editor.status(), editor.call("attune/explain", editor.here(1)));
    assert_eq!((&status["device"], &status["phase"], editor.told(1).len()), (&json!("cpu"), &json!("ready"), 1));
    assert!(explained["explanation"]["tokens"][0]["adapted"].is_number());
    std::fs::remove_dir_all(cache().join(local_name(&project.path("../model")))).unwrap();
}
