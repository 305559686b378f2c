//! Where each binary is published.

use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig};
use url::Url;

use super::digest::Algorithm;
use super::error::ToolError;
use super::platform::Platform;
use super::tool::Tool;
use super::version::Version;
use super::{envtest, pins};

/// One file to download, and what it holds.
pub(super) struct Artifact {
    /// The package or the tool.
    pub name: &'static str,
    pub version: Version,
    pub tools: Vec<Tool>,
    pub url: String,
    pub checksum: Checksum,
    pub format: Format,
}

pub(super) enum Checksum {
    Pinned(&'static str),
    /// Listed in the file at this address.
    Published(String, Algorithm),
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Bare,
    Conda,
    TarBz2,
    TarGz,
    Zip,
}

impl Artifact {
    /// Its name in messages.
    pub fn what(&self) -> String {
        format!("{} {}", self.name, self.version)
    }
}

/// The publishers, or a mirror with a folder for each.
#[derive(Clone, Default)]
pub(super) struct Sources {
    pub mirror: Option<Url>,
}

impl Sources {
    pub fn artifact(&self, tool: Tool, version: Version, platform: Platform) -> Result<Artifact, ToolError> {
        let Some(pin) = pins::usable(tool, platform).find(|pin| pin.version == version) else {
            return self.release(tool, version, platform);
        };
        let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::from("/")));
        Ok(Artifact {
            name: pin.package,
            version,
            tools: Tool::ALL.into_iter().filter(|other| pins::package_of(*other) == pin.package).collect(),
            url: format!("{}/linux-64/{}", self.base("conda-forge", channel.base_url.as_str()), pin.file),
            checksum: Checksum::Pinned(pin.sha256),
            format: if pin.file.ends_with(".conda") { Format::Conda } else { Format::TarBz2 },
        })
    }

    /// The address of a text that names the newest patch release of a Kubernetes series.
    pub fn newest_patch(&self, major: u32, minor: u32) -> String {
        format!("{}/stable-{major}.{minor}.txt", self.kubernetes())
    }

    fn release(&self, tool: Tool, version: Version, platform: Platform) -> Result<Artifact, ToolError> {
        if envtest::supplies(tool, platform) {
            let base = self.base("envtest", "https://github.com/kubernetes-sigs/controller-tools/releases/download");
            let url = format!("{base}/envtest-v{version}/envtest-v{version}-{platform}.tar.gz");
            let checksum = Checksum::Published(format!("{url}.sha512"), Algorithm::Sha512);
            return Ok(Artifact { name: "envtest", version, tools: vec![tool], url, checksum, format: Format::TarGz });
        }
        // Kubernetes builds its servers for Linux alone.
        if platform.os != "linux" && tool.is_kubernetes() && tool != Tool::Kubectl {
            let platform = platform.to_string();
            return Err(match tool {
                Tool::KubeControllerManager => ToolError::NoControllerManager { platform },
                _ => ToolError::Unsupported { tool: tool.name(), platform },
            });
        }
        let beside = |url: String, suffix: &str| (format!("{url}.{suffix}"), url);
        let ((checksums, url), format) = match tool {
            Tool::Etcd => {
                let base = self.base("etcd", "https://github.com/etcd-io/etcd/releases/download");
                let (suffix, format) =
                    if platform.os == "linux" { ("tar.gz", Format::TarGz) } else { ("zip", Format::Zip) };
                let url = format!("{base}/v{version}/etcd-v{version}-{platform}.{suffix}");
                ((format!("{base}/v{version}/SHA256SUMS"), url), format)
            }
            Tool::Kind => {
                let base = self.base("kind", "https://github.com/kubernetes-sigs/kind/releases/download");
                (beside(format!("{base}/v{version}/kind-{platform}"), "sha256sum"), Format::Bare)
            }
            Tool::Helm => {
                let base = self.base("helm", "https://get.helm.sh");
                (beside(format!("{base}/helm-v{version}-{platform}.tar.gz"), "sha256sum"), Format::TarGz)
            }
            Tool::KubeApiserver
            | Tool::KubeControllerManager
            | Tool::KubeScheduler
            | Tool::Kubectl
            | Tool::Kubeadm
            | Tool::Kubelet
            | Tool::KubeProxy => {
                let url = format!("{}/v{version}/bin/{}/{}/{tool}", self.kubernetes(), platform.os, platform.arch);
                (beside(url, "sha256"), Format::Bare)
            }
        };
        let checksum = Checksum::Published(checksums, Algorithm::Sha256);
        Ok(Artifact { name: tool.name(), version, tools: vec![tool], url, checksum, format })
    }

    fn kubernetes(&self) -> String {
        self.base("kubernetes", "https://dl.k8s.io/release")
    }

    fn base(&self, folder: &str, publisher: &str) -> String {
        match &self.mirror {
            Some(mirror) => format!("{}/{folder}", mirror.as_str().trim_end_matches('/')),
            None => publisher.trim_end_matches('/').to_owned(),
        }
    }
}
