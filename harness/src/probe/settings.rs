//! What the user chooses about a probe.

use std::time::Duration;

use super::kind::Kind;

/// How an operator is probed.
#[derive(Clone, Debug)]
pub struct Settings {
    pub kinds: Vec<Kind>,
    /// How long the operator has to recover.
    pub patience: Duration,
    /// How long without a change means that it has settled.
    pub settle: Duration,
    pub max_time: Option<Duration>,
}
