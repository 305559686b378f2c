//! Running a command to its end.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::command::{Command, SpawnError};
use super::exit::Exit;
use super::handle::{Process, Wiring};
use super::pump::{Pump, Sink};
use super::sync::lock;
use super::tail::{Recent, Tail};

const MAX_STDOUT_MIB: usize = 128;

/// Why a command gave no result. `stderr` holds its last 20 lines.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("`{command}` failed with {exit}{}", quoted(stderr))]
    Failed { command: String, exit: Exit, stderr: String },
    #[error("`{command}` did not finish within {timeout:?}, and was killed{}", quoted(stderr))]
    TimedOut { command: String, timeout: Duration, stderr: String },
    #[error("`{command}` printed more than {MAX_STDOUT_MIB} MiB; send its output to a file")]
    TooMuchOutput { command: String },
}

impl CommandError {
    /// What the program itself said, where its command line would only be in the way.
    pub fn complaint(&self) -> String {
        match self {
            Self::Failed { stderr, .. } if !stderr.trim().is_empty() => stderr.trim().into(),
            other => other.to_string(),
        }
    }
}

fn quoted(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!(":\n{stderr}") }
}

/// Runs `command` and returns its stdout. A timeout, or dropping the future, kills it and all that it started.
pub(crate) async fn output(
    command: &Command,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
) -> Result<String, CommandError> {
    let stdout = Collected(Arc::new(Mutex::new(Some(Vec::new()))));
    let wiring = wire(stdin, stdout.clone()).map_err(|cause| command.cannot_start(cause))?;
    let process = Process::launch(command, wiring)?;
    let command = command.to_string();
    let Ok(exit) = tokio::time::timeout(timeout, process.wait()).await else {
        process.kill().await;
        return Err(CommandError::TimedOut { command, timeout, stderr: process.tail() });
    };
    if !exit.success() {
        return Err(CommandError::Failed { command, exit, stderr: process.tail() });
    }
    let bytes = lock(&stdout.0).take().ok_or(CommandError::TooMuchOutput { command })?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned()))
}

fn wire(input: Option<Vec<u8>>, collected: Collected) -> io::Result<Wiring> {
    let recent = Recent::default();
    let tail = Tail::Memory(recent.clone());
    let (stdout_pump, stdout) = Pump::start(collected)?;
    let (stderr_pump, stderr) = Pump::start(recent.sink())?;
    let stdin = match input {
        None => Stdio::null(),
        Some(bytes) => {
            let (reader, mut writer) = io::pipe()?;
            // A command need not read all its input; its exit code says whether that was a failure.
            std::thread::Builder::new().name("kubefault-input".into()).spawn(move || writer.write_all(&bytes))?;
            reader.into()
        }
    };
    Ok(Wiring {
        stdin,
        stdout: stdout.into(),
        stderr: stderr.into(),
        pumps: vec![stdout_pump, stderr_pump],
        tail,
        attached: false,
    })
}

/// All of stdout, or `None` once that is too much.
#[derive(Clone)]
struct Collected(Arc<Mutex<Option<Vec<u8>>>>);

impl Sink for Collected {
    fn write(&mut self, bytes: &[u8]) {
        let mut collected = lock(&self.0);
        match collected.as_mut() {
            Some(all) if all.len() + bytes.len() <= MAX_STDOUT_MIB << 20 => all.extend_from_slice(bytes),
            _ => *collected = None,
        }
    }
}
