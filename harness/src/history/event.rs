//! The lines of a history file.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CheckResult, Interval, LockRecord, LogLine, Name, Observation, ProcessEvent, Reply, Request, RequestId, Sample,
    Time,
};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The first line.
    Header(Box<Header>),
    Software(Software),
    /// Requests are numbered from 0 in the order of these events.
    Request(Request),
    /// It replaces any earlier reply to the same request.
    Reply {
        request: RequestId,
        reply: Reply,
    },
    Process(ProcessEvent),
    Sample(Sample),
    Log(LogLine),
    LogOverflow {
        at: Time,
        operator: Name,
    },
    Lock(LockRecord),
    Observation(Observation),
    Served {
        resources: Vec<ServedResource>,
    },
    StepBegan(StepRecord),
    /// It ends the innermost step that is open.
    StepEnded {
        at: Time,
    },
    /// Faults are numbered from 0 in the order of these events.
    FaultInjected(FaultRecord),
    FaultFired {
        at: Time,
        fault: FaultId,
        request: Option<RequestId>,
    },
    FaultCleared {
        at: Time,
        fault: FaultId,
    },
    Stall(Interval),
    Check(CheckResult),
    /// The last line of a run that was not killed.
    End {
        at: Time,
    },
}

impl Event {
    /// When it happened; zero for what has no time.
    pub(super) fn at(&self) -> Time {
        match self {
            Self::Header(_) | Self::Software(_) | Self::Served { .. } | Self::Check(_) => Time::ZERO,
            Self::Request(Request { at, .. })
            | Self::Reply { reply: Reply { at, .. }, .. }
            | Self::Process(ProcessEvent { at, .. })
            | Self::Sample(Sample { at, .. })
            | Self::Log(LogLine { at, .. })
            | Self::LogOverflow { at, .. }
            | Self::Lock(LockRecord { at, .. })
            | Self::Observation(Observation { at, .. })
            | Self::StepBegan(StepRecord { began: at, .. })
            | Self::StepEnded { at }
            | Self::FaultInjected(FaultRecord { injected: at, .. })
            | Self::FaultFired { at, .. }
            | Self::FaultCleared { at, .. }
            | Self::Stall(Interval { to: at, .. })
            | Self::End { at } => *at,
        }
    }
}

/// The `provider` of a history that was made from audit logs.
pub const AUDIT_LOG: &str = "audit log";

/// Which run a history belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    /// The version of the file format.
    pub format: u32,
    /// The scenario's name.
    pub scenario: String,
    pub description: Option<String>,
    pub reference: Option<String>,
    /// The scenario's path, as the user gave it.
    pub file: Option<String>,
    /// The vars in force.
    pub vars: IndexMap<String, Value>,
    /// Which side of a `verify` this is.
    pub side: Option<Side>,
    /// The checks that `verify.fails` names.
    pub fails: Vec<String>,
    /// Which of several runs of the same thing this is, from 0.
    pub round: u32,
    /// `local`, `kind` or `existing`.
    pub provider: String,
    /// The command line that repeats it, if one began it.
    pub command: Option<String>,
    /// The wall-clock time of [`Time::ZERO`].
    pub started: jiff::Timestamp,
}

/// A side of a `verify`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The bad build.
    Before,
    /// The good build.
    After,
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Before => "before",
            Self::After => "after",
        })
    }
}

/// A program or image that took part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Software {
    /// The component or operator.
    pub name: String,
    /// Its version, image reference or file name.
    pub version: String,
    /// `sha256:…` of the binary or image.
    pub digest: Option<String>,
}

/// A resource in discovery.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ServedResource {
    pub group: Name,
    pub resource: Name,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub subresource: Name,
}

/// A step of the scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub began: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Time>,
    /// The step's `name`.
    pub name: Option<String>,
    /// What it does, as in `stop apiserver`.
    pub label: String,
    /// The line of the scenario file.
    pub line: Option<u32>,
}

/// The position of a fault in its history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FaultId(pub usize);

/// An API fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultRecord {
    pub injected: Time,
    /// What it does, as in `status 429 on get leases from my-operator`.
    pub label: String,
    #[serde(skip)]
    pub cleared: Option<Time>,
    /// When it fired.
    #[serde(skip)]
    pub firings: Vec<Time>,
}
