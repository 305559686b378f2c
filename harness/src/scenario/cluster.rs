//! The cluster that a scenario asks for.

use std::{fmt, path::PathBuf, str::FromStr};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Argv, error::unknown, shapes::Text};
use crate::history::{CONTROLLER_MANAGER, Replica};

/// Where a cluster comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// A bare control plane of real binaries on this machine. It runs no containers.
    #[default]
    Local,
    /// A kind cluster, on Docker or Podman.
    Kind,
    /// A cluster that is already there, named by an explicit kubeconfig or context.
    Existing,
}

impl Provider {
    const ALL: [Self; 3] = [Self::Local, Self::Kind, Self::Existing];

    fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Kind => "kind",
            Self::Existing => "existing",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Provider {
    // This type is part of the released API.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|provider| provider.as_str() == text);
        found.ok_or_else(|| unknown("provider", text, Self::ALL.map(Self::as_str)))
    }
}

/// The cluster. Every key is optional.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterSpec {
    /// Where the cluster comes from, unless `--provider` says otherwise.
    pub provider: Option<Provider>,
    /// The Kubernetes version that the scenario needs, as in 1.34 or 1.30.3.
    #[schemars(with = "Option<Text>")]
    pub version: Option<String>,
    /// Runs kube-controller-manager, which collects garbage, deletes namespaces and keeps quotas.
    pub controller_manager: bool,
    /// Runs kube-scheduler.
    pub scheduler: bool,
    /// On `local`, this many simulated nodes, whose Pods become ready though no container runs. It implies the
    /// scheduler. Other providers use the real nodes that they have.
    pub nodes: u16,
    /// More flags for kube-apiserver. They win over the harness's own.
    pub apiserver_args: Argv,
    /// A kind config, to merge with what the harness needs.
    pub kind_config: Option<PathBuf>,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self {
            provider: None,
            version: None,
            controller_manager: true,
            scheduler: false,
            nodes: 0,
            apiserver_args: Argv::default(),
            kind_config: None,
        }
    }
}

impl ClusterSpec {
    /// Whether the cluster has `component`.
    pub fn runs(&self, component: Component) -> bool {
        match component {
            Component::Etcd | Component::Apiserver => true,
            Component::ControllerManager => self.controller_manager,
            Component::Scheduler => self.scheduler || self.nodes > 0,
        }
    }
}

/// A part of the control plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Component {
    Etcd,
    Apiserver,
    ControllerManager,
    Scheduler,
}

impl Component {
    /// In the order of starting.
    pub const ALL: [Self; 4] = [Self::Etcd, Self::Apiserver, Self::ControllerManager, Self::Scheduler];

    /// Its name in a scenario and in a history.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::Apiserver => "apiserver",
            Self::ControllerManager => CONTROLLER_MANAGER,
            Self::Scheduler => "scheduler",
        }
    }

    /// The component of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|component| component.name() == name)
    }

    /// How a history names its process.
    pub fn replica(self) -> Replica {
        Replica::new(self.name(), 0)
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
