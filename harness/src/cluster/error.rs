//! Why a cluster could not be made or controlled.

use std::{io, path::PathBuf, time::Duration};

use super::{ContextError, EngineError, ExistingError};
use crate::{
    access::AccessError,
    history::seconds,
    process::{CommandError, Exit, PortError, ScratchError, SpawnError},
    scenario::{Component, ScenarioError},
    tools::{ToolError, VersionRequest},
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
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Config(#[from] ScenarioError),
    #[error(transparent)]
    Existing(#[from] ExistingError),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("kind could not make the cluster; its logs are in logs/kind. It said:\n{0}")]
    Kind(String),
    #[error("the node's {0} cannot be read; use a node image that kind built")]
    Unreadable(String),
    #[error("the cluster did not come up within {}: {problem}", seconds(*patience))]
    Unsettled { patience: Duration, problem: String },
    #[error("the scenario needs Kubernetes {wanted}, but {origin} has {found}")]
    WrongVersion { wanted: VersionRequest, found: String, origin: String },
    #[error("the apiserver of {origin} cannot be used: {problem}")]
    Unreachable { origin: String, problem: String },
    #[error("the {0} of this cluster is not kubefault's to control; use the `local` or `kind` provider")]
    NotOurs(Component),
    #[error(transparent)]
    Context(#[from] ContextError),
    #[error("kubelet did not start {0}; see logs/kind")]
    NotLaunched(Component),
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
