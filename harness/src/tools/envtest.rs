//! The releases of controller-tools, which are the only published apiservers for macOS.

use super::platform::Platform;
use super::tool::Tool;
use super::version::{Version, VersionRequest};

/// It builds only some patch releases. These are the newest of each series; a later series is taken to have its first.
const PUBLISHED: [(u32, u32); 9] = [(23, 5), (24, 2), (26, 1), (27, 1), (28, 3), (29, 5), (30, 3), (34, 1), (36, 2)];

/// Whether `tool` comes from there.
pub(super) fn supplies(tool: Tool, platform: Platform) -> bool {
    tool == Tool::KubeApiserver && platform.os == "darwin"
}

/// The release that `request` stands for.
pub(super) fn version(request: VersionRequest) -> Option<Version> {
    match request {
        VersionRequest::Exact(version) => Some(version),
        VersionRequest::Series(major, minor) => {
            let published = PUBLISHED.iter().find(|(known, _)| *known == minor);
            Some(Version::new(major, minor, published.map_or(0, |(_, patch)| *patch)))
        }
        VersionRequest::Unspecified => None,
    }
}
