//! The `kubefault` command: one file per subcommand.

mod audit;
mod batch;
mod clean;
mod completions;
mod doctor;
mod exec;
mod exit;
mod flags;
mod init;
mod lint;
mod probe;
mod progress;
mod report;
mod run;
mod schema;
mod tools;
mod verify;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

use self::exit::{Exit, Failure};

/// End-to-end tests for Kubernetes operators: a real cluster, injected faults, and checks on what they did
#[derive(Debug, Parser)]
#[command(name = "kubefault", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Run(run::Args),
    Verify(verify::Args),
    Probe(probe::Args),
    Exec(exec::Args),
    Report(report::Args),
    Init(init::Args),
    Lint(lint::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Audit(Box<audit::Args>),
    Tools(tools::Args),
    Completions(completions::Args),
    Clean(clean::Args),
}

impl Command {
    async fn execute(self) -> Result<Exit, Failure> {
        match self {
            Self::Run(args) => run::main(args).await,
            Self::Verify(args) => verify::main(args).await,
            Self::Report(args) => report::main(args).await,
            Self::Probe(args) => probe::main(args).await,
            Self::Exec(args) => exec::main(args).await,
            Self::Doctor(args) => doctor::main(args).await,
            Self::Init(args) => init::main(args).await,
            Self::Lint(args) => lint::main(args),
            Self::Schema(_) => schema::main(),
            Self::Completions(args) => completions::main(&args),
            Self::Audit(args) => audit::main(&args),
            Self::Tools(args) => tools::main(args).await,
            Self::Clean(args) => clean::main(args).await,
        }
    }
}

/// The `main` of the binary. It is no part of the library's interface.
#[doc(hidden)]
pub fn command_line() -> ExitCode {
    let command = Cli::parse().command;
    let outcome =
        crate::schedule::runtime().map_err(Failure::from).and_then(|runtime| runtime.block_on(command.execute()));
    let exit = outcome.unwrap_or_else(|Failure { exit, message }| {
        note(&format!("error: {message}"));
        exit
    });
    exit.into()
}

/// Writes results to stdout. A reader that has left, as `head` does, is no failure.
fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::could_not_run(format!("cannot print the result: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to stderr, if there is one.
fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Whether to colour what goes to `stream`.
fn colours(stream: &impl io::IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
