//! The kinds of trial.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

use crate::scenario::unknown;

/// What a trial does to the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    IdleWrites,
    Outage,
    Watch,
    Backoff,
    Discovery,
    Lease,
    Scale,
    Crash,
    LostReply,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::IdleWrites,
        Self::Outage,
        Self::Watch,
        Self::Backoff,
        Self::Discovery,
        Self::Lease,
        Self::Scale,
        Self::Crash,
        Self::LostReply,
    ];

    fn as_str(self) -> &'static str {
        match self {
            Self::IdleWrites => "idle-writes",
            Self::Outage => "outage",
            Self::Watch => "watch",
            Self::Backoff => "backoff",
            Self::Discovery => "discovery",
            Self::Lease => "lease",
            Self::Scale => "scale",
            Self::Crash => "crash",
            Self::LostReply => "lost-reply",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str() == text);
        found.ok_or_else(|| unknown("kind", text, Self::ALL.map(Self::as_str)))
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
