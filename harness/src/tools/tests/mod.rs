//! Tests against a mirror on loopback.

mod failures;
mod mirror;
mod provided;
mod releases;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::platform::Platform;
use super::{Binary, ToolError, ToolSpec, Toolbox};

const ARM: Platform = Platform { os: "linux", arch: "arm64", runs_pins: false };
const KUBECTL: &str = "/kubernetes/v1.34.3/bin/linux/arm64/kubectl";

fn toolbox_with(settings: &[(&str, &dyn AsRef<Path>)]) -> Result<Toolbox, ToolError> {
    let lookup = |name: &str| Some(OsString::from(settings.iter().find(|(key, _)| *key == name)?.1.as_ref()));
    let mut toolbox = Toolbox::from_settings(lookup)?;
    toolbox.cache.platform = ARM;
    Ok(toolbox)
}

async fn find(toolbox: &Toolbox, spec: &str) -> Result<Binary, ToolError> {
    let ToolSpec { tool, version } = spec.parse().unwrap();
    toolbox.find(tool, &version).await
}

async fn content(toolbox: &Toolbox, spec: &str) -> String {
    std::fs::read_to_string(find(toolbox, spec).await.unwrap().path).unwrap()
}

/// Every file in `folder` but the locks.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_none_or(|extension| extension != "lock")).collect()
}
