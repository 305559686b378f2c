//! A folder for results that tests use side by side.
//!
//! Trials, sessions and `Scenario::run` know nothing of each other, and may be threads of one process or a process each.
//! Each therefore [reserves](reserve) a place for its runs. What an earlier program saved there is replaced. If the place
//! is in use, or holds a run of this same program, the next lane is taken, so that no run hides another.

use std::{
    collections::HashSet,
    env, fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::{Error, folders, lock::Lock, plans};
use crate::{
    history::{HISTORY_FILE, History},
    report::{self, BatchPlan, PlanFile},
};

/// What tells this program from earlier ones. The processes of one `cargo nextest run` are one program.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let shared = env::var("NEXTEST_RUN_ID").ok().filter(|id| !id.is_empty());
    shared.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()))
});

/// The `KUBEFAULT_OUT` of a test. No command can take it meanwhile.
#[derive(Debug)]
pub struct SharedFolder {
    path: PathBuf,
    _lock: Lock,
}

impl SharedFolder {
    /// Joins the users of the folder, making it if need be, and withdraws its reports, which know nothing of the runs
    /// to come.
    pub fn join(path: &Path) -> Result<Self, Error> {
        let lock = fs::create_dir_all(path).and_then(|()| Lock::shared(path));
        let lock = lock.map_err(|source| folders::unwritable(path, source))?;
        let lock = lock.ok_or_else(|| Error::InUse { path: path.into() })?;
        report::withdraw(path)?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    /// Joins only if the folder exists, so that bad input makes none.
    pub fn join_existing(path: Option<&Path>) -> Result<Option<Self>, Error> {
        path.filter(|path| path.is_dir()).map(Self::join).transpose()
    }

    /// Says that the tests in `source` could not be run.
    pub fn mark_pending(&self, source: &Path) -> Result<(), Error> {
        plans::mark_pending(&self.path, &source.to_string_lossy())
    }

    /// Removes what earlier programs saved for the runs of `plan`, and saves it as that of the tests in `source`.
    pub fn begin(&self, source: &Path, plan: &BatchPlan) -> Result<(), Error> {
        let places: HashSet<&PathBuf> = plan.runs.iter().map(|run| &run.folder).collect();
        let saved = plans::saved(&self.path);
        let overlaps = |old: &BatchPlan| old.runs.iter().any(|run| places.contains(&run.folder));
        // A shard that comes again begins a new pass over the whole, in which the others have yet to run.
        let is_new_pass = saved.iter().flat_map(|(_, old)| old).any(overlaps);
        let is_void = |old: &BatchPlan| old.runs.is_empty() && old.part.is_some() && old.part == plan.part;
        let is_outdated = |old: &BatchPlan| overlaps(old) || is_void(old) || is_new_pass && old.is_sibling_of(plan);
        for (file, _) in saved.iter().filter(|(_, old)| old.as_ref().is_some_and(is_outdated)) {
            report::remove(file)?;
        }
        plans::save(&self.path, plan)?;
        places.iter().try_for_each(|place| clear_lanes(&self.path, place))?;
        Ok(report::remove(&self.path.join(PlanFile::Pending.name(&source.to_string_lossy())))?)
    }
}

/// A place that no one else can reserve. Once a history is being written there, that keeps it.
#[derive(Debug)]
pub struct Reservation {
    /// What stands for the folder for results, in the paths of the runs.
    pub lane: PathBuf,
    _lock: Lock,
}

/// Reserves `place`, which is a path from `out`, in the first lane where it is free.
pub fn reserve(out: &Path, place: &Path) -> Result<Reservation, Error> {
    clear_lanes(out, place)?;
    let mut number = 1;
    loop {
        let lane = report::lane(out, number);
        let folder = lane.join(place);
        fs::create_dir_all(&folder).map_err(|source| folders::unwritable(&folder, source))?;
        if let Some(lock) = vacate(&folder)? {
            let mark = folder.join(folders::PROGRAM_FILE);
            fs::write(&mark, &*PROGRAM).map_err(|source| folders::unwritable(&mark, source))?;
            return Ok(Reservation { lane, _lock: lock });
        }
        number += 1;
    }
}

/// Removes the plans of batches that had all their runs in `place`, since those are being replaced.
pub fn forget_plans(lane: &Path, place: &Path) -> Result<(), Error> {
    let is_within = |plan: &BatchPlan| {
        let is_alone = plan.part.is_none() && plan.earlier.is_empty();
        is_alone && !plan.runs.is_empty() && plan.runs.iter().all(|run| run.folder.starts_with(place))
    };
    let outdated = plans::saved(lane).into_iter().filter(|(_, plan)| plan.as_ref().is_some_and(is_within));
    Ok(outdated.into_iter().try_for_each(|(file, _)| report::remove(&file))?)
}

/// Removes what earlier programs saved at `place`, in every lane.
fn clear_lanes(out: &Path, place: &Path) -> Result<(), Error> {
    for lane in report::lanes(out) {
        if vacate(&lane.join(place))?.is_some() && lane != out {
            forget_plans(&lane, place)?;
        }
    }
    Ok(())
}

/// Locks `folder` and removes the runs in it, unless it is absent or taken. The folders stay, since another process
/// may be about to lock one.
fn vacate(folder: &Path) -> Result<Option<Lock>, Error> {
    let is_marked =
        |folder: &Path| fs::read_to_string(folder.join(folders::PROGRAM_FILE)).is_ok_and(|by| by == *PROGRAM);
    // To reserve a scenario's folder is to reserve its sides.
    let is_ours = || folder.ancestors().take(2).any(is_marked);
    let lock = match Lock::exclusive(folder) {
        Ok(Some(lock)) if !is_ours() && !History::is_being_written(&folder.join(HISTORY_FILE)) => lock,
        Err(source) if source.kind() != io::ErrorKind::NotFound => return Err(folders::unwritable(folder, source)),
        _ => return Ok(None),
    };
    folders::clear_run(folder)?;
    let mut is_free = true;
    for inner in folders::sides_and_rounds(folder) {
        is_free &= vacate(&inner)?.is_some();
    }
    Ok(is_free.then_some(lock))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        history::{Header, Recorder, Side},
        report::{PlannedRun, lane, read_saved},
    };

