//! Finds and reads the runs that earlier invocations saved, and holds them against their plans.
//!
//! Whatever could hide a failure counts against a pass: a history that cannot be read is an inconclusive run, and a
//! planned run, a shard or the target of a link that is not there is [`Missing`].

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    Results, RunResult,
    missing::Missing,
    plan::{BatchPlan, Leftover, PlanError, PlanFile, absent_shards},
};
use crate::{
    check::Retrial,
    history::{HISTORY_FILE, Header, Side, StoreError, load, read_events},
};

/// Why saved runs cannot be reported.
#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{0} holds no {HISTORY_FILE}; give a folder that `run` or `verify` wrote with --out")]
    NoRuns(PathBuf),
    #[error(transparent)]
    History(#[from] StoreError),
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// What some folders hold.
#[derive(Debug)]
pub struct Saved {
    pub results: Results,
    /// The folders of runs that are older than the latest command in their `--out`, and no part of it.
    pub left_out: Vec<PathBuf>,
    /// How many verdicts were to be judged again, and had to be taken as recorded.
    pub not_judged: usize,
}

/// Where the verdicts of saved runs come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdicts {
    AsRecorded,
    JudgedAgain,
}

/// Every run in or below `paths`, by scenario and then by time. A copy of a run counts once.
pub fn read_saved(paths: &[PathBuf], verdicts: Verdicts) -> Result<Saved, SavedError> {
    let mut found = Found::default();
    for path in paths {
        found.search(path)?;
    }
    let mut seen = HashSet::new();
    let mut runs = Vec::new();
    let mut not_judged = 0;
    for folder in &found.runs {
        let (run, is_readable) = match read_run(folder, verdicts) {
            Ok((run, kept)) => {
                not_judged += kept;
                (run, true)
            }
            Err(newer @ StoreError::Newer { .. }) => return Err(newer.into()),
            Err(error) => (RunResult::unreadable(Header::read(&folder.join(HISTORY_FILE)), folder, &error), false),
        };
        if seen.insert((run.name.clone(), run.side, run.header.round, run.header.started, is_readable)) {
            runs.push(run);
        }
    }
    runs.sort_by_cached_key(|run| (run.name.clone(), run.side == Some(Side::After), run.header.started));
    let missing = found.missing.into_iter().chain(absent_shards(&found.plans));
    Ok(Saved { results: Results::gather(runs).lacking(missing), left_out: found.left_out, not_judged })
}

/// The result of the run that is saved in `folder`, and how many of its verdicts could not be judged again.
fn read_run(folder: &Path, verdicts: Verdicts) -> Result<(RunResult, usize), StoreError> {
    let file = folder.join(HISTORY_FILE);
    let (history, kept) = match verdicts {
        Verdicts::AsRecorded => (load(&file)?, 0),
        Verdicts::JudgedAgain => {
            let mut retrial = Retrial::default();
            read_events(&file, |event| retrial.push(event))?;
            retrial.finish()
        }
    };
    Ok((RunResult::from_history(&history, folder), kept))
}

#[derive(Default)]
struct Found {
    /// The folders with a history.
    runs: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
    plans: Vec<BatchPlan>,
    missing: Vec<Missing>,
}

impl Found {
    fn search(&mut self, path: &Path) -> Result<(), SavedError> {
        let mut files = Vec::new();
        if path.is_file() {
            files.extend(path.ends_with(HISTORY_FILE).then(|| path.into()));
        } else {
            self.walk(path, &mut HashSet::new(), &mut files)?;
        }
        if files.is_empty() {
            return Err(SavedError::NoRuns(path.into()));
        }
        let mut runs = Vec::new();
        let mut outdated = HashSet::new();
        for file in &files {
            let folder = file.parent().unwrap_or(path);
            match PlanFile::of(file) {
                None => runs.push(folder.to_owned()),
                Some(PlanFile::Plan) => outdated.extend(self.add_plan(file, folder)?),
                Some(PlanFile::Pending) => self.missing.push(Missing::new(
                    folder.display().to_string(),
                    "The latest command with this folder ended before its runs were known. Those here may be older.",
                )),
            }
        }
        self.left_out.extend(runs.extract_if(.., |folder| outdated.contains(folder)));
        self.runs.extend(runs);
        Ok(())
    }

    /// Returns the folders of the runs that the plan disowns.
    fn add_plan(&mut self, file: &Path, out: &Path) -> Result<Vec<PathBuf>, PlanError> {
        let plan = match BatchPlan::load(file) {
            Ok(plan) => plan,
            Err(newer @ PlanError::Newer { .. }) => return Err(newer),
            Err(error) => {
                let message = format!("There is no telling whether the batch is whole: {error}");
                self.missing.push(Missing::new(out.display().to_string(), message));
                return Ok(Vec::new());
            }
        };
        self.missing.extend(plan.not_begun(out));
        let unchanged = plan.earlier.iter().filter(|run| Leftover::at(out, &run.folder) == **run);
        let outdated = unchanged.map(|run| out.join(&run.folder)).collect();
        self.plans.push(plan);
        Ok(outdated)
    }

    /// Adds the histories and plans below `folder` to `files`. Links are followed, to each folder once.
    fn walk(
        &mut self,
        folder: &Path,
        visited: &mut HashSet<PathBuf>,
        files: &mut Vec<PathBuf>,
    ) -> Result<(), SavedError> {
        let unreadable = |source| SavedError::Read { path: folder.into(), source };
        if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
            return Ok(());
        }
        let entries = fs::read_dir(folder).map_err(unreadable)?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<io::Result<Vec<PathBuf>>>().map_err(unreadable)?;
        // Links come last, so that a run is named by its own path.
        entries.sort_by_cached_key(|entry| (entry.is_symlink(), entry.clone()));
        for entry in entries {
            match entry.metadata() {
                _ if entry.ends_with(HISTORY_FILE) || PlanFile::of(&entry).is_some() => files.push(entry),
                Ok(metadata) if metadata.is_dir() => self.walk(&entry, visited, files)?,
                Err(error) if entry.is_symlink() => {
                    let message = format!("This link may stand for runs, and cannot be followed: {error}.");
                    self.missing.push(Missing::new(entry.display().to_string(), message));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
