//! The `attune` command.

fn main() -> std::process::ExitCode {
    attune::run_command_line()
}
