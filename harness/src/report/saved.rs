//! Finds and reads the runs that earlier invocations saved.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::RunResult;
use crate::history::{HISTORY_FILE, Side, StoreError, load};

/// Why saved runs cannot be reported.
#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{0} holds no {HISTORY_FILE}; give a folder that `run` or `verify` wrote with --out")]
    NoRuns(PathBuf),
    #[error(transparent)]
    History(#[from] StoreError),
}

/// Every run in or below `paths`, by scenario and then by time. A copy of a run counts once.
pub fn read_saved(paths: &[PathBuf]) -> Result<Vec<RunResult>, SavedError> {
    let (mut runs, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let files = histories(path)?;
        if files.is_empty() {
            return Err(SavedError::NoRuns(path.clone()));
        }
        for file in files {
            let run = RunResult::from_history(&load(&file)?, file.parent().unwrap_or(path));
            if seen.insert((run.name.clone(), run.side, run.header.round, run.header.started)) {
                runs.push(run);
            }
        }
    }
    runs.sort_by_cached_key(|run| (run.name.clone(), run.side == Some(Side::After), run.header.started));
    Ok(runs)
}

/// Links to folders are not followed, as they could loop.
fn histories(path: &Path) -> Result<Vec<PathBuf>, SavedError> {
    if path.is_file() {
        return Ok(Vec::from_iter(path.ends_with(HISTORY_FILE).then(|| path.into())));
    }
    let unreadable = |source| SavedError::Read { path: path.into(), source };
    let mut found = Vec::new();
    for entry in fs::read_dir(path).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if entry.file_type().map_err(unreadable)?.is_dir() {
            found.extend(histories(&entry.path())?);
        } else if entry.file_name() == HISTORY_FILE {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}
