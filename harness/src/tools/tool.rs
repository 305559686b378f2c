//! The programs that can be fetched.

use std::fmt;
use std::str::FromStr;

use super::error::ToolError;
use super::version::{Version, VersionRequest};

/// The oldest Kubernetes 1.x whose flags the providers know.
pub(crate) const OLDEST_MINOR: u32 = 20;

const DEFAULT_KUBERNETES: VersionRequest = VersionRequest::Series(1, 34);

/// Whether the apiserver can ask this etcd how far its watches are, which streaming lists need.
pub(crate) fn streams_lists(etcd: Version) -> bool {
    etcd >= Version::new(3, 5, 13) || (Version::new(3, 4, 31)..Version::new(3, 5, 0)).contains(&etcd)
}

/// A program that kubefault can find or fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// `etcd`
    Etcd,
    /// `kube-apiserver`
    KubeApiserver,
    /// `kube-controller-manager`
    KubeControllerManager,
    /// `kube-scheduler`
    KubeScheduler,
    /// `kubectl`
    Kubectl,
    /// `kind`
    Kind,
    /// `helm`
    Helm,
    /// `kubeadm`
    Kubeadm,
    /// `kubelet`
    Kubelet,
    /// `kube-proxy`
    KubeProxy,
}

impl Tool {
    /// The name of each tool's binary.
    pub const NAMES: [&'static str; 10] = [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubectl",
        "kind",
        "helm",
        "kubeadm",
        "kubelet",
        "kube-proxy",
    ];

    pub(super) const ALL: [Self; 10] = [
        Self::Etcd,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::Kubectl,
        Self::Kind,
        Self::Helm,
        Self::Kubeadm,
        Self::Kubelet,
        Self::KubeProxy,
    ];

    /// The name of its binary.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether its versions are those of Kubernetes.
    pub fn is_kubernetes(self) -> bool {
        !matches!(self, Self::Etcd | Self::Kind | Self::Helm)
    }

    pub(crate) fn or_default(self, request: VersionRequest) -> VersionRequest {
        if request == VersionRequest::Unspecified && self.is_kubernetes() { DEFAULT_KUBERNETES } else { request }
    }
}

impl FromStr for Tool {
    type Err = ToolError;

    fn from_str(name: &str) -> Result<Self, ToolError> {
        Self::ALL.into_iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let hint = match nearest_name(&name.to_lowercase()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("the tools are {}", Self::NAMES.join(", ")),
            };
            ToolError::UnknownTool { name: name.to_owned(), hint }
        })
    }
}

fn nearest_name(typed: &str) -> Option<&'static str> {
    let likeness = |name: &str| {
        let short = name.trim_start_matches("kube-");
        strsim::normalized_damerau_levenshtein(typed, name).max(strsim::normalized_damerau_levenshtein(typed, short))
    };
    Tool::NAMES.into_iter().filter(|name| likeness(name) >= 0.6).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A tool at a version, written `NAME` or `NAME@VERSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ToolSpec {
    /// The part before the `@`.
    pub tool: Tool,
    /// The part after it.
    pub version: VersionRequest,
}

impl FromStr for ToolSpec {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        Ok(match text.split_once('@') {
            Some((name, version)) => Self { tool: name.parse()?, version: version.parse()? },
            None => Self { tool: text.parse()?, version: VersionRequest::Unspecified },
        })
    }
}

impl fmt::Display for ToolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            VersionRequest::Unspecified => self.tool.fmt(f),
            version => write!(f, "{}@{version}", self.tool),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_is_shown_as_it_was_written() {
        for text in Tool::NAMES.into_iter().chain(["kubectl@1.30", "etcd@3.4.16"]) {
            assert_eq!(text.parse::<ToolSpec>().unwrap().to_string(), text);
        }
        assert_eq!("kube-scheduler".parse::<Tool>().unwrap(), Tool::KubeScheduler);
    }

    #[test]
    fn a_mistake_gets_a_hint() {
        for (text, hint) in [
            ("kube-controler-manager@1.30", "did you mean `kube-controller-manager`?"),
            ("apiserver", "did you mean `kube-apiserver`?"),
            ("ETDC", "did you mean `etcd`?"),
            ("docker", "the tools are etcd, kube-apiserver"),
            ("kubectl@", "write it like 1.34"),
        ] {
            let error = text.parse::<ToolSpec>().unwrap_err();
            assert!(error.is_bad_input() && error.to_string().contains(hint), "{error}");
        }
    }
}
