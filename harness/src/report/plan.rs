//! What a batch set out to run, saved before any run starts.
//!
//! Histories show what did run. Only the plan shows what should have, so a report needs it to tell a whole batch from a
//! part. Each batch saves one `plan-ID.json` beside its runs. Until a command knows its runs, an empty `plan-ID.pending`
//! stands there, which says that the runs in the folder do not answer for that command.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::missing::Missing;
use crate::{
    check::counted,
    history::{HISTORY_FILE, Header},
};

/// The version of a plan's file.
const FORMAT: u32 = 1;
/// The `N`th lane of a folder is `again.N`. No scenario's folder has a dot in its name.
const LANE: &str = "again.";
/// A message lists no more names than this.
const MOST_LISTED: usize = 10;

/// The runs of one batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchPlan {
    format: u32,
    pub runs: Vec<PlannedRun>,
    pub part: Option<Part>,
    /// Runs that earlier commands had left in the folder, and that say nothing of this batch.
    pub earlier: Vec<Leftover>,
}

/// One run of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedRun {
    pub scenario: String,
    /// From the plan's own folder, so that both can be moved.
    pub folder: PathBuf,
}

/// Which shard a batch is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// From 1.
    pub shard: usize,
    pub of: Whole,
}

/// What was split into shards. Shards complete each other only if they agree on all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Whole {
    pub shards: usize,
    pub command: Launcher,
    pub provider: Option<String>,
    pub kubernetes: Option<String>,
    /// In order, so the Ith shard has every Nth from the Ith on.
    pub scenarios: Vec<String>,
}

/// What began a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Launcher {
    Run,
    Verify,
    Test,
}

/// A saved run, told from any later one in the same place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leftover {
    pub folder: PathBuf,
    /// `None` if its history has no header.
    pub started: Option<jiff::Timestamp>,
}

impl Leftover {
    /// The run that is now in `folder`, which is a path from `out`.
    pub fn at(out: &Path, folder: &Path) -> Self {
        let header = Header::read(&out.join(folder).join(HISTORY_FILE));
        Self { folder: folder.into(), started: header.map(|header| header.started) }
    }
}

/// The two files that a batch may leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanFile {
    Plan,
    Pending,
}

impl PlanFile {
    /// Its name for the batch that `key` tells from others.
    pub fn name(self, key: &str) -> String {
        format!("plan-{}.{}", hex::encode(&Sha256::digest(key)[..4]), self.extension())
    }

    /// Which of them `path` names, if either.
    pub fn of(path: &Path) -> Option<Self> {
        let (id, extension) = path.file_name()?.to_str()?.strip_prefix("plan-")?.split_once('.')?;
        let is_id = id.len() == 8 && hex::decode(id).is_ok();
        [Self::Plan, Self::Pending].into_iter().find(|kind| is_id && kind.extension() == extension)
    }

    /// Those of this kind in `folder`.
    pub fn all_in(self, folder: &Path) -> Vec<PathBuf> {
        entries(folder).filter(|path| Self::of(path) == Some(self)).collect()
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Plan => "json",
            Self::Pending => "pending",
        }
    }
}

/// Why a plan cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path} is not the plan of a batch: {source}")]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{path} has format {found}, and this kubefault reads up to {FORMAT}; upgrade kubefault")]
    Newer { path: PathBuf, found: u32 },
}

impl BatchPlan {
    pub fn new(runs: Vec<PlannedRun>, part: Option<Part>) -> Self {
        Self { format: FORMAT, runs, part, earlier: Vec::new() }
    }

    pub fn load(path: &Path) -> Result<Self, PlanError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = fs::read(path).map_err(|source| PlanError::Read { path: path.into(), source })?;
        let damaged = |source| PlanError::Damaged { path: path.into(), source };
        match serde_json::from_slice::<Versioned>(&text).map_err(damaged)?.format {
            ..=FORMAT => serde_json::from_slice(&text).map_err(damaged),
            found => Err(PlanError::Newer { path: path.into(), found }),
        }
    }

    /// Whether `other` is another shard of the same whole.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        let parts = self.part.as_ref().zip(other.part.as_ref());
        parts.is_some_and(|(one, other)| one.of == other.of && one.shard != other.shard)
    }

    /// The runs that have no history in `out`.
    pub fn not_begun(&self, out: &Path) -> Vec<Missing> {
        let lanes = lanes(out);
        let has_history =
            |run: &PlannedRun| lanes.iter().any(|lane| lane.join(&run.folder).join(HISTORY_FILE).is_file());
        Missing::runs(self.runs.iter().filter(|run| !has_history(run)))
    }
}

impl Missing {
    /// Runs that were planned and are not there, by scenario.
    pub fn runs<'a>(runs: impl IntoIterator<Item = &'a PlannedRun>) -> Vec<Self> {
        let mut absent: IndexMap<&str, Vec<String>> = IndexMap::new();
        for run in runs {
            absent.entry(&run.scenario).or_default().push(run.folder.display().to_string());
        }
        let missing = |(scenario, folders): (&str, Vec<String>)| {
            let count = counted(folders.len(), "planned run");
            Self::new(scenario, format!("{count} never began, or left no history: {}.", listed(&folders)))
        };
        absent.into_iter().map(missing).collect()
    }
}

/// The shards that `plans` know of, and are not among them.
pub fn absent_shards<'a>(plans: impl IntoIterator<Item = &'a BatchPlan>) -> Vec<Missing> {
    let mut present: BTreeMap<&Whole, BTreeSet<usize>> = BTreeMap::new();
    for part in plans.into_iter().flat_map(|plan| &plan.part) {
        present.entry(&part.of).or_default().insert(part.shard);
    }
    let mut missing = Vec::new();
    for (whole, present) in present {
        let mut absent = (1..=whole.shards).filter(|shard| !present.contains(shard));
        missing.extend(absent.by_ref().take(MOST_LISTED).map(|shard| whole.lacks(shard)));
        let beyond =
            |shard| Missing::new("more shards", format!("From {shard}/{} on, more are missing.", whole.shards));
        missing.extend(absent.next().map(beyond));
    }
    missing
}

impl Whole {
    fn lacks(&self, shard: usize) -> Missing {
        let scenarios: Vec<String> = self.scenarios.iter().skip(shard - 1).step_by(self.shards).cloned().collect();
        let scenarios = if scenarios.is_empty() { "no scenario".into() } else { listed(&scenarios) };
        let cluster = [&self.provider, &self.kubernetes].into_iter().flatten();
        let cluster: String = cluster.map(|word| format!(", {word}")).collect();
        let message = format!("This shard is missing; give `report` its folder too. It has {scenarios}.");
        Missing::new(format!("shard {shard}/{}{cluster}", self.shards), message)
    }
}

/// Where runs go whose place in `out` is taken. The first lane is `out` itself.
pub fn lane(out: &Path, number: usize) -> PathBuf {
    if number == 1 { out.into() } else { out.join(format!("{LANE}{number}")) }
}

/// The lanes that `out` has.
pub fn lanes(out: &Path) -> Vec<PathBuf> {
    let number = |path: PathBuf| path.file_name()?.to_str()?.strip_prefix(LANE)?.parse().ok();
    [1].into_iter().chain(entries(out).filter_map(number)).map(|number| lane(out, number)).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
