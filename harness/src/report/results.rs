//! All that one invocation found, and the files that report it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde_json::json;

use super::{RunResult, Verification, github, html, junit, markdown, terminal::Terminal};
use crate::history::{RESULT_FORMAT, Side, Verdict};

/// Why a report could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot write {path}: {source}; free some space, or choose another folder with --out")]
    Write { path: PathBuf, source: io::Error },
}

/// The results of a `run` or of a `verify`.
#[derive(Debug)]
pub enum Results {
    Run(Vec<RunResult>),
    Verify(Vec<Verification>),
    /// Of both, as `cargo test` saves them.
    Mixed(Vec<RunResult>, Vec<Verification>),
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
        match (plain.is_empty(), verifications.is_empty()) {
            (_, true) => Self::Run(plain),
            (true, false) => Self::Verify(verifications),
            (false, false) => Self::Mixed(plain, verifications),
        }
    }

    /// The plain runs, and the verifications.
    pub(super) fn parts(&self) -> (&[RunResult], &[Verification]) {
        match self {
            Self::Run(runs) => (runs, &[]),
            Self::Verify(all) => (&[], all),
            Self::Mixed(runs, all) => (runs, all),
        }
    }

    /// The verdict behind the exit code.
    pub fn verdict(&self) -> Verdict {
        let (runs, verifications) = self.parts();
        Verdict::of_all(runs.iter().map(|run| run.verdict).chain(verifications.iter().map(|one| one.outcome.verdict())))
    }

    /// The JSON result, ending in a line break.
    pub fn json(&self) -> String {
        let (runs, verifications) = self.parts();
        let scenarios: Vec<_> =
            runs.iter().map(|run| json!(run)).chain(verifications.iter().map(|one| json!(one))).collect();
        let document = json!({"format": RESULT_FORMAT, "verdict": self.verdict(), "scenarios": scenarios});
        // The same value, spelt so that GitHub's runner sees no `##[command]`.
        format!("{document:#}\n").replace("##[", "#\\u0023[")
    }

    /// The text for stdout, ending in a line break.
    pub fn terminal(&self, colour: bool) -> String {
        Terminal { colour }.results(self)
    }

    /// Writes the reports into the folder `out`. `command` is the command line that repeats the runs.
    pub fn write(&self, out: &Path, command: &str) -> Result<(), ReportError> {
        fs::create_dir_all(out).map_err(|source| ReportError::Write { path: out.into(), source })?;
        save(out, "result.json", &self.json())?;
        save(out, "summary.md", &markdown::summary(self, command))?;
        save(out, "junit.xml", &junit::render(self))?;
        save(out, "report.html", &html::of_saved(self, command))
    }

    /// Under GitHub Actions, appends to the job's summary and prints annotations to stderr. Elsewhere, nothing.
    pub fn publish_to_github(&self, command: &str) {
        github::publish(self, command);
    }
}

fn save(out: &Path, name: &str, text: &str) -> Result<(), ReportError> {
    let path = out.join(name);
    fs::write(&path, text).map_err(|source| ReportError::Write { path, source })
}
