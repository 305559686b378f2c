//! Finding and fetching the binaries of Kubernetes, etcd, kind and Helm.

mod binary;
mod cache;
mod digest;
mod download;
mod envtest;
mod error;
mod memo;
mod pins;
mod platform;
mod provided;
mod source;
mod staging;
#[cfg(test)]
mod tests;
mod tool;
mod toolbox;
mod unpack;
mod version;

pub use binary::Binary;
pub use digest::file_sha256;
pub use download::DownloadProgress;
pub use error::ToolError;
pub(crate) use tool::{OLDEST_MINOR, streams_lists};
pub use tool::{Tool, ToolSpec};
pub use toolbox::{Listing, Toolbox};
pub use version::{Version, VersionRequest};
