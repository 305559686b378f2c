//! What a probe found.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Kind;
use crate::{
    history::{RESULT_FORMAT, Verdict},
    report::RunResult,
};

/// A failure that two runs showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub message: String,
    /// The checks that failed both times.
    pub checks: Vec<String>,
    /// The file that `kubefault run` fails on.
    pub scenario: PathBuf,
}

/// What became of a trial.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Found(Finding),
    /// The baseline lists it.
    Accepted(Finding),
    /// It does not apply to this operator.
    Skipped(String),
    Inconclusive(String),
}

impl Status {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Found(_) => "finding",
            Self::Accepted(_) => "accepted",
            Self::Skipped(_) => "skipped",
            Self::Inconclusive(_) => "inconclusive",
        }
    }

    /// Why it did not pass.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Passed => None,
            Self::Found(finding) | Self::Accepted(finding) => Some(&finding.message),
            Self::Skipped(reason) | Self::Inconclusive(reason) => Some(reason),
        }
    }

    /// `None` if it has no bearing on the probe's.
    pub fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Passed | Self::Accepted(_) => Some(Verdict::Pass),
            Self::Found(_) => Some(Verdict::Fail),
            Self::Skipped(_) => None,
            Self::Inconclusive(_) => Some(Verdict::Inconclusive),
        }
    }
}

#[derive(Clone, Debug)]
pub struct TrialResult {
    pub name: String,
    /// `None` for the reference runs and the control.
    pub kind: Option<Kind>,
    pub status: Status,
    /// Something worth knowing that is no finding.
    pub note: Option<String>,
    /// Its last run.
    pub run: Option<RunResult>,
}

impl TrialResult {
    pub fn unrun(name: &str, kind: Option<Kind>, status: Status) -> Self {
        Self { name: name.into(), kind, status, note: None, run: None }
    }
}

/// All trials of a probe.
#[derive(Clone, Debug)]
pub struct Probed(pub Vec<TrialResult>);

impl Probed {
    /// A control that passed is no evidence about faults, so skipped trials alone give no pass.
    pub fn verdict(&self) -> Verdict {
        let telling = self.0.iter().filter(|trial| trial.kind.is_some() || trial.status != Status::Passed);
        Verdict::of_all(telling.filter_map(|trial| trial.status.verdict()))
    }

    pub fn json(&self) -> Value {
        let finding = |trial: &TrialResult| match &trial.status {
            Status::Found(Finding { message, checks, scenario }) => Some(json!({
                "kind": trial.kind, "message": message, "scenario": scenario.to_string_lossy(), "trial": trial.name, "checks": checks,
            })),
            _ => None,
        };
        let listed = |trial: &TrialResult| {
            let artifacts = trial.run.as_ref().map(|run| run.artifacts.to_string_lossy());
            json!({"name": trial.name, "kind": trial.kind, "status": trial.status.word(), "reason": trial.status.reason(), "artifacts": artifacts})
        };
        json!({
            "format": RESULT_FORMAT,
            "verdict": self.verdict(),
            "findings": self.0.iter().filter_map(finding).collect::<Vec<_>>(),
            "notes": self.0.iter().filter_map(|trial| trial.note.as_ref()).collect::<Vec<_>>(),
            "trials": self.0.iter().map(listed).collect::<Vec<_>>(),
        })
    }
}
