//! Binaries that the user has put in a folder.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::binary::Binary;
use super::error::ToolError;
use super::memo::FileMemo;
use super::tool::Tool;
use super::version::Version;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;

/// The `tool` in `folder`, if there is one. A broken one is an error: passing it over would test another build than
/// the user meant.
pub(super) async fn look_in(folder: &Path, tool: Tool) -> Result<Option<Binary>, ToolError> {
    static VERSIONS: FileMemo<Version> = FileMemo::new();
    let path = folder.join(tool.name());
    if !path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Ok(None);
    }
    let ask = async {
        let problem = match tokio::time::timeout(PATIENCE, ask_version(&path, tool)).await {
            Ok(Ok(version)) => return Ok(version),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => format!("it did not answer within {PATIENCE:?}"),
        };
        Err(ToolError::UnknownVersion { path: path.clone(), problem })
    };
    let version = VERSIONS.get(&path, ask).await?;
    Ok(Some(Binary { tool, version, path }))
}

async fn ask_version(path: &Path, tool: Tool) -> io::Result<Version> {
    let args: &[&str] = match tool {
        Tool::Kubectl => &["version", "--client"],
        Tool::Kind => &["version"],
        Tool::Kubeadm => &["version", "--output=short"],
        Tool::Helm => &["version", "--short"],
        _ => &["--version"],
    };
    let mut command = Command::new(path);
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let mut printed = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await?;
    }
    let status = child.wait().await?;
    let version = Version::find_in(&String::from_utf8_lossy(&printed)).filter(|_| status.success());
    version.ok_or_else(|| io::Error::other(format!("`{tool} {}` gave none ({status})", args.join(" "))))
}
