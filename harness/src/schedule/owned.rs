//! A folder for results that one command has to itself.
//!
//! Its reports speak for the latest command alone. So the command takes the folder before it reads its input, and from
//! then on no way of ending leaves an earlier answer in its place.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use super::{Error, folders, lock::Lock, plans};
use crate::{
    history::{HISTORY_FILE, History},
    report::{self, BatchPlan, Leftover, PlanFile, Reports},
};

/// Tells a command's pending plan from those of test programs.
const KEY: &str = "command";

/// The `--out` of `run`, `verify`, `probe`, `report` or `audit`.
#[derive(Debug)]
pub struct OwnedFolder {
    path: PathBuf,
    _lock: Lock,
}

impl OwnedFolder {
    /// Takes the folder, making it if need be, and withdraws its reports.
    pub fn take(path: &Path) -> Result<Self, Error> {
        let lock = fs::create_dir_all(path).and_then(|()| Lock::exclusive(path));
        let lock = lock.map_err(|source| folders::unwritable(path, source))?;
        let lock = lock.ok_or_else(|| Error::InUse { path: path.into() })?;
        report::withdraw(path)?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    /// Takes the folder only if it exists, so that bad input makes none.
    pub fn take_existing(path: Option<&Path>) -> Result<Option<Self>, Error> {
        path.filter(|path| path.is_dir()).map(Self::take).transpose()
    }

    /// As [`take_existing`](Self::take_existing), for a command that makes runs: those that are there no longer pass
    /// for the latest.
    pub fn take_for_runs(path: Option<&Path>) -> Result<Option<Self>, Error> {
        let taken = Self::take_existing(path)?;
        let has_runs = |path| !PlanFile::Plan.all_in(path).is_empty() || !folders::saved_runs(path).is_empty();
        taken.iter().filter(|folder| has_runs(&folder.path)).try_for_each(Self::mark_pending)?;
        Ok(taken)
    }

    /// Says that the runs of this command are not known yet.
    pub fn mark_pending(&self) -> Result<(), Error> {
        plans::mark_pending(&self.path, KEY)
    }

    /// The runs that are here, and have ended.
    pub fn leftovers(&self) -> Vec<Leftover> {
        let runs = folders::saved_runs(&self.path).into_iter();
        let ended = runs.filter(|run| !History::is_being_written(&self.path.join(run).join(HISTORY_FILE)));
        ended.map(|run| Leftover::at(&self.path, &run)).collect()
    }

    /// Removes the earlier runs of the scenarios in `plan`, and saves it. Of other runs, only those of its sibling
    /// shards still count.
    pub fn begin(&self, mut plan: BatchPlan) -> Result<(), Error> {
        let scenarios: BTreeSet<&str> = plan.runs.iter().map(|run| &*run.scenario).collect();
        for scenario in scenarios {
            for lane in report::lanes(&self.path) {
                folders::clear_runs(&folders::run_folder(&lane, scenario, None, None))?;
            }
        }
        let saved = plans::saved(&self.path);
        // A shard that comes again begins a new pass over the whole, in which the others have yet to run.
        let is_new_pass = saved.iter().any(|(_, old)| old.as_ref().is_none_or(|old| !old.is_sibling_of(&plan)));
        let siblings = saved.iter().filter(|_| !is_new_pass).flat_map(|(_, sibling)| sibling);
        let current: HashSet<&PathBuf> = siblings.flat_map(|sibling| &sibling.runs).map(|run| &run.folder).collect();
        plan.earlier = self.leftovers().into_iter().filter(|run| !current.contains(&run.folder)).collect();
        self.save(&plan, is_new_pass)
    }

    /// Saves `plan` in place of all others, for a command that learnt its runs as it went.
    pub fn conclude(&self, plan: &BatchPlan) -> Result<(), Error> {
        self.save(plan, true)
    }

    fn save(&self, plan: &BatchPlan, alone: bool) -> Result<(), Error> {
        if alone {
            PlanFile::Plan.all_in(&self.path).iter().try_for_each(|file| report::remove(file))?;
        }
        plans::save(&self.path, plan)?;
        Ok(PlanFile::Pending.all_in(&self.path).iter().try_for_each(|file| report::remove(file))?)
    }

    /// Writes the reports, all or none.
    pub fn write(&self, reports: Reports) -> Result<(), Error> {
        Ok(reports.write(&self.path)?)
    }
}
