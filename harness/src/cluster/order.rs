//! What a run asks of a provider.

use std::{path::PathBuf, sync::Arc};

use super::services::Services;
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
    /// The Pods that will run on this machine, for the cluster to reach.
    pub services: Services,
    /// Whether there will be any.
    pub has_local_pods: bool,
    /// Whether it will hold little, and nothing measures its servers, so that they may spend memory to save CPU time.
    pub is_light: bool,
    pub toolbox: Toolbox,
    pub recorder: Recorder,
    /// For keys and data.
    pub scratch: Arc<Scratch>,
    /// The run's folder, for `audit.log` and `logs/`.
    pub artifacts: PathBuf,
}
