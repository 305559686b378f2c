//! Running one trial, and confirming what it finds.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::json;

use super::{
    Kind,
    filler::UNRELATED,
    results::{Finding, Status, TrialResult},
    subject::Subject,
    trials::{Trial, Veto},
};
use crate::{
    check::{Frame, judge},
    history::{Change, CheckResult, HISTORY_FILE, History, Interval, Time, Verdict, load},
    report::RunResult,
    run::{Job, Progress},
    scenario::{Scenario, decode},
    schedule::{Error, Invocation, folders},
};

/// The folder for the scenarios of findings, and for the runs that confirmed them.
pub const FINDINGS: &str = "findings";
/// The folder for the first run of each trial.
pub const TRIALS: &str = "trials";

const DIFFERENT_STATE: &str = "it did not bring about the state of a healthy run";
const MOST_DETAILS: usize = 3;

pub struct Attempt<'a> {
    pub invocation: &'a Invocation,
    pub subject: &'a Subject,
    pub trial: &'a Trial,
}

impl Attempt<'_> {
    pub async fn run(&self) -> Result<TrialResult, Error> {
        let trial = self.trial;
        let first = self.play(&Scenario::from_yaml(&self.text(trial.steps.len(), &trial.situation))?, TRIALS).await?;
        let history = load(&first.artifacts.join(HISTORY_FILE)).unwrap_or_default();
        let failed = failures(&first);
        let status = match failed.first() {
            _ if self.strayed(&history) => {
                Status::Skipped("The operator writes to such objects, so they are not unrelated.".into())
            }
            None if first.verdict == Verdict::Pass => Status::Passed,
            None if trial.kind == Some(Kind::Discovery) && never_fired(&history) && went_to_its_end(&first) => {
                Status::Skipped("The operator never asks for that group.".into())
            }
            None => Status::Inconclusive(unclear(&first)),
            Some(failure) => {
                let taken = trial
                    .steps
                    .iter()
                    .position(|step| step["expect"].get(&failure.name).is_some())
                    .map_or(0, |at| at + 1);
                match self.excuse(&history, &failed, taken) {
                    Some(status) => status,
                    None => return self.confirm(&failed, taken).await,
                }
            }
        };
        let note = (status == Status::Passed).then(|| self.exits(&history)).flatten();
        let note = note.map(|exits| format!("{}, {exits}, and recovered when it was restarted.", trial.situation));
        Ok(TrialResult { name: trial.name.clone(), kind: trial.kind, status, note, run: Some(first) })
    }

    /// The trial's first `steps` steps, as a scenario.
    fn text(&self, steps: usize, description: &str) -> String {
        let Trial { name, operator, vars, .. } = self.trial;
        self.subject.scenario(name, description, operator, vars, &self.trial.steps[..steps])
    }

    async fn play(&self, scenario: &Scenario, folder: &str) -> Result<RunResult, Error> {
        let Invocation { options, out, .. } = self.invocation;
        let job = Job { stops_at_failure: true, ..Job::new(scenario, None, None, options, &out.join(folder))? };
        self.invocation.run(&job).await
    }

    /// Saves the trial up to the step that failed, and runs that file.
    async fn confirm(&self, failed: &[&CheckResult], steps: usize) -> Result<TrialResult, Error> {
        let Trial { name, kind, situation, complaints, .. } = self.trial;
        let sentence = |failed: &[&CheckResult]| {
            let complaints: BTreeSet<&str> =
                failed.iter().map(|check| complaints.get(&check.name).copied().unwrap_or(DIFFERENT_STATE)).collect();
            format!("{situation}, {}.", complaints.into_iter().collect::<Vec<_>>().join(", and "))
        };
        let path = self.invocation.out.join(FINDINGS).join(format!("{name}.yaml"));
        save(&path, &self.text(steps, &format!("Found by `kubefault probe`. {}", sentence(failed))))?;
        (self.invocation.on_progress)(Progress::Planned(1));
        let second = self.play(&Scenario::load(&path)?, FINDINGS).await?;
        let mut again = failures(&second);
        again.retain(|check| failed.iter().any(|earlier| earlier.name == check.name));
        let status = if again.is_empty() {
            let _ = fs::remove_file(&path);
            Status::Inconclusive(format!(
                "It failed once, and not when run again. {} {}",
                sentence(failed),
                failed[0].message
            ))
        } else {
            let mut details: Vec<&str> = again.iter().map(|check| &*check.message).take(MOST_DETAILS).collect();
            details.dedup();
            let history = load(&second.artifacts.join(HISTORY_FILE)).unwrap_or_default();
            let exits = self.exits(&history).map_or(String::new(), |exits| format!(" On the way {exits}."));
            let message = format!("{} {}{exits}", sentence(&again), details.join(" "));
            Status::Found(Finding {
                message,
                checks: again.iter().map(|check| check.name.clone()).collect(),
                scenario: path,
            })
        };
        Ok(TrialResult { name: name.clone(), kind: *kind, status, note: None, run: Some(second) })
    }

    /// Why a failure in step number `steps` is no finding.
    fn excuse(&self, history: &History, failed: &[&CheckResult], steps: usize) -> Option<Status> {
        let Trial { kind, disturbed_from, veto, complaints, .. } = self.trial;
        let CheckResult { name, message, .. } = failed[0];
        if kind.is_none() || steps <= *disturbed_from || never_fired(history) && !complaints.contains_key(name) {
            return Some(Status::Inconclusive(format!("With no fault to blame, {name} failed: {message}")));
        }
        match veto {
            Veto::Exited => {
                self.exits(history).map(|exits| Status::Inconclusive(format!("After its restart {exits}.")))
            }
            Veto::BackedOff(filter) if complaints.contains_key(name) => {
                let window = Interval { from: Time::ZERO, to: history.latest };
                let judged = judge(&decode(&json!({"backoff": filter})).ok()?, history, &Frame::over(window));
                (judged.verdict == Verdict::Pass)
                    .then(|| Status::Inconclusive(format!("It slows down, but little. {}", judged.message)))
            }
            _ => None,
        }
    }

    fn strayed(&self, history: &History) -> bool {
        let mut writes =
            history.requests.iter().filter(|one| *one.client == *self.subject.operator && one.verb.is_write());
        matches!(self.trial.veto, Veto::Related)
            && writes.any(|write| *write.namespace == *UNRELATED || write.name.starts_with(UNRELATED))
    }

    /// Says how the operator ended by itself, if it did.
    fn exits(&self, history: &History) -> Option<String> {
        let own = history.processes.iter().filter(|event| *event.replica.name == *self.subject.operator);
        let exits: Vec<_> = own
            .filter_map(|event| if let Change::Exited { status } = &event.change { Some(status) } else { None })
            .collect();
        let times = if exits.len() == 1 { "once".into() } else { format!("{} times", exits.len()) };
        Some(format!("it exited {times} ({})", exits.last()?))
    }
}

fn never_fired(history: &History) -> bool {
    history.faults.first().is_some_and(|fault| fault.firings.is_empty())
}

/// Whether nothing but the word on its fault keeps `run` from passing.
fn went_to_its_end(run: &RunResult) -> bool {
    run.checks.iter().all(|check| check.verdict == Verdict::Pass || check.name == "fault")
}

fn failures(run: &RunResult) -> Vec<&CheckResult> {
    run.checks.iter().filter(|check| check.verdict == Verdict::Fail).collect()
}

fn unclear(run: &RunResult) -> String {
    run.checks
        .iter()
        .find(|check| check.verdict != Verdict::Pass)
        .map(|check| check.message.clone())
        .unwrap_or_default()
}

fn save(path: &Path, text: &str) -> Result<(), Error> {
    let saved = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text));
    saved.map_err(|source| folders::unwritable(path, source))
}
