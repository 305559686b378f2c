//! Where runs are saved.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::Error;
use crate::history::{HISTORY_FILE, Side};

/// In the cache, an invocation's folder goes once it is this old and this many newer ones exist.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const KEPT_FOLDERS: usize = 20;

/// The name of a new folder in the cache. Old ones are removed.
pub fn default_out(cache: &Path) -> PathBuf {
    let runs = cache.join("runs");
    let mut earlier: Vec<PathBuf> = children(&runs).collect();
    earlier.sort();
    for folder in earlier.iter().rev().skip(KEPT_FOLDERS) {
        let age = folder.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = fs::remove_dir_all(folder);
        }
    }
    runs.join(format!("{}-{:06x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u32>() >> 8))
}

/// `OUT/SCENARIO`, then the side and the round where there are several.
pub fn run_folder(out: &Path, scenario: &str, side: Option<Side>, round: Option<u32>) -> PathBuf {
    let mut folder = out.join(file_name(scenario));
    folder.extend(side.map(|side| side.to_string()));
    folder.extend(round.map(|round| (round + 1).to_string()));
    folder
}

/// A name that is safe in any path, and differs where `name` does.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let shown: String = name.chars().take(80).map(safe).collect();
    if shown == name { shown } else { format!("{shown}-{}", hex::encode(&Sha256::digest(name)[..4])) }
}

/// Removes what earlier runs saved in and under `folder`, so that no report mixes them with new ones.
pub fn clear_runs(folder: &Path) {
    if fs::remove_file(folder.join(HISTORY_FILE)).is_ok() {
        let _ = fs::remove_file(folder.join("audit.log"));
        let _ = fs::remove_dir_all(folder.join("logs"));
    }
    let is_ours = |name: &str| matches!(name, "before" | "after") || name.parse::<u32>().is_ok();
    for child in children(folder).filter(|child| child.file_name().and_then(|name| name.to_str()).is_some_and(is_ours))
    {
        clear_runs(&child);
    }
    let _ = fs::remove_dir(folder);
}

/// Removes the runs in `folder`, each with the scenario file that a probe saved beside it.
pub fn clear_probe_runs(folder: &Path) {
    for run in children(folder).filter(|run| run.join(HISTORY_FILE).exists()) {
        let _ = fs::remove_file(run.with_extension("yaml"));
        clear_runs(&run);
    }
}

/// Makes the folder of one run.
pub fn create_run_folder(folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder.join("logs")).map_err(|source| unwritable(folder, source))
}

pub fn unwritable(path: &Path, source: io::Error) -> Error {
    Error::Output { path: path.into(), source }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scenarios_name_cannot_leave_the_folder_or_meet_another() {
        assert_eq!(file_name("lease-outage"), "lease-outage");
        assert!(!file_name("../x").contains(['.', '/']));
        assert_ne!(file_name("a b"), file_name("a/b"));
    }

    #[test]
    fn clearing_removes_runs_and_nothing_else() {
        let out = tempfile::tempdir().unwrap();
        let run = run_folder(out.path(), "s", Some(Side::Before), Some(0));
        create_run_folder(&run).unwrap();
        fs::write(run.join(HISTORY_FILE), "").unwrap();
        fs::create_dir(out.path().join("s/logs")).unwrap();
        clear_runs(&out.path().join("s"));
        assert_eq!(children(&out.path().join("s")).collect::<Vec<_>>(), [out.path().join("s/logs")]);
    }
}
