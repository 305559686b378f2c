//! Why a cluster could not be made or controlled.

use std::{io, path::PathBuf, time::Duration};

use super::{context::ContextError, engine::EngineError, services::EgressError};
use crate::{
    access::AccessError,
    client::ApiError,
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
    Egress(#[from] EgressError),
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
    Unsettled { patience: Duration, problem: Box<Unready> },
    #[error("the scenario needs Kubernetes {wanted}, but {origin} has {found}")]
    WrongVersion { wanted: VersionRequest, found: String, origin: String },
    #[error("the apiserver of {origin} cannot be used: {problem}")]
    Unreachable { origin: String, problem: ApiError },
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
    NotReady { component: Component, patience: Duration, problem: Box<Unready>, command: String, log: String },
    #[error("{0} is not running")]
    NotRunning(Component),
}

/// What was still amiss when the wait for a cluster or a component ran out.
#[derive(Debug, thiserror::Error)]
pub enum Unready {
    #[error("GET {path} failed: {cause}")]
    Request { path: &'static str, cause: ApiError },
    #[error("/health did not answer")]
    Etcd,
    #[error("{node} has the taint {taint}")]
    Tainted { node: String, taint: String },
}

/// Why an existing cluster could not be used or tidied.
#[derive(Debug, thiserror::Error)]
pub enum ExistingError {
    #[error("cannot {what} in the existing cluster: {cause}")]
    Request { what: String, cause: ApiError },
    #[error("cannot get a token for {0} in the existing cluster: there is no such ServiceAccount")]
    NoAccount(String),
    #[error("it is not this run's, and the `existing` provider changes only what it made; use `local` or `kind`")]
    NotOurs,
    #[error(
        "the cluster has not finished deleting {0}; look at the finalizers, then run `kubefault clean` with this kubeconfig"
    )]
    Lingers(String),
    #[error("cannot note what this run makes in {}: {cause}", path.display())]
    Note { path: PathBuf, cause: io::Error },
}

impl ExistingError {
    /// Says of a failed request that it was to `verb` what is at `path`.
    pub(super) fn request(verb: &str, path: &str) -> impl FnOnce(ApiError) -> Self {
        move |cause| Self::Request { what: format!("{verb} {path}"), cause }
    }
}
