//! Which local clusters can take each other's place.

use crate::{
    scenario::{ClusterSpec, Object},
    tools::VersionRequest,
};

/// A flag of the apiserver with one of these in its name may give it state outside etcd, or turn off what a reset is
/// shown by.
const BEYOND_A_RESET: [&str; 10] =
    ["file", "config", "path", "dir", "etcd", "storage", "audit", "authoriz", "admission", "oidc"];

/// All that etcd and the apiserver are started with. The controller-manager and the scheduler are new for each run.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    version: VersionRequest,
    apiserver_args: Vec<String>,
    has_nodes: bool,
    has_local_pods: bool,
    /// As in an [`Order`](crate::cluster::Order).
    pub is_light: bool,
    /// The CustomResourceDefinitions that are there before the first run.
    pub definitions: Vec<Object>,
}

/// Why a run has a cluster to itself, although reuse was asked for.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unshared {
    #[error("only `local` clusters can be reset")]
    Provider,
    #[error("a kept cluster stays as its run left it")]
    Kept,
    #[error("the apiserver's flags differ from run to run")]
    ChangingFlags,
    #[error("a `stale` fault needs an apiserver that keeps every version")]
    Stale,
    #[error("a reset cannot be shown to be clean under the apiserver's flag {0}")]
    Flag(String),
}

impl Pattern {
    /// The pattern of a cluster with no definitions.
    pub fn new(spec: &ClusterSpec, version: VersionRequest, has_local_pods: bool) -> Result<Self, Unshared> {
        let apiserver_args = spec.apiserver_args.0.clone();
        let flags = apiserver_args.iter().filter(|word| word.starts_with('-'));
        let mut names = flags.filter_map(|flag| flag.split('=').next());
        let is_beyond = |name: &&str| *name != "--runtime-config" && BEYOND_A_RESET.iter().any(|w| name.contains(w));
        if let Some(name) = names.find(is_beyond) {
            return Err(Unshared::Flag(name.into()));
        }
        Ok(Self {
            version,
            apiserver_args,
            has_nodes: spec.nodes > 0,
            has_local_pods,
            is_light: false,
            definitions: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Argv;

    fn with(flags: &str) -> Result<Pattern, Unshared> {
        let apiserver_args = Argv(flags.split_whitespace().map(Into::into).collect());
        Pattern::new(&ClusterSpec { apiserver_args, ..ClusterSpec::default() }, VersionRequest::Unspecified, false)
    }

    #[test]
    fn flags_tell_clusters_apart_and_some_rule_a_reset_out() {
        assert_ne!(with("--request-timeout=1s").unwrap(), with("").unwrap());
        assert!(with("--runtime-config api/all=true --feature-gates=StorageVersionAPI=true").is_ok());
        for name in ["--token-auth-file", "--etcd-prefix", "--authorization-mode", "--audit-log-mode"] {
            assert_eq!(with(&format!("--v=2 {name}=x")), Err(Unshared::Flag(name.into())));
            assert_eq!(with(&format!("{name} x")), Err(Unshared::Flag(name.into())));
        }
    }
}