    /// A live run of another program.
    fn foreign_run(folder: &Path) -> Recorder {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(folders::PROGRAM_FILE), "another").unwrap();
        Recorder::create(&folder.join(HISTORY_FILE), Header::default()).unwrap()
    }

    #[test]
    fn a_place_is_taken_over_only_from_another_program_whose_run_has_ended() {
        let out = tempfile::tempdir().unwrap();
        let out = out.path();
        let next = |place: &str| reserve(out, Path::new(place)).unwrap().lane;
        let live = foreign_run(&out.join("s/before"));
        drop(foreign_run(&lane(out, 5).join("s")));

        assert_eq!(next("s"), lane(out, 2));
        assert_eq!(next("s"), lane(out, 3));
        assert_eq!(next("s/after"), out);
        assert_eq!(next("s/after"), lane(out, 4));
        assert_eq!(folders::saved_runs(out), [Path::new("s/before")]);
        drop(live);
        assert_eq!(next("s/before"), out);
        assert!(folders::saved_runs(out).is_empty());
    }

    #[test]
    fn an_earlier_run_does_not_stand_in_for_a_trial_that_never_began() {
        let out = tempfile::tempdir().unwrap();
        let out = out.path();
        drop(foreign_run(&out.join("s/after")));
        let folder = SharedFolder::join(out).unwrap();
        folder.mark_pending(Path::new("tests")).unwrap();
        let plan = BatchPlan::new(vec![PlannedRun::new("s", Some(Side::After), None)], None);
        folder.begin(Path::new("tests"), &plan).unwrap();

        let json = read_saved(&[out.into()], crate::report::Verdicts::AsRecorded).unwrap().results.json();
        assert!(json.contains("1 planned run never began") && json.contains(r#""scenarios": []"#), "{json}");
        assert!(PlanFile::Pending.all_in(out).is_empty());
    }
}
