//! The findings that a project has accepted.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::results::{Probed, Status};
use crate::scenario::{ScenarioError, read_file, to_yaml};

/// A baseline file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Baseline {
    api_version: ApiVersion,
    kind: Kind,
    #[serde(default)]
    accepted: Vec<Accepted>,
}

#[derive(Debug, Serialize, Deserialize)]
enum ApiVersion {
    #[serde(rename = "kubefault/v1")]
    V1,
}

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Baseline,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Accepted {
    trial: String,
    /// If any are named, a failure of another check in that trial is a new finding.
    #[serde(default)]
    checks: Vec<String>,
    /// For people.
    #[serde(default)]
    reason: String,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self, ScenarioError> {
        read_file(path)
    }

    /// The text of a baseline that accepts every finding of `probed`. The reasons in `earlier` are kept.
    pub fn accepting(probed: &Probed, earlier: Option<Self>) -> String {
        let mut accepted = earlier.map(|earlier| earlier.accepted).unwrap_or_default();
        // An entry goes only when its trial is seen to pass.
        accepted
            .retain(|entry| !probed.0.iter().any(|trial| trial.name == entry.trial && trial.status == Status::Passed));
        for trial in &probed.0 {
            let Status::Found(finding) = &trial.status else { continue };
            accepted.retain(|entry| entry.trial != trial.name);
            accepted.push(Accepted {
                trial: trial.name.clone(),
                checks: finding.checks.clone(),
                reason: finding.message.clone(),
            });
        }
        to_yaml(&serde_json::json!(Self { api_version: ApiVersion::V1, kind: Kind::Baseline, accepted }))
    }

    /// Marks the findings that it lists, and notes its entries that are no longer needed.
    pub fn apply(&self, probed: &mut Probed) {
        for trial in &mut probed.0 {
            let Some(entry) = self.accepted.iter().find(|entry| entry.trial == trial.name) else { continue };
            match &trial.status {
                Status::Found(finding)
                    if entry.checks.is_empty() || finding.checks.iter().all(|check| entry.checks.contains(check)) =>
                {
                    trial.status = Status::Accepted(finding.clone());
                }
                Status::Passed => trial.note = Some(format!("{} now passes, and can leave the baseline.", trial.name)),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        history::Verdict,
        probe::{
            Kind,
            results::{Finding, TrialResult},
        },
    };

    fn found(checks: &[&str]) -> Probed {
        let checks = checks.iter().map(ToString::to_string).collect();
        let finding = Finding { message: "It: \"wrote\".".into(), checks, scenario: "x".into() };
        Probed(vec![TrialResult::unrun("idle-writes", Some(Kind::IdleWrites), Status::Found(finding))])
    }

    #[test]
    fn a_baseline_silences_what_it_lists_and_no_more() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), Baseline::accepting(&found(&["events", "write-rate"]), None)).unwrap();
        let baseline = Baseline::load(file.path()).unwrap();
        for (checks, verdict) in [(&["events"][..], Verdict::Pass), (&["events", "no-ops/pods"], Verdict::Fail)] {
            let mut probed = found(checks);
            baseline.apply(&mut probed);
            assert_eq!(probed.verdict(), verdict);
        }
    }
}
