//! The server on large workspaces and on a long day: `cargo bench --bench scale -- FOLDER...`, with absolute paths.

#[path = "../tests/product/editor.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod editor;

use std::time::{Duration, Instant};

use editor::{CALLER, Editor, Project, checkpoint, library, uses};
use serde_json::json;

const BUDGET: Duration = Duration::from_millis(100);
const MESSAGES: usize = 100_000;

/// Types in a workspace from the first moment until it is indexed, with no index cached and then with one.
fn workspace(folder: &str) {
    let project = Project::new(&[("../config.toml", "")]);
    let command = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        command
            .arg(format!("--set=model={}", checkpoint().display()))
            .env("ATTUNE_CACHE_DIR", project.path("../cache"))
            .env("ORT_DYLIB_PATH", library());
        command
    };
    assert!(command(&["setup"]).output().unwrap().status.success());
    for start in ["first", "second"] {
        let began = Instant::now();
        let mut editor = Editor::start(&project, command(&["serve"]), json!({"rootUri": format!("file://{folder}")}));
        editor.open(&format!("file://{folder}/typed.py"), CALLER);
        let (mut times, mut peak, mut indexed) = (Vec::new(), 0, None);
        for key in "save(force_insert=True)\n    self.".chars().cycle() {
            let asked = Instant::now();
            editor.type_in(&key.to_string());
            editor.lines(2);
            times.push(asked.elapsed());
            peak = peak.max(editor.usage().0);
            if editor.status()["indexing"] == false
                && indexed.get_or_insert(began.elapsed()).saturating_add(Duration::from_secs(4)) < began.elapsed()
            {
                break;
            }
            std::thread::sleep(Duration::from_millis(180).saturating_sub(asked.elapsed()));
        }
        let (late, files) =
            (times.iter().filter(|&&time| time > BUDGET).count(), editor.status()["indexedFiles"].take());
        println!(
            "{folder}, {start} start: {files} files in {:.1?}, {late} of {} answers late, {peak} MB",
            indexed.unwrap(),
            times.len()
        );
    }
}

/// Seeded edits, requests and cancels in four documents, and then a pause.
fn soak() {
    let project = Project::new(&[("../config.toml", ""), ("books.py", &uses("quota"))]);
    let (mut editor, mut random) = (project.editor(json!({})), fastrand::Rng::with_seed(1));
    let (names, pieces) = (
        ["a.py", "b.py", "c.java", "d.txt"],
        ["ledger", ".", "(", ")", " = ", "\n", "\n    ", "total", "é", "😀", "quota"],
    );
    names.iter().for_each(|name| editor.open(name, &uses("balance").repeat(8)));
    let (mut asked, mut answered, mut sizes) = (Vec::new(), 0, Vec::new());
    for message in 1..=MESSAGES {
        match random.usize(..10) {
            0..5 => {
                let start = editor.text.floor_char_boundary(random.usize(..=editor.text.len()));
                let end = editor.text.floor_char_boundary(start + if editor.text.len() > 3000 { 12 } else { 0 });
                editor.edit(start, end, pieces[random.usize(..pieces.len())]);
            }
            5..9 => asked.push(editor.request("textDocument/inlineCompletion", editor.here(random.u8(1..=2)))),
            _ => editor.notify("$/cancelRequest", json!({"id": asked.last().unwrap_or(&0)})),
        }
        if message % 500 == 0 {
            for reply in asked.drain(..).map(|id| editor.reply(id)).collect::<Vec<_>>() {
                assert!(reply["result"]["items"].is_array() || reply["error"]["code"] == -32800, "{reply}");
                answered += 1;
            }
            editor.type_in("");
            assert!(editor.has_my_text());
            editor.heard.clear();
            editor.switch(names[random.usize(..names.len())]);
        }
        if message % (MESSAGES / 10) == 0 {
            editor.settle();
            sizes.push(editor.usage().0);
        }
    }
    println!("{MESSAGES} messages: all {answered} requests answered, texts equal; MB after each tenth: {sizes:?}");
    let before = editor.usage().1;
    std::thread::sleep(Duration::from_secs(10));
    println!("CPU time in 10 idle seconds: {} ms", editor.usage().1 - before);
}

fn main() {
    std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).for_each(|folder| workspace(&folder));
    soak();
}
