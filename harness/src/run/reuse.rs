//! Whether a run shares its cluster with the runs before and after it.

use std::path::PathBuf;

use super::Values;
use crate::{
    cluster::{Pattern, Unshared},
    scenario::{Action, Check, Component, Object, Plan, Provider},
    tools::VersionRequest,
};

/// What a run may do with the clusters of other runs.
#[derive(Clone, Debug)]
pub enum Reuse {
    /// It has a cluster to itself.
    Off,
    /// The same, although reuse was asked for.
    Barred(Unshared),
    /// It boots a cluster, which later runs may have.
    Leaves(Pattern),
    /// It takes an earlier run's if there is one, and leaves it in its turn.
    Shares(Pattern),
}

impl Reuse {
    /// As much as `plan` allows.
    pub fn of(plan: &Plan, provider: Provider, version: VersionRequest) -> Self {
        match pattern(plan, provider, version) {
            Ok(pattern) if measures_servers(plan) => Self::Leaves(pattern),
            Ok(pattern) => Self::Shares(pattern),
            Err(reason) => Self::Barred(reason),
        }
    }

    /// The same, but the run's own cluster is a new one.
    pub fn on_new_cluster(self) -> Self {
        match self {
            Self::Shares(pattern) => Self::Leaves(pattern),
            other => other,
        }
    }

    /// The same, among clusters that have these CustomResourceDefinitions from their boot.
    pub fn with_definitions(mut self, definitions: &[Object]) -> Self {
        if let Self::Leaves(pattern) | Self::Shares(pattern) = &mut self {
            pattern.definitions = definitions.into();
        }
        self
    }
}

fn pattern(plan: &Plan, provider: Provider, version: VersionRequest) -> Result<Pattern, Unshared> {
    if provider != Provider::Local {
        return Err(Unshared::Provider);
    }
    if plan.looked_back_to().next().is_some() {
        return Err(Unshared::Stale);
    }
    // The plan's own cluster has placeholders for a port or the time, which no run is given.
    if !plan.decode_cluster(&Values::new(PathBuf::new())).is_ok_and(|spec| spec == plan.cluster) {
        return Err(Unshared::ChangingFlags);
    }
    let mut pattern = Pattern::new(&plan.cluster, version, plan.operators.values().any(|spec| spec.is_local_pod()))?;
    pattern.is_light = is_light(plan);
    Ok(pattern)
}

/// Whether `plan` loads nothing in bulk, and measures no server.
pub(super) fn is_light(plan: &Plan) -> bool {
    !measures_servers(plan) && !plan.previews.iter().any(|(_, step)| matches!(step.action, Action::Populate(_)))
}

/// Whether a check is on the process of etcd or the apiserver, whose memory an earlier run would have grown.
fn measures_servers(plan: &Plan) -> bool {
    let mut checks = plan.previews.iter().flat_map(|(_, step)| step.action.checks());
    checks.any(|check| match check {
        Check::Process(process) => {
            matches!(Component::named(&process.operator.name), Some(Component::Etcd | Component::Apiserver))
        }
        _ => false,
    })
}
