//! `eval holes`, `trace`, `replay` and `train`.

use serde_json::{Value, json};

use crate::editor::{BINARY, Project, complaint, files_in, read_trace, uses};

fn project() -> Project {
    let source = |count: usize| (0..count).map(|number| uses(&format!("quota_{number}"))).collect::<String>();
    Project::new(&[("books.py", &source(4)), ("more.py", &source(5))])
}

#[test]
fn holes_of_every_kind_are_reported_and_the_seed_fixes_them() {
    let project = project();
    let run = || {
        project.json(&[
            "eval",
            "holes",
            ".",
            "--lines=4",
            "--holes-a-line=4",
            "--json",
            "--set=budget_ms=60000",
            "--set=prompt_tokens=64",
            // In f32 the results do not depend on how background work cut the prompt into passes.
            "--set=precision=f32",
        ])["rows"][0]
            .take()
    };
    let (first, second) = (run(), run());
    assert_eq!(
        first["kinds"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["brackets", "half-written", "mid-word", "token"]
    );
    assert!(first["languages"]["python"]["exact_percent"]["value"].as_f64().unwrap() > 50.0);
    let [first, second] = [first, second].map(|row| row["identifier_cross_entropy"]["value"].as_f64().unwrap());
    assert!((first - second).abs() < 1e-4, "{first} and {second}");
}

#[test]
fn another_server_gets_the_same_holes_and_its_name_stays_text_in_the_report() {
    let project = project();
    let server = format!("{BINARY} serve --set enabled=false");
    let arguments = [
        "eval",
        "holes",
        ".",
        "--lines=2",
        "--json",
        "--html=../r.html",
        "--row=<script>x</script>:budget_ms=60000",
        "--server",
        &server,
    ];
    let rows = project.json(&arguments)["rows"].take();
    assert_eq!(
        (&rows[0]["holes"], &rows[1]["holes"], &rows[1]["shown_percent"]["value"]),
        (&json!(2), &json!(2), &json!(0.0))
    );
    assert_eq!((rows[0]["moments"].as_object().unwrap().len(), &rows[0]["shown_percent"]["value"]), (4, &json!(100.0)));
    let page = std::fs::read_to_string(project.path("../r.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(
        complaint(project.command(&["eval", "holes", ".", "--llama=http://example.invalid"]).output())
            .contains("not on loopback")
    );
}

#[test]
fn a_made_trace_replays_to_its_final_text_and_accepting_costs_one_key() {
    let project = project();
    project.run(&["trace", "books.py", "--lines=11", "--out=../t.json.gz"]);
    let mut trace = read_trace(&project.path("../t.json.gz"));
    // Slow enough for a reply to beat each key on any machine.
    for (index, transaction) in (0..).zip(trace["txns"].as_array_mut().unwrap()) {
        transaction["time"] = json!(jiff::Timestamp::from_second(index * 9).unwrap());
    }
    project.write("../t.json", trace.to_string());
    let report = project.json(&["replay", "../t.json", "--json", "--max-pause=4000", "--root=."]);
    assert_eq!(
        (&report["keystrokes"], &report["keystrokes_saved"], &report["text_matches"]),
        (&json!(12), &json!(11), &json!(true))
    );
    assert!(
        report["p95_ms"].is_number()
            && report["peak_memory_mb"].is_number()
            && report["cpu_ms_per_keystroke"].is_number()
    );

    project.run(&["trace", ".", "--out=../drawn.json"]);
    let sliced = project.json(&["replay", "../drawn.json", "--json", "--max-pause=1", "--skip=3,9", "--limit=4"]);
    assert_eq!((&sliced["requests"], &sliced["text_matches"]), (&json!(8), &json!(true)));
}

#[test]
fn a_broken_trace_is_named_by_its_transaction() {
    let project = Project::new(&[]);
    let transaction = |patch: Value| json!({"time": "2020-01-01T00:00:00.000Z", "patches": [patch]});
    for (second, end, named) in [
        (transaction(json!([5, 0, "x"])), "", "transaction 1"),
        (transaction(json!([0, -1, "x"])), "", "transaction 1"),
        (json!({"time": "noon", "patches": []}), "", "transaction 1"),
        (transaction(json!([2, 0, "x"])), "é😀y", "`endContent`"),
    ] {
        project.write(
            "t.json",
            json!({"startContent": "é", "endContent": end, "txns": [transaction(json!([1, 0, "😀"])), second]})
                .to_string(),
        );
        assert!(complaint(project.command(&["replay", "t.json", "--max-pause=1"]).output()).contains(named));
    }
}

#[test]
fn a_recording_from_an_editor_replays() {
    let project = Project::new(&[]);
    let mut editor = project.editor(json!({}));
    let record = json!({"command": "attune.record"});
    editor.open(".env", "A=1");
    let refused = editor.request("workspace/executeCommand", record.clone());
    assert!(editor.reply(refused)["error"].is_object());
    editor.open("src/a.py", "# 😀\r\nx = $0");
    editor.call("workspace/executeCommand", record.clone());
    ["é", "1", " + 2"].into_iter().for_each(|key| editor.type_in(key));
    editor.edit(2, 6, "");
    editor.call("workspace/executeCommand", record);
    let path = &files_in(&project.path("../data/traces"))[0];
    let trace = read_trace(path);
    assert_eq!([&trace["endContent"], &trace["file"]], [&*editor.text, "src/a.py"]);
    assert_eq!(project.json(&["replay", path.to_str().unwrap(), "--json", "--max-pause=1"])["keystrokes"], 2);
}

#[test]
fn training_is_reproducible_and_its_weights_can_be_used() {
    let project = project();
    let train = |out: &str| {
        let mut command = project.command(&["train", "gate", ".", "--files=1", "--out", out, "--set=prompt_tokens=64"]);
        assert!(command.output().unwrap().status.success());
        std::fs::read(project.path(out).join("fitted.safetensors")).unwrap()
    };
    assert!(train("../first") == train("../second"));
    let weights = format!("--set=weights={}", project.path("../first").display());
    let [own, shipped] =
        [&*weights, "--set=weights="].map(|weights| project.json(&["complete", "books.py:11:8", "--json", weights]));
    assert_eq!(own["line"], "    return total");
    assert_ne!(own["confidence"], shipped["confidence"]);
}
