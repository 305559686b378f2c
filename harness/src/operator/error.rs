//! Why an operator could not be built or started.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    cluster::{ClusterError, EngineError},
    process::{CommandError, Forbidden, SandboxError, ScratchError, SpawnError},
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
    #[error(transparent)]
    LocalPod(#[from] LocalPodError),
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

/// Why a program cannot run as a Pod.
#[derive(Debug, thiserror::Error)]
pub enum LocalPodError {
    #[error("its Pod template cannot be read: {0}")]
    Template(serde_path_to_error::Error<serde_json::Error>),
    #[error("a local program cannot be given {0}; run the operator's image with --provider kind")]
    Unsupported(String),
    #[error("its container runs a shell script; give the program's own arguments in `command` or `args`")]
    Shell,
    #[error("{need} takes a sandbox, and {cause}")]
    NeedsSandbox { need: String, cause: Forbidden },
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("two replicas that have this machine's network would both listen on its port {0}")]
    SharedPort(u16),
    #[error("it has this machine's network, on which another program listens on its port {0}")]
    PortInUse(u16),
    #[error("the scenario's ports cannot be led into its sandbox: {0}; give it `network: host`")]
    Relay(io::Error),
    /// The apiserver's own words.
    #[error("{0}")]
    Refused(String),
    #[error("it waits for {0}")]
    Missing(String),
    #[error("no Deployment, StatefulSet or DaemonSet is named {0}; start what creates it first")]
    NoWorkload(String),
    #[error("several workloads are named {name}: {places}")]
    SeveralWorkloads { name: String, places: String },
    #[error("cannot write in {}: {cause}", folder.display())]
    Write { folder: PathBuf, cause: io::Error },
    #[error("it was stopped")]
    Stopped,
}

impl LocalPodError {
    /// Makes the error for a failure to write in `folder`.
    pub fn writing(folder: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { folder: folder.into(), cause }
    }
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
