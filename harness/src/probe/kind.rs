//! The kinds of trial, in one table. Those that are likeliest to find something come first.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! kinds {
    ($($kind:ident: $name:literal, $remedy:literal;)*) => {
        /// What a trial does to the operator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$kind),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// What usually mends an operator that does not reach the healthy state in such a trial.
            pub fn remedy(self) -> &'static str {
                match self {
                    $(Self::$kind => $remedy,)*
                }
            }
        }
    };
}

kinds! {
    Resync: "resync", "Compare before writing, and write only what differs.";
    // Its waits cannot be skipped and a finding takes two of them, so a short probe has to begin it early.
    Outage: "outage", "Retry, or exit, when the apiserver is not there.";
    Update: "update", "Reconcile every field of what exists, and remove what the spec no longer asks for.";
    Drift: "drift", "Watch what the operator owns, and put it right whenever it differs from what is wanted.";
    Teardown: "teardown", "Let a finalizer go when what it needs has already gone, and create nothing while deleting.";
    Recreate: "recreate", "Tell objects apart by UID, and keep nothing in memory under a name alone.";
    IdleWrites: "idle-writes", "Compare before writing, and write only what differs.";
    Restart: "restart", "Read what exists at the start, and keep nothing only in memory.";
    Neighbour: "neighbour", "Write only the fields that the operator owns.";
    Pods: "pods", "Watch the workload's status, and treat no state of a Pod as final.";
    Rbac: "rbac", "Grant the right in the shipped role, or drop the request.";
    Crash: "crash", "Decide from what exists in the cluster, and not from a phase or from which write came last.";
    Stale: "stale", "Delete with the UID as a precondition, or read the owner past the cache first.";
    LostReply: "lost-reply", "Make each write safe to repeat: use fixed names, and look before creating.";
    Lease: "lease", "Start a new leader from what exists in the cluster.";
    Backoff: "backoff", "Retry after every error, and take none as final.";
    Conflict: "conflict", "Read the object again after a conflict, and retry.";
    Watch: "watch", "Open a new watch when one ends, and list again after a 410.";
    Discovery: "discovery", "Carry on with the groups that answered, and look for the others again.";
    Scale: "scale", "Narrow the cache with a selector, or read such objects directly.";
}

impl Kind {
    /// When the trial of this kind at `position` has its turn, the lowest first. A probe may be cut short, so the kinds that
    /// find most harm in real operators get more turns, and a crowd, which is dear, waits for the cheap ones.
    pub fn turn(self, position: usize) -> usize {
        match self {
            Self::Drift | Self::Teardown | Self::Neighbour => position,
            Self::Lease | Self::Outage | Self::Discovery | Self::Conflict | Self::Pods => position * 4,
            Self::Scale => (position + 1) * 4,
            _ => position * 2,
        }
    }

    /// The kind that stands for all whose like failures have one cause. `None` if each trial has a cause of its own, such
    /// as the field that it changes.
    pub fn family(self) -> Option<Self> {
        match self {
            Self::Update | Self::Scale => None,
            Self::Resync => Some(Self::IdleWrites),
            Self::Recreate => Some(Self::Teardown),
            Self::LostReply | Self::Backoff | Self::Conflict => Some(Self::Crash),
            other => Some(other),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
