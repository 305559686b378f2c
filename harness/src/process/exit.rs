//! How a process ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;

/// An exit code or a signal; neither, if something else in this program reaped the child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    /// Container engines report death by a signal as a shell does.
    pub fn of_container(status: i64) -> Self {
        let status = i32::try_from(status).unwrap_or(i32::MAX);
        match Signal::try_from(status.saturating_sub(128)) {
            Ok(signal) => Self { code: None, signal: Some(signal as i32) },
            Err(_) => Self { code: Some(status), signal: None },
        }
    }

    /// Whether the exit code is 0.
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        Self { code: status.code(), signal: status.signal() }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exit code {code}"),
            (None, Some(number)) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "signal {signal}"),
                Err(_) => write!(f, "signal {number}"),
            },
            (None, None) => f.write_str("an unknown status"),
        }
    }
}
