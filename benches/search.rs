//! Search in the server: `cargo bench --bench search -- FOLDER`, with an absolute path. It puts a file there for a moment.

#[path = "../tests/product/editor.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod editor;

use std::io::Write;
use std::time::{Duration, Instant};

use editor::{CALLER, Editor, Project, eventually};
use serde_json::{Value, json};

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, high, worst] = [50, 95, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    format!("median {median:.1?}, p95 {high:.1?}, worst {worst:.1?} of {}", times.len())
}

fn search(editor: &mut Editor, query: &str) -> Value {
    editor.call("attune/search", json!({"query": query}))
}

/// Types a line several times, and times the answer to each key.
fn typing(editor: &mut Editor, folder: &str) -> String {
    let mut times = Vec::new();
    for _ in 0..3 {
        editor.open(&format!("file://{folder}/typed.py"), CALLER);
        for key in "save(force_insert=True)\n    self.refresh()".chars() {
            let asked = Instant::now();
            editor.type_in(&key.to_string());
            editor.lines(2);
            times.push(asked.elapsed());
            std::thread::sleep(Duration::from_millis(180).saturating_sub(asked.elapsed()));
        }
    }
    spread(times)
}

fn main() {
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with("--")).expect("a folder to search");
    let project = Project::new(&[("../config.toml", "")]);
    let query = |pair| serde_json::from_str::<serde_json::Value>(pair).unwrap()["query"].as_str().unwrap().to_owned();
    let pairs = project.run(&["pairs", &folder]);
    let queries: Vec<String> = pairs.lines().map(query).collect();
    let start = || Editor::start(&project, project.command(&["serve"]), json!({"rootUri": format!("file://{folder}")}));
    let mut editor = start();
    editor.best(&format!("file://{folder}/typed.py"), CALLER);
    println!("completions before any search: {}", typing(&mut editor, &folder));

    let began = Instant::now();
    let found = search(&mut editor, &queries[0]);
    println!("first answer: {:.1?}, from {} definitions", began.elapsed(), found["indexed"]);
    println!("completions while the index is built: {}", typing(&mut editor, &folder));
    while editor.status()["busy"] == true {
        std::thread::sleep(Duration::from_secs(1));
    }
    println!("vectors and adapter: {:.0?}", began.elapsed());

    let timed = |query: &String| {
        let asked = Instant::now();
        assert_eq!(search(&mut editor, query)["semantic"], true);
        asked.elapsed()
    };
    let times = spread(queries.iter().take(300).map(timed).collect());
    println!("a query over {} definitions: {times}", search(&mut editor, "a query")["indexed"]);

    let changed = |round: usize| {
        let mut file = tempfile::Builder::new().prefix("changed").suffix(".py").tempfile_in(&folder).unwrap();
        let (name, written) = (format!("feed_wombat_{round}"), Instant::now());
        writeln!(file, "def {name}(grass):\n    return grass").unwrap();
        eventually("the change", || search(&mut editor, "feed the wombat")["hits"][0]["name"] == name);
        let time = written.elapsed();
        std::thread::sleep(Duration::from_secs(1));
        time
    };
    println!("a changed file is found after: {}", spread((0..10).map(changed).collect()));
    println!("memory: {} MB", editor.usage().0);
    editor.input.take();
    editor.exit_code();

    let (mut editor, began) = (start(), Instant::now());
    eventually("the cached index", || {
        search(&mut editor, "a query")["indexed"] != 0 && editor.status()["busy"] == false
    });
    println!("second start: whole after {:.1?}", began.elapsed());
}
