//! A tool that is ready to run.

use std::path::PathBuf;

use super::error::ToolError;
use super::tool::Tool;
use super::version::Version;
use super::{cache, digest};

/// A tool on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// Which program it is.
    pub tool: Tool,
    /// Its release.
    pub version: Version,
    /// An absolute path that ends in the tool's name.
    pub path: PathBuf,
}

impl Binary {
    /// The file's SHA-256 in hex. That of a cached binary was recorded when it was unpacked.
    pub async fn sha256(&self) -> Result<String, ToolError> {
        match cache::recorded_sha256(&self.path) {
            Some(sha256) => Ok(sha256),
            None => digest::file_sha256(&self.path).await,
        }
    }
}
