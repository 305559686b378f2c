//! Results go to stdout, and everything else to stderr.

use std::io::{self, Write};

use super::exit::Failure;

/// Writes results to stdout. A reader that has left, as `head` does, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::could_not_run(format!("cannot print the result: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to stderr, if there is one.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Whether to colour what goes to `stream`.
pub fn colours(stream: &impl io::IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
