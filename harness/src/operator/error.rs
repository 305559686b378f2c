//! Why an operator could not be built or started.

use std::{io, path::PathBuf, sync::Arc};

use crate::{
    cluster::{ClusterError, EngineError},
    process::{CommandError, ScratchError, SpawnError},
    proxy::ProxyError,
    scenario::ScenarioError,
    tools::ToolError,
};

/// Why an operator could not be built or started.
#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[error(transparent)]
    Scratch(#[from] ScratchError),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("{} is not an executable file; build it first, or give the operator a `build` command", .0.display())]
    NotExecutable(PathBuf),
    #[error("there is no program `{0}` beside kubefault or in PATH; write ./{0} for one beside the scenario")]
    NotInPath(String),
    #[error("the build failed: {0}")]
    Build(Arc<CommandError>),
    #[error("cannot write {}: {cause}", path.display())]
    Log { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error(transparent)]
    Shipment(#[from] ShipmentError),
    #[error("cannot reach the container engine's API: {0}; set DOCKER_HOST to its socket")]
    EngineApi(String),
    #[error("its container did not start: {0}")]
    Container(String),
    #[error("Helm cannot render {}: {problem}", chart.display())]
    Chart { chart: PathBuf, problem: String },
    #[error(transparent)]
    Bundle(Box<dyn std::error::Error + Send + Sync>),
    #[error("the Pod {pod} cannot start: {reason}")]
    Pod { pod: String, reason: String },
    #[error("this cluster cannot run an operator's Pods; use the `kind` provider")]
    NoNodes,
}

/// Why manifests cannot be run.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ShipmentError {
    #[error("its manifests hold no Deployment, StatefulSet or Pod")]
    NoWorkload,
    #[error("its manifests hold several workloads ({0}); name the operator's in `workload`")]
    SeveralWorkloads(String),
    #[error("{0}")]
    Unknown(String),
    #[error("{0} has no Pod template with containers")]
    NoContainers(String),
    #[error("{0} has `volumeClaimTemplates`, which its stand-in Pods cannot have; use a PersistentVolumeClaim")]
    Claims(String),
}
