//! The parts of a run that its operators need.

use std::{path::PathBuf, sync::Arc};

use super::programs::Programs;
use crate::{
    cluster::{Cluster, services::Services},
    history::Recorder,
    process::Scratch,
    proxy::Proxy,
    tools::Toolbox,
};

/// What the operators of one run share.
#[derive(Clone)]
pub struct Surroundings {
    pub proxy: Proxy,
    pub cluster: Arc<dyn Cluster>,
    pub services: Services,
    pub recorder: Recorder,
    pub toolbox: Toolbox,
    pub programs: Programs,
    pub scratch: Arc<Scratch>,
    /// The folder for log files.
    pub logs: PathBuf,
}
