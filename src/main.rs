//! The `attune` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    attune::runtime::Runtime::disable_telemetry();
    // A panic's message can quote the text that was being sliced, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("attune: internal error at {}", panic.location().map(ToString::to_string).unwrap_or_default())
    }));
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .init();
    cli::Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("attune: {}", attune::text::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
