//! Completes a line with the library: `cargo run --release --example complete`.

use attune::{Engine, Settings, Trigger};

fn main() -> attune::Result<()> {
    attune::runtime::Runtime::disable_telemetry();
    let text = "def volume(width, height, depth):\n    return ";
    let engine = Engine::new(Settings::default())?;
    engine.open("shapes.py", None, "python", text)?;
    // An editor would not wait: the memory answers until the model is there.
    engine.settle("shapes.py", text.len())?;

    engine.edit("shapes.py", text.len()..text.len(), "wi")?;
    for suggestion in engine.complete("shapes.py", text.len() + 2, Trigger::Explicit)?.suggestions {
        println!("{:3.0}%  return wi{}", suggestion.confidence * 100.0, suggestion.text);
    }
    Ok(())
}
