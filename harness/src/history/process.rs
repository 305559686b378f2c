//! The lives, resource use and output of processes.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Name, Time, defaults::is_default};

/// The client name of the cluster's own controller-manager.
pub const CONTROLLER_MANAGER: &str = "controller-manager";

/// Whether `name` belongs to the control plane, rather than to an operator.
pub fn is_component(name: &str) -> bool {
    matches!(name, "apiserver" | "etcd" | CONTROLLER_MANAGER | "scheduler")
}

/// One replica of an operator, or a component, which is its own replica 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Replica {
    pub name: Name,
    pub index: u16,
}

impl Replica {
    /// Replica `index` of `name`.
    pub fn new(name: &str, index: u16) -> Self {
        Self { name: name.into(), index }
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_component(&self.name) { f.write_str(&self.name) } else { write!(f, "{}/{}", self.name, self.index) }
    }
}

/// A change in the life of a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessEvent {
    pub at: Time,
    pub replica: Replica,
    pub change: Change,
}

/// What happened to a process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    /// A step started it.
    Started,
    /// Its restart policy started it again.
    Restarted,
    /// A component began to serve.
    Ready,
    Paused,
    Resumed,
    /// A step or a fault ended it; `status` is as in "signal SIGKILL".
    Stopped {
        status: String,
        /// Its restart policy is about to start it again.
        #[serde(default, skip_serializing_if = "is_default")]
        restarts: bool,
    },
    /// It ended by itself.
    Exited {
        status: String,
    },
}

impl Change {
    /// Whether the process exists afterwards, paused or not.
    pub fn leaves_alive(&self) -> bool {
        !matches!(self, Self::Stopped { .. } | Self::Exited { .. })
    }
}

/// What a process and its children used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Time,
    pub replica: Replica,
    /// Resident bytes.
    pub memory: u64,
    /// CPU time since it last started.
    pub cpu: Duration,
}

/// A line of an operator's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub at: Time,
    pub replica: Replica,
    /// The line without secrets.
    pub text: String,
    /// The line as printed, if that differs. It stays in memory, so that a check can catch a leaked secret.
    #[serde(skip)]
    pub unredacted: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extent: Extent,
}

/// How much of a line a [`LogLine`] has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Extent {
    #[default]
    Whole,
    /// The line was too long, and its end is lost.
    Cut,
    /// What had been printed of a line that had no newline yet. If the line is ever finished, it is recorded again.
    Unfinished,
}
