//! The hot parts, through the library, on this project's own source: `cargo bench --bench hot`.

use std::path::{Path, PathBuf};

use attune::{Engine, Settings, Trigger};
use criterion::{Criterion, criterion_group, criterion_main};

const NAME: &str = "document";
const TYPED: &str = "        let mut found: Vec<Range<usize>> = ";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// An engine that has settled in the middle of `copies` copies of a source file, and that cursor.
fn settled(assignments: &str, copies: usize) -> (Engine, usize) {
    let assignments: Vec<String> =
        assignments.split_whitespace().chain(["min_confidence=0", "budget_ms=5000"]).map(Into::into).collect();
    let engine = Engine::new(Settings::default().assigned(&assignments).unwrap()).unwrap();
    let path = root().join("base/text.rs");
    let source = std::fs::read_to_string(&path).unwrap().repeat(copies);
    let line = source[..source.floor_char_boundary(source.len() / 2)].rfind('\n').unwrap() + 1;
    engine.set_roots([root()]);
    engine.open(NAME, Some(&path), "", &format!("{}{TYPED}\n{}", &source[..line], &source[line..])).unwrap();
    engine.settle(NAME, line + TYPED.len()).unwrap();
    (engine, line + TYPED.len())
}

fn search(c: &mut Criterion) {
    for (name, assignments) in [
        ("everything", ""),
        ("no drafts", "decode.drafts=false"),
        ("model alone", "adapt.steps=0 memory.enabled=false"),
    ] {
        let (engine, cursor) = settled(assignments, 1);
        c.bench_function(&format!("three lines/{name}"), |b| {
            b.iter(|| engine.complete(NAME, cursor, Trigger::Explicit).unwrap())
        });
    }
}

fn edit(c: &mut Criterion) {
    for (name, copies) in [("small file", 1), ("20,000 lines", 150)] {
        let (engine, cursor) = settled("", copies);
        c.bench_function(&format!("key and backspace/{name}"), |b| {
            b.iter(|| {
                engine.edit(NAME, cursor..cursor, "x").and_then(|()| engine.edit(NAME, cursor..cursor + 1, "")).unwrap()
            });
        });
    }
}

fn adapt(c: &mut Criterion) {
    let (engine, cursor) = settled("", 1);
    let mut settings = (*engine.settings()).clone();
    c.bench_function("choose support and take the steps", |b| {
        b.iter(|| {
            // A change of this setting drops the adapter and keeps the encoded windows.
            settings.adapt.support_tokens ^= 1;
            engine.configure(settings.clone()).and_then(|()| engine.settle(NAME, cursor)).unwrap();
        });
    });
}

criterion_group! {
    name = hot;
    config = Criterion::default().sample_size(10).warm_up_time(std::time::Duration::from_millis(500)).measurement_time(std::time::Duration::from_secs(3));
    targets = search, edit, adapt
}
criterion_main!(hot);
