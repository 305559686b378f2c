//! Making and saving the plans of batches.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Error, folders};
use crate::{
    history::Side,
    report::{self, BatchPlan, PlanFile, PlannedRun},
    run::Job,
};

impl PlannedRun {
    /// One side and round of a scenario.
    pub fn new(scenario: &str, side: Option<Side>, round: Option<u32>) -> Self {
        Self { scenario: scenario.into(), folder: folders::run_folder(Path::new(""), scenario, side, round) }
    }

    /// The run that `job` makes.
    pub fn of(job: &Job) -> Self {
        Self::new(&job.plan.document.name, job.side, job.round)
    }
}

/// The plans in `out`, each with its file. One that cannot be read is `None`.
pub fn saved(out: &Path) -> Vec<(PathBuf, Option<BatchPlan>)> {
    PlanFile::Plan.all_in(out).into_iter().map(|file| (file.clone(), BatchPlan::load(&file).ok())).collect()
}

/// Saves `plan` under a name that no other plan has.
pub fn save(out: &Path, plan: &BatchPlan) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(plan).map_err(|error| folders::unwritable(out, error.into()))?;
    // Two processes may save the same plan at once.
    let key = format!("{} {text}", std::process::id());
    Ok(report::write_whole(&[(out.join(PlanFile::Plan.name(&key)), text + "\n")])?)
}

/// The mark is empty, so that even a full disk has room for it.
pub fn mark_pending(out: &Path, key: &str) -> Result<(), Error> {
    let file = out.join(PlanFile::Pending.name(key));
    fs::write(&file, "").map_err(|source| folders::unwritable(&file, source))
}
