//! Where runs are saved.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::Error;
use crate::{
    history::{HISTORY_FILE, History, Side},
    report::{self, PlanFile},
};

/// In the folder of a test's run, it says which program made the run.
pub const PROGRAM_FILE: &str = ".program";
/// `SCENARIO/SIDE/ROUND`.
const DEEPEST_RUN: usize = 3;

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

/// Removes the run that is saved in `folder` itself. One that is live is refused.
pub fn clear_run(folder: &Path) -> Result<(), Error> {
    let history = folder.join(HISTORY_FILE);
    if History::is_being_written(&history) {
        return Err(Error::InUse { path: folder.into() });
    }
    if history.symlink_metadata().is_ok() {
        report::remove(&history)?;
        let _ = fs::remove_file(folder.join("audit.log"));
        let _ = fs::remove_dir_all(folder.join("logs"));
    }
    Ok(())
}

/// Removes what earlier runs saved in and under `folder`, so that no report mixes them with new ones.
pub fn clear_runs(folder: &Path) -> Result<(), Error> {
    clear_run(folder)?;
    sides_and_rounds(folder).try_for_each(|inner| clear_runs(&inner))?;
    let _ = fs::remove_file(folder.join(PROGRAM_FILE));
    let _ = fs::remove_dir(folder);
    Ok(())
}

/// The folders in a scenario's folder that may hold runs of it.
pub fn sides_and_rounds(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_ours = |name: &str| matches!(name, "before" | "after") || name.parse::<u32>().is_ok();
    children(folder).filter(move |child| child.file_name().and_then(|name| name.to_str()).is_some_and(is_ours))
}

/// The folders of the runs that were saved into `out`, as paths from there. A folder with a plan is another's `--out`.
pub fn saved_runs(out: &Path) -> Vec<PathBuf> {
    let lanes = report::lanes(out);
    let mut level = lanes.clone();
    let mut runs = Vec::new();
    for _ in 0..DEEPEST_RUN {
        let inner = level.iter().flat_map(|folder| children(folder));
        level = inner.filter(|folder| !lanes.contains(folder) && PlanFile::Plan.all_in(folder).is_empty()).collect();
        let with_history = level.iter().filter(|folder| folder.join(HISTORY_FILE).is_file());
        runs.extend(with_history.filter_map(|folder| Some(folder.strip_prefix(out).ok()?.to_owned())));
    }
    // A plan is JSON, and kubefault makes no name that is not UTF-8.
    runs.retain(|run| run.to_str().is_some());
    runs
}

/// Removes the runs in `folder`, each with the scenario file that a probe saved beside it.
pub fn clear_probe_runs(folder: &Path) {
    for run in children(folder).filter(|run| run.join(HISTORY_FILE).exists()) {
        let _ = fs::remove_file(run.with_extension("yaml"));
        // One that stays is among the leftovers of the probe's plan, which no report counts.
        let _ = clear_runs(&run);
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
        clear_runs(&out.path().join("s")).unwrap();
        assert_eq!(children(&out.path().join("s")).collect::<Vec<_>>(), [out.path().join("s/logs")]);
    }
}
