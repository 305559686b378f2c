//! All that one invocation found.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::{RunResult, Verification, missing::Missing};
use crate::history::{RESULT_FORMAT, Side, Verdict};

/// The results of a `run`, of a `verify`, or of both, as `cargo test` saves them.
#[derive(Debug)]
pub struct Results {
    pub runs: Vec<RunResult>,
    pub verifications: Vec<Verification>,
    pub(super) missing: IndexSet<Missing>,
    /// What is missing, as an inconclusive run, which is how every form but JSON shows it.
    pub(super) stand_in: Option<RunResult>,
}

/// The runs of each scenario, in the order of their first.
pub fn by_name(runs: &[RunResult]) -> IndexMap<&str, Vec<&RunResult>> {
    let mut groups: IndexMap<&str, Vec<&RunResult>> = IndexMap::new();
    runs.iter().for_each(|run| groups.entry(&run.name).or_default().push(run));
    groups
}

impl Results {
    /// Groups `runs` by scenario. Those that have a side are of a `verify`.
    pub fn gather(runs: Vec<RunResult>) -> Self {
        let mut groups: IndexMap<(bool, String), Vec<RunResult>> = IndexMap::new();
        runs.into_iter().for_each(|run| groups.entry((run.side.is_some(), run.name.clone())).or_default().push(run));
        let (mut plain, mut verifications) = (Vec::new(), Vec::new());
        for ((has_sides, name), runs) in groups {
            if has_sides {
                let (before, after) = runs.into_iter().partition(|run| run.side == Some(Side::Before));
                verifications.push(Verification::new(name, before, after));
            } else {
                plain.extend(runs);
            }
        }
        Self { runs: plain, verifications, missing: IndexSet::new(), stand_in: None }
    }

    /// These results, known to be only a part if anything is `missing`.
    pub fn lacking(mut self, missing: impl IntoIterator<Item = Missing>) -> Self {
        self.missing.extend(missing);
        self.stand_in = (!self.missing.is_empty()).then(|| RunResult::standing_for(&self.missing));
        self
    }

    /// Every run, of either kind.
    pub fn all_runs(&self) -> impl Iterator<Item = &RunResult> {
        self.runs.iter().chain(self.verifications.iter().flat_map(|one| one.before.iter().chain(&one.after)))
    }

    /// The verdict behind the exit code.
    pub fn verdict(&self) -> Verdict {
        let runs = self.runs.iter().chain(&self.stand_in).map(|run| run.verdict);
        Verdict::of_all(runs.chain(self.verifications.iter().map(|one| one.outcome.verdict())))
    }

    /// The JSON result, ending in a line break.
    pub fn json(&self) -> String {
        let runs = self.runs.iter().map(|run| json!(run));
        let scenarios: Vec<_> = runs.chain(self.verifications.iter().map(|one| json!(one))).collect();
        let mut document = json!({"format": RESULT_FORMAT, "verdict": self.verdict(), "scenarios": scenarios});
        if !self.missing.is_empty() {
            document["missing"] = json!(self.missing);
        }
        // The same value, spelt so that GitHub's runner sees no `##[command]`.
        format!("{document:#}\n").replace("##[", "#\\u0023[")
    }
}
