//! The conda-forge packages whose SHA-256 is built in, and the versions that they make the default.

use std::sync::LazyLock;

use super::digest::{Algorithm, checksum_lines};
use super::envtest;
use super::platform::Platform;
use super::tool::Tool;
use super::version::{Version, VersionRequest};

/// conda-forge's etcd is a 3.4, which does not support arm64.
const RELEASED_ETCD: Version = Version::new(3, 5, 21);

/// A linux-64 package.
pub(super) struct Pin {
    pub package: &'static str,
    pub version: Version,
    pub file: &'static str,
    pub sha256: &'static str,
}

static PINS: LazyLock<Vec<Pin>> = LazyLock::new(|| {
    let pins = checksum_lines(include_str!("pins.sha256"), Algorithm::Sha256).filter_map(|(sha256, file)| {
        let (without_build, _) = file?.rsplit_once('-')?;
        let (package, version) = without_build.rsplit_once('-')?;
        Some(Pin { package, version: version.parse().ok()?, file: file?, sha256 })
    });
    pins.collect()
});

pub(super) fn package_of(tool: Tool) -> &'static str {
    match tool {
        Tool::Etcd => "etcd",
        Tool::KubeApiserver | Tool::KubeControllerManager | Tool::KubeScheduler => "kubernetes-server",
        Tool::Kubectl => "kubernetes-client",
        Tool::Kubeadm | Tool::Kubelet | Tool::KubeProxy => "kubernetes-node",
        Tool::Kind => "kubernetes-kind",
        Tool::Helm => "kubernetes-helm",
    }
}

fn pins_of(tool: Tool) -> impl Iterator<Item = &'static Pin> {
    PINS.iter().filter(move |pin| pin.package == package_of(tool))
}

pub(super) fn usable(tool: Tool, platform: Platform) -> impl Iterator<Item = &'static Pin> {
    pins_of(tool).filter(move |_| platform.runs_pins)
}

/// The version that `request` stands for, if that can be told without looking anywhere. Where it can be, it is the same
/// on every platform, so that a scenario means the same everywhere.
pub(super) fn known_version(tool: Tool, request: VersionRequest, platform: Platform) -> Option<Version> {
    if envtest::supplies(tool, platform) {
        return envtest::version(request);
    }
    let pinned = pins_of(tool).map(|pin| pin.version).filter(|version| request.accepts(*version)).max();
    let released = Some(RELEASED_ETCD).filter(|version| tool == Tool::Etcd && request.accepts(*version));
    match request {
        VersionRequest::Exact(version) => Some(version),
        _ if platform.runs_pins => pinned.or(released),
        _ => released.or(pinned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_pin_of_a_tool() {
        assert_eq!(PINS.len(), include_str!("pins.sha256").lines().count());
        assert!(PINS.iter().all(|pin| Tool::ALL.map(package_of).contains(&pin.package)));
    }

    #[test]
    fn a_series_means_its_newest_pin() {
        let known = |spec: &str, runs_pins| {
            let crate::tools::ToolSpec { tool, version } = spec.parse().unwrap();
            let platform = Platform { runs_pins, ..Platform::current() };
            known_version(tool, tool.or_default(version), platform).map(|version| version.to_string())
        };
        for (spec, with_pins, without) in [
            ("kube-apiserver", "1.34.3", "1.34.3"),
            ("kubectl@1.23", "1.23.6", "1.23.6"),
            ("kube-scheduler@1.23.1", "1.23.1", "1.23.1"),
            ("etcd", "3.4.16", "3.5.21"),
            ("etcd@3.5", "3.5.21", "3.5.21"),
        ] {
            assert_eq!([known(spec, true).unwrap(), known(spec, false).unwrap()], [with_pins, without]);
        }
        assert_eq!(known("kubectl@1.27", true), None);
    }
}
