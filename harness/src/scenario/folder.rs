//! What a folder holds, as kubectl sees it: hidden files are passed over, and the rest come in the order of their names.

use std::path::{Path, PathBuf};

use super::ScenarioError;

/// The paths in a folder, in the order of their names.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, ScenarioError> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.map_err(|error| ScenarioError::in_file(folder, format!("cannot list it: {error}")))?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

pub(super) fn is_yaml_file(path: &Path) -> bool {
    let known =
        |extension: &std::ffi::OsStr| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    path.is_file() && path.extension().is_some_and(known)
}
