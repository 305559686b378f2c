//! The apiserver's calls to the webhooks and APIs behind Services.
//!
//! They are encrypted from end to end, so a history knows where each went, and not what it asked or what the answer was.

use serde::{Deserialize, Serialize};

use super::{Name, Replica, Time};

/// One call to a Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServiceCall {
    pub at: Time,
    pub namespace: Name,
    pub service: Name,
    /// The Service's own port, not the replica's.
    pub port: u16,
    pub outcome: CallOutcome,
}

impl ServiceCall {
    /// As in `system/webhook-service:443`.
    pub fn address(&self) -> String {
        format!("{}/{}:{}", self.namespace, self.service, self.port)
    }
}

/// Where a call ended up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CallOutcome {
    Reached(Replica),
    /// The replica was ready, and did not listen on the Service's target port.
    RefusedBy(Replica),
    NoReadyReplica,
}

/// What a call did, as in "found no ready replica".
impl std::fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Reached(replica) => write!(f, "reached {replica}"),
            Self::RefusedBy(replica) => write!(f, "found {replica} ready but not listening"),
            Self::NoReadyReplica => f.write_str("found no ready replica"),
        }
    }
}
