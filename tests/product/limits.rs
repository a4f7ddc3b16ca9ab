//! Each limit, tried under a cap on memory and on processor time.

use attune::limits;
use serde_json::json;

use crate::editor::{BINARY, CALLER, Editor, Project, uses};

fn capped(project: &Project) -> Editor<'_> {
    let mut command = project.program("sh");
    command.args(["-c", "ulimit -d 2000000 && ulimit -t 120 && exec \"$0\" serve", BINARY]);
    Editor::start(project, command, json!({}))
}

#[test]
fn a_huge_file_and_a_huge_line_are_refused_and_the_others_work() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    editor.open("huge.py", &"value = 1\n".repeat(10_000_000));
    assert!(editor.lines(1).is_empty());
    editor.open("wide.js", &format!("{}$0\nlet a", "f(1);".repeat(200_000)));
    assert!(editor.settled(1).is_empty());
    editor.open("grown.py", "$0");
    editor.type_in(&"\n".repeat(limits::DOCUMENT_BYTES + 1));
    let told = editor.told(3).concat();
    assert!(
        ["huge.py gets no completions", "wide.js: the line is longer", "grown.py gets no"]
            .iter()
            .all(|cause| told.contains(cause)),
        "{told}"
    );
    let largest = format!("{}\n{}import numpy as$0", "f(1);".repeat(200_000), "import os\n".repeat(700_000));
    assert_eq!(editor.best("largest.py", &largest), "import numpy as np");
    assert!(
        editor
            .best("longest.py", &format!("sizes = [{}1, 2$0", "1, 2, ".repeat(limits::LINE_BYTES / 7)))
            .starts_with("sizes")
    );
}

#[test]
fn any_depth_of_nesting_is_served() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    let fixture = format!("x = (\n{}1\n{})\nimport os\nimport numpy as$0", "(\n".repeat(50_000), ")\n".repeat(50_000));
    assert_eq!(editor.best("deep.py", &fixture), "import numpy as np");
    editor.lines(2);
    assert!(editor.has_my_text());
}

#[test]
fn one_document_too_many_is_refused() {
    let project = Project::new(&[]);
    let mut editor = capped(&project);
    (0..=limits::OPEN_DOCUMENTS).for_each(|number| editor.open(&format!("untitled:{number}"), "import numpy as$0"));
    assert!(editor.told(1).concat().contains("documents are open"));
    editor.switch("untitled:0");
    assert_eq!(editor.settled(1)[0], "import numpy as np");
}

#[test]
fn a_workspace_over_the_limit_keeps_the_nearest_files_and_skips_huge_ones() {
    let project = Project::new(&[
        ("z/books.py", &uses("zorblax_quota")),
        ("z/huge.py", &(uses("frobnitz") + &"\n".repeat(limits::INDEXED_FILE_BYTES))),
    ]);
    // Blank lines count against the limit and cost nothing to index.
    let (count, blank) = (
        limits::WORKSPACE_BYTES / limits::INDEXED_FILE_BYTES + 5,
        format!("{}\n", " ".repeat(255)).repeat(limits::INDEXED_FILE_BYTES / 256),
    );
    (0..count).for_each(|number| project.write(&format!("a/{number}.py"), &blank));
    let mut editor = capped(&project);
    assert_eq!(editor.best("z/a.py", CALLER), "    total = ledger.zorblax_quota(year)");
    assert!(!editor.knows("frobnitz", "z/a.py", CALLER));
    assert!(editor.status()["indexedFiles"].as_u64().unwrap() < count as u64);
}
