//! What a run asks of a provider.

use std::{path::PathBuf, sync::Arc};

use crate::{
    history::Recorder,
    process::Scratch,
    scenario::ClusterSpec,
    tools::{Toolbox, VersionRequest},
};

/// What a provider needs to make a cluster.
#[derive(Clone)]
pub struct Order {
    pub spec: ClusterSpec,
    pub version: VersionRequest,
    /// Whether an operator will run in Pods.
    pub runs_pods: bool,
    pub toolbox: Toolbox,
    pub recorder: Recorder,
    /// For keys and data.
    pub scratch: Arc<Scratch>,
    /// The run's folder, for `audit.log` and `logs/`.
    pub artifacts: PathBuf,
}
