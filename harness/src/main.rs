//! The `kubefault` command.

fn main() -> std::process::ExitCode {
    kubefault::command_line()
}
