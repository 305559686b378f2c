//! The things that look wrong, and from when on they do.

use std::time::Duration;

use super::burst::Threshold;

/// A list that takes this long is slow.
pub const SLOW_LIST: Duration = Duration::from_secs(2);

/// One way to misuse an apiserver. Findings are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    WriteLoop,
    ReadLoop,
    Noops,
    Fight,
    FastRenewals,
    HandOvers,
    LargeLists,
    SlowLists,
    Conflicts,
    Throttling,
    ServerErrors,
}

impl Symptom {
    /// Its `kind` in results.
    pub fn kind(self) -> &'static str {
        match self {
            Self::WriteLoop | Self::ReadLoop => "hot-loop",
            Self::Noops => "noop-updates",
            Self::Fight => "fight",
            Self::FastRenewals | Self::HandOvers => "lease-churn",
            Self::LargeLists => "large-lists",
            Self::SlowLists => "slow-lists",
            Self::Conflicts | Self::Throttling | Self::ServerErrors => "error-storm",
        }
    }

    pub fn threshold(self) -> Threshold {
        let (count, per_minute) = match self {
            // A ConfigMap lock that is renewed every 2 s is just over it.
            Self::WriteLoop => (60, 24.0),
            Self::ReadLoop => (120, 120.0),
            // A resync may come once in hours, and is no less wrong for it.
            Self::Noops => (5, 0.0),
            Self::Fight => (8, 1.0),
            // client-go's default, every 2 s, is well under it.
            Self::FastRenewals => (30, 54.0),
            Self::HandOvers => (4, 0.2),
            Self::LargeLists => (10, 0.9),
            Self::SlowLists => (3, 0.1),
            Self::Conflicts | Self::Throttling | Self::ServerErrors => (20, 30.0),
        };
        Threshold { count, per_second: per_minute / 60.0 }
    }

    /// What the clients did `count` times to `resource`.
    pub fn phrase(self, count: u64, resource: &str) -> String {
        match self {
            Self::WriteLoop => format!("wrote the same {resource} {count} times"),
            Self::ReadLoop => format!("read the same {resource} {count} times"),
            Self::Noops => format!("made {count} no-op updates to {resource}"),
            Self::Fight => format!("took {count} turns at writing one of the {resource}"),
            Self::FastRenewals => format!("wrote the same {resource} {count} times"),
            Self::HandOvers => format!("passed one of the {resource} to another holder {count} times"),
            Self::LargeLists => format!("made {count} large lists of {resource}"),
            Self::SlowLists => format!("made {count} lists of {resource} that took {} s or more", SLOW_LIST.as_secs()),
            Self::Conflicts => format!("got 409 Conflict {count} times on {resource}"),
            Self::Throttling => format!("got 429 Too Many Requests {count} times on {resource}"),
            Self::ServerErrors => format!("got 5xx errors {count} times on {resource}"),
        }
    }
}
