//! What a report should cover and cannot.

use serde::Serialize;

/// Runs that never began, or a shard that is not there. Results that lack anything are no pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Missing {
    /// The scenario, shard or file.
    pub name: String,
    pub message: String,
}

impl Missing {
    pub fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into() }
    }
}
