//! `complete`, `doctor` and the settings.

use crate::editor::{CALLER, Project, complaint, uses};

#[test]
fn the_line_is_the_same_however_the_file_was_saved_and_its_old_end_is_not_seen() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota"))]);
    let clean = format!("# café\n{}", CALLER.replace("$0", "not_this()"));
    for (name, text) in [
        ("a.py", clean.clone()),
        ("a.py", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("a.py", clean.replace('\n', "\r")),
        ("B.PY", clean.trim_end().into()),
    ] {
        project.write(name, text);
        assert_eq!(project.run(&["complete", &format!("{name}:3:20")]), "    total = ledger.zorblax_quota(year)\n");
        std::fs::remove_file(project.path(name)).unwrap();
    }
    project.write("a.py", clean.replace("    ", "\t"));
    assert_eq!(project.run(&["complete", "a.py:3:17"]), "\ttotal = ledger.zorblax_quota(year)\n");
}

#[test]
fn an_explanation_shows_the_windows_and_only_the_parts_that_are_on() {
    let project = Project::new(&[("books.py", &uses("zorblax_quota")), ("a.py", &CALLER.replace("$0", ""))]);
    let explain = |setting: &str| {
        project.json(&["complete", "a.py:2:20", "--json", "--explain", "--set", setting])["explanation"].take()
    };
    let [all, no_adapter, no_memory] = ["adapt.selection=vocab", "adapt.steps=0", "memory.enabled=false"].map(explain);
    assert!(
        all["support_windows"].to_string().contains("zorblax_quota")
            && all["snippets"].to_string().contains("books.py")
    );
    assert!(all["tokens"][0]["adapted"].is_number() && all["tokens"][0]["memory"].is_number());
    assert!(no_adapter["tokens"][0]["adapted"].is_null() && no_adapter["support_tokens"] == 0);
    assert!(
        no_memory["tokens"][0]["memory"].is_null()
            && no_memory["snippets"][0].is_null()
            && !no_memory.to_string().contains("zorblax")
    );
    for selection in ["unique", "random"] {
        assert!(explain(&format!("adapt.selection={selection}"))["support_windows"].to_string().contains("zorblax"));
    }
    assert!(
        project.run(&["complete", "a.py:2:20", "--explain"]).contains("    |     total = ledger.zorblax_quota(year)")
    );
}

#[test]
fn bad_input_gets_one_line_that_names_it() {
    let project = Project::new(&[("a.py", "x = 1\n"), (".env", "A=1\n")]);
    project.write("wide.py", "x = 1\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    for (arguments, named) in [
        ("complete a.py", "FILE:LINE:COL"),
        ("complete missing.py:1:1", "missing.py: No such file"),
        ("complete a.py:0:1", "no line 0"),
        ("complete a.py:9:1", "no line 9"),
        ("complete a.py:1:7", "no column 7"),
        ("complete wide.py:1:1", "UTF-16"),
        ("complete .env:1:3", "secrets"),
        ("setup --set adapt.step=1", "`adapt.step`"),
        ("serve --set device=tpu", "tpu"),
        ("eval holes nowhere", "nowhere"),
    ] {
        let said = complaint(project.command(&arguments.split(' ').collect::<Vec<_>>()).output());
        assert!(said.contains(named), "{arguments}: {said}");
    }
}

#[test]
fn the_command_line_overrides_the_config_file_and_the_doctor_names_what_is_wrong_there() {
    let project = Project::new(&[]);
    assert!(project.run(&["doctor"]).lines().all(|line| line.starts_with("ok ")));
    project.write("../config.toml", "\u{feff}budget_ms = 70\r\n[adapt]\r\nsteps = 4\r\n");
    let settings = project.run(&["settings", "--set", "adapt.steps=9"]);
    assert!(settings.contains("budget_ms = 70") && settings.contains("steps = 9"));
    project.write("../config.toml", "offline = true\nthreads = = 2\n");
    let doctor = project.command(&["doctor"]).output().unwrap();
    assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains("config.toml:2"));
}

#[test]
fn the_documented_schema_and_settings_are_the_binarys() {
    let schema = Project::new(&[]).json(&["settings", "--schema"]);
    assert_eq!(
        schema,
        serde_json::from_str::<serde_json::Value>(include_str!("../../docs/settings.schema.json")).unwrap()
    );
    for (name, rule) in schema["properties"].as_object().unwrap() {
        let keys: Vec<String> = rule["properties"]
            .as_object()
            .map_or(vec![name.clone()], |inner| inner.keys().map(|key| format!("{name}.{key}")).collect());
        assert!(
            keys.iter().all(|key| include_str!("../../docs/settings.md").contains(&format!("| `{key}` |"))),
            "{keys:?}"
        );
    }
}
