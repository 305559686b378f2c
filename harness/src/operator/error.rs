//! Why an operator could not be built or started.

use std::{io, path::PathBuf};

use crate::{
    cluster::ClusterError,
    process::{ScratchError, SpawnError},
    proxy::ProxyError,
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
    Build(String),
    #[error("cannot write {}: {cause}", path.display())]
    Log { path: PathBuf, cause: io::Error },
    #[error("only `command` and `tool` operators run as processes")]
    NotAProcess,
}
