//! Who talks to the apiserver through the proxy, and when each could not.

use serde::{Deserialize, Serialize};

use super::{Name, Replica, Time};

/// A client that the run has, whether or not it ever starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client {
    pub name: Name,
    pub role: Role,
}

/// The part that a client plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// An operator under test, which the harness runs.
    Operator {
        replicas: u16,
        /// Whether it is started again after an exit.
        restarts: bool,
    },
    /// The cluster's own controller-manager or scheduler.
    Component,
    /// Code in the test's own process. It has no start and no exit.
    Guest,
}

/// A replica's listener closed or opened. A listener is open until the history says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListenerEvent {
    pub at: Time,
    pub replica: Replica,
    /// Why it is closed from now on; `None` if it is open again.
    pub closed: Option<Closure>,
}

/// Why a listener refuses connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Closure {
    /// A `refuse` fault is in force.
    Refused,
    /// The apiserver does not serve.
    ApiserverDown,
}
