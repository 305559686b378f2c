//! Why a cluster could not be made or controlled.

use std::time::Duration;

use crate::{
    access::AccessError,
    history::seconds,
    process::{Exit, PortError, ScratchError, SpawnError},
    scenario::{Component, Provider},
    tools::ToolError,
};

/// Why a cluster could not be made or controlled.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Port(#[from] PortError),
    #[error(transparent)]
    Scratch(#[from] ScratchError),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("the {0} provider is not available")]
    Unsupported(Provider),
    #[error("{component} ended by itself with {exit}.\nIts command: {command}\nThe end of its log:\n{log}")]
    Exited { component: Component, exit: Exit, command: String, log: String },
    #[error(
        "{component} did not serve within {}: {problem}.\nIts command: {command}\nThe end of its log:\n{log}",
        seconds(*patience)
    )]
    NotReady { component: Component, patience: Duration, problem: String, command: String, log: String },
    #[error("{0} is not running")]
    NotRunning(Component),
}
