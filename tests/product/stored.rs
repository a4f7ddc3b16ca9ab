//! What users stored with version 1 of each format still opens.

use std::io::Read;

use crate::editor::{Project, files_in, uses};
use crate::hub::fixture;

/// A project beside a copy of the samples, unpacked.
fn project() -> Project {
    let (project, samples) = (Project::new(&[("a.py", &uses("zorblax_quota"))]), fixture("version-1"));
    for file in files_in(&samples) {
        let (name, mut bytes) = (file.strip_prefix(&samples).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
        if name.ends_with(".safetensors.gz") {
            flate2::read::GzDecoder::new(&*std::mem::take(&mut bytes)).read_to_end(&mut bytes).unwrap();
        }
        project.write(&format!("../{}", name.replace(".safetensors.gz", ".safetensors")), bytes);
    }
    project
}

#[test]
fn a_config_file_the_counts_and_a_trace_open_whole() {
    let project = project();
    let sample: toml::Table = std::fs::read_to_string(project.path("../config.toml")).unwrap().parse().unwrap();
    let in_force: toml::Table = project.run(&["settings"]).parse().unwrap();
    for (key, value) in &sample {
        match value.as_table() {
            Some(section) => section.iter().for_each(|(inner, value)| assert_eq!(&in_force[key][inner], value)),
            None => assert_eq!(&in_force[key], value),
        }
    }
    assert_eq!(project.run(&["statistics"]), "1 suggestions shown, 1 accepted, 19 characters saved\n");
    let report = project.json(&["replay", "../trace.json.gz", "--json", "--max-pause=1"]);
    assert!(report["keystrokes"] == 4 && report["text_matches"] == true, "{report}");
}

#[test]
fn a_trained_gru_and_a_weights_folder_load_and_complete() {
    let project = project();
    let set = |key: &str, path: std::path::PathBuf| format!("--set={key}={}", path.display());
    let weights = vec![set("model", fixture("tiny-llama-narrow")), set("weights", project.path("../weights"))];
    for settings in [vec![set("model", project.path("../gru"))], weights] {
        let output =
            project.command(&["complete", "a.py:10:20", "--json", "--explain"]).args(settings).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(answer["line"].as_str().unwrap().contains("ledger.zorblax_quota"), "{answer}");
        assert!(answer["explanation"]["tokens"][0]["adapted"].is_number());
    }
}
