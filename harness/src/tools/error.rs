//! Why a binary could not be had.

use std::io;
use std::path::{Path, PathBuf};

/// Why a binary could not be named, found or fetched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ToolError {
    #[error("unknown tool `{name}`; {hint}")]
    UnknownTool { name: String, hint: String },
    #[error("`{text}` is not a version; write it like 1.34 or 1.34.3")]
    BadVersion { text: String },
    #[error("{tool} {major}.{minor} needs a patch number, as in {tool}@{major}.{minor}.0")]
    PatchNeeded { tool: &'static str, major: u32, minor: u32 },
    #[error("{variable} {problem}")]
    Setting { variable: &'static str, problem: String },
    #[error("{tool} cannot be fetched for {platform}; put a build of it in the folder that KUBEFAULT_BIN_DIR names")]
    Unsupported { tool: &'static str, platform: String },
    #[error(
        "nobody publishes kube-controller-manager for {platform}. Use --provider kind, or do without it as envtest does, \
         with `cluster: {{controllerManager: false}}` or `exec --no-controller-manager`. Nothing then collects garbage, \
         finishes deleting a namespace, makes ServiceAccounts, counts quota or makes the Pods of a workload"
    )]
    NoControllerManager { platform: String },
    #[error("cannot tell the version of {}: {problem}; repair it, or take it out of that folder", path.display())]
    UnknownVersion { path: PathBuf, problem: String },
    #[error(
        "there is no {what}: {url} was not found; check the version (`kubefault tools list` shows the pinned ones)"
    )]
    NotPublished { what: String, url: String },
    #[error(
        "cannot download {what} from {url}: {problem}; try again, or set KUBEFAULT_MIRROR or KUBEFAULT_BIN_DIR if this \
         machine cannot reach that address"
    )]
    Download { what: String, url: String, problem: String },
    #[error("{url} has the checksum {found} instead of {expected}, and was discarded; check any proxy or mirror")]
    Checksum { url: String, expected: String, found: String },
    #[error("cannot unpack {what} into {}: {cause}", path.display())]
    Unpack { what: String, path: PathBuf, cause: io::Error },
    /// The download that this caller was waiting for failed, with this message.
    #[error("{0}")]
    Shared(String),
    #[error("cannot write {}: {cause}; set KUBEFAULT_CACHE_DIR to a writable folder with free space", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged, and cannot be replaced: {cause}; delete its folder, or set KUBEFAULT_CACHE_DIR", path.display())]
    Damaged { path: PathBuf, cause: io::Error },
}

impl ToolError {
    /// Whether the request or a setting is at fault, rather than the machine or the network.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::UnknownTool { .. } | Self::BadVersion { .. } | Self::PatchNeeded { .. } | Self::Setting { .. }
        )
    }

    pub(super) fn cache(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Cache { path: path.to_owned(), cause }
    }
}
