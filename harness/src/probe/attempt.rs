//! Running one trial, and confirming what it finds.
//!
//! A check that fails is blamed on the operator only if the disturbance came before it, and if nothing in the history
//! excuses it. If none fails, a sign of harm in the history becomes one more check. The trial is then saved up to that step,
//! and the saved file must fail in the same check, on a new cluster.

use std::{collections::BTreeSet, fs, path::Path, time::Duration};

use indexmap::IndexSet;

use super::{
    excuses::Circumstances,
    kind::Kind,
    learning::rights::Right,
    offence::{Offence, Severity},
    results::{Cause, Finding, Status, TrialResult},
    signs::{self, Known},
    trials::{Claim, Context, DISTURBANCE, Meaning, Purpose, START, Trial, span},
};
use crate::{
    history::{CheckResult, EndReason, HISTORY_FILE, History, Verdict, load},
    report::RunResult,
    run::{Haste, Job, Progress, Reuse},
    scenario::{Scenario, ScenarioError, build::Step},
    schedule::{Error, Invocation, folders},
};

/// The folder for the scenarios of findings, and for the runs that confirmed them.
pub const FINDINGS: &str = "findings";
/// The folder for the first run of each trial.
pub const TRIALS: &str = "trials";

const MOST_DETAILS: usize = 3;
/// The part of its patience that a trial waits in real time. An operator that recovers at all has mostly done so by then, and
/// so has whatever keeps real time, such as a readiness probe.
const REAL_PATIENCE: Duration = Duration::from_secs(10);

pub struct Attempt<'a> {
    pub invocation: &'a Invocation,
    pub context: Context<'a>,
    pub known: &'a Known,
    pub trial: &'a Trial,
}

/// What came of a trial.
pub struct Attempted {
    pub result: TrialResult,
    /// Those of its first run, whether it heeds them or not.
    pub signs: Vec<Claim>,
    /// The rights that the operator made use of.
    pub used: BTreeSet<Right>,
}

/// A check that failed, and what it stood for.
struct Failure<'a> {
    result: &'a CheckResult,
    purpose: Purpose,
}

impl Attempt<'_> {
    pub async fn run(&self) -> Result<Attempted, Error> {
        let Self { context: Context { subject, .. }, trial, .. } = self;
        let job_of = |steps: &[Step]| self.job(&Scenario::from_yaml(&self.text(steps, &trial.situation)?)?, TRIALS);
        let mut job = job_of(&trial.steps)?;
        if matches!(job.reuse, Reuse::Shares(_)) {
            job = job_of(&subject.on_prepared_cluster(&trial.steps))?;
        }
        let reuse = job.reuse.clone().with_definitions(&subject.definitions);
        let first = self.invocation.run(&Job { reuse, ..job }).await?;
        let history = match load(&first.artifacts.join(HISTORY_FILE)) {
            Ok(history) => history,
            Err(error) => {
                let result = self.result(Status::Inconclusive(error.to_string()), first);
                return Ok(Attempted { result, signs: Vec::new(), used: BTreeSet::new() });
            }
        };
        let is_whole = history.end == Some(EndReason::Completed) && failures(trial, &first).is_empty();
        let signs = if is_whole { signs::of(&self.context, trial, &history) } else { Vec::new() };
        let own = history.requests.iter().filter(|request| subject.includes(&request.client));
        let used = own.map(Right::needed_by).collect();
        Ok(Attempted { result: self.judge(first, &history, &signs).await?, signs, used })
    }

    async fn judge(&self, first: RunResult, history: &History, signs: &[Claim]) -> Result<TrialResult, Error> {
        let trial = self.trial;
        let circumstances = self.circumstances(history);
        let failed = failures(trial, &first);
        let heeded = signs.iter().filter(|sign| self.known.is_heeded(sign, trial.heed, &self.context));
        let heeded: Vec<Claim> = heeded.cloned().collect();
        let is_clean = first.verdict == Verdict::Pass && heeded.is_empty();
        let mut notes = Vec::new();
        let status = if circumstances.strayed() {
            Status::Skipped("The operator writes to such objects, so they are not unrelated.".into())
        } else if let Some(reason) = circumstances.false_start().filter(|_| !is_clean) {
            Status::Inconclusive(reason)
        } else if let Some(Failure { result, purpose }) = failed.first() {
            match (purpose.meaning, circumstances.excuse(result, *purpose)) {
                (Meaning::Premise(reason), _) => Status::Skipped(reason.into()),
                (_, Some(reason)) => Status::Inconclusive(reason),
                (_, None) => {
                    let checks: Vec<&str> = failed.iter().map(|failure| &*failure.result.name).collect();
                    return self.confirm(trial, &checks, &result.message).await;
                }
            }
        } else if !heeded.is_empty() {
            return self.prove(heeded).await;
        } else if circumstances.could_not_undo() {
            notes.push(format!("{}, the apiserver refused to change it back.", trial.situation));
            Status::Passed
        } else if first.verdict != Verdict::Pass {
            Status::Inconclusive(unclear(&first))
        } else if let Some(reason) = circumstances.reason_to_skip() {
            Status::Skipped(reason.into())
        } else {
            let recovered = |exits| format!("{}, {exits}, and recovered when it was restarted.", trial.situation);
            notes.extend(circumstances.exits().map(recovered));
            Status::Passed
        };
        Ok(TrialResult { notes, ..self.result(status, first) })
    }

    fn circumstances<'c>(&'c self, history: &'c History) -> Circumstances<'c> {
        Circumstances { subject: self.context.subject, trial: self.trial, history }
    }

    fn result(&self, status: Status, run: RunResult) -> TrialResult {
        TrialResult { run: Some(run), ..TrialResult::unrun(&self.trial.name, self.trial.kind, status) }
    }

    /// `steps` as a scenario of the trial.
    fn text(&self, steps: &[Step], description: &str) -> Result<String, ScenarioError> {
        self.context.subject.scenario(&self.trial.name, description, &self.trial.variation, steps)
    }

    fn job(&self, scenario: &Scenario, folder: &str) -> Result<Job, Error> {
        let job = Job::new(scenario, None, None, &self.context.subject.options, &self.invocation.out.join(folder))?;
        // The apiserver's own timers, which an outage or a crowd brings into play, keep real time.
        let may_skip = self.context.habits.keeps_real_time.is_none()
            && !matches!(self.trial.kind, Some(Kind::Outage | Kind::Scale));
        let haste = may_skip.then_some(Haste { after_step: DISTURBANCE, real_time: REAL_PATIENCE });
        Ok(Job { stops_at_failure: true, haste, timeout: self.trial.timeout.or(job.timeout), ..job })
    }

    /// Confirms `signs` by the whole trial, with a check for each at its end.
    async fn prove(&self, signs: Vec<Claim>) -> Result<TrialResult, Error> {
        let mut trial = self.trial.clone();
        trial.steps.push(Step::sleep(span(self.context.settings.settle)));
        let last = trial.steps.len();
        trial.expect(signs, |step| step.since(START));
        let added = trial.purposes.iter().filter(|(_, purpose)| purpose.step == last);
        let checks: BTreeSet<&str> = added.map(|(name, _)| name.as_str()).collect();
        let checks = Vec::from_iter(checks);
        self.confirm(&trial, &checks, &format!("The signs: {}.", checks.join(", "))).await
    }

    /// Saves `trial` up to the step of `checks`, and runs that file. `seen` is what the first run said of the first of them.
    async fn confirm(&self, trial: &Trial, checks: &[&str], seen: &str) -> Result<TrialResult, Error> {
        let settling = Step::sleep(span(self.context.settings.settle));
        let (sentence, steps) = (sentence(trial, checks), trial.steps_through(checks, settling));
        let path = self.invocation.out.join(FINDINGS).join(format!("{}.yaml", trial.name));
        save(&path, &self.text(&steps, &format!("Found by `kubefault probe`. {sentence}"))?)?;
        (self.invocation.on_progress)(Progress::Planned(1));
        let second =
            self.invocation.run(&Job { reuse: Reuse::Off, ..self.job(&Scenario::load(&path)?, FINDINGS)? }).await?;
        let mut again = failures(trial, &second);
        again.retain(|failure| checks.contains(&&*failure.result.name));
        let history = load(&second.artifacts.join(HISTORY_FILE)).unwrap_or_default();
        let circumstances = self.circumstances(&history);
        let doubt = if again.is_empty() {
            let sequel = unconfirmed(&second, checks.first().copied().unwrap_or_default());
            Some(format!("It failed once, and {sequel} {sentence} {seen}"))
        } else {
            circumstances.false_start()
        };
        let status = if let Some(doubt) = doubt {
            let _ = fs::remove_file(&path);
            Status::Inconclusive(doubt)
        } else {
            // Checks that fail together are often explained by the same refusal.
            let lines = again.iter().take(MOST_DETAILS).flat_map(|failure| failure.result.message.lines());
            let details = Vec::from_iter(lines.collect::<IndexSet<_>>());
            let exits = circumstances.exits().map_or(String::new(), |exits| format!(" On the way {exits}."));
            let checks: Vec<&str> = again.iter().map(|failure| &*failure.result.name).collect();
            let worst = offences(trial, &checks).into_iter().next();
            Status::Found(Finding {
                message: format!("{} {}{exits}", self::sentence(trial, &checks), details.join("\n")),
                severity: worst.map_or(Severity::Harm, |offence| offence.severity),
                remedy: worst.map_or("", |offence| offence.remedy),
                causes: causes(trial, &again),
                checks: checks.into_iter().map(Into::into).collect(),
                scenario: path,
                steps: steps.len(),
            })
        };
        Ok(self.result(status, second))
    }
}

/// They are all of one step, since a run stops at the first step that has any.
fn failures<'r>(trial: &Trial, run: &'r RunResult) -> Vec<Failure<'r>> {
    let failed = run.checks.iter().filter(|result| result.verdict == Verdict::Fail);
    failed.filter_map(|result| Some(Failure { result, purpose: *trial.purposes.get(&result.name)? })).collect()
}

/// What the failure of `checks` says of the operator, the worst first.
fn offences(trial: &Trial, checks: &[&str]) -> BTreeSet<Offence> {
    let purposes = checks.iter().filter_map(|check| trial.purposes.get(*check));
    purposes.map(|purpose| purpose.meaning.offence(trial.kind)).collect()
}

/// What was done, and what the operator then did wrong.
fn sentence(trial: &Trial, checks: &[&str]) -> String {
    let complaints: Vec<&str> = offences(trial, checks).iter().map(|offence| offence.complaint).collect();
    format!("{}, {}.", trial.situation, complaints.join(", and "))
}

fn causes(trial: &Trial, failed: &[Failure<'_>]) -> BTreeSet<Cause> {
    let family = trial.kind.and_then(Kind::family);
    let (mut causes, mut differences) = (BTreeSet::new(), BTreeSet::new());
    for Failure { result: CheckResult { name, .. }, purpose } in failed {
        match purpose.meaning {
            Meaning::Sign(_) => causes.extend([Cause::Sign(name.clone())]),
            // What is neither made again nor put right is not watched.
            Meaning::Conduct(_) if family == Some(Kind::Drift) => {
                differences.extend(name.split_once('/').map(|(_, label)| label.to_owned()))
            }
            Meaning::Conduct(Offence { complaint, .. }) => {
                causes.extend(family.map(|family| Cause::Conduct { family, check: name.clone(), complaint }));
            }
            // The name of such a check begins with its moment.
            Meaning::State | Meaning::Premise(_) => {
                differences.extend(name.split_once('/').map(|(_, label)| label.to_owned()))
            }
        }
    }
    causes.extend(family.filter(|_| !differences.is_empty()).map(|family| Cause::State { family, differences }));
    causes
}

/// What became of `check` in a second run that did not fail it. Only a pass speaks against the first failure.
fn unconfirmed(second: &RunResult, check: &str) -> String {
    if second.check(check).is_some_and(|result| result.verdict == Verdict::Pass) {
        "not when run again.".into()
    } else if !second.complete {
        "was not run again to its end: the probe was interrupted, or --max-time was up.".into()
    } else {
        format!("a second run could not tell. {}", unclear(second))
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{Event, Time};

    #[test]
    fn only_a_second_run_that_passed_the_check_speaks_against_a_failure() {
        let said = |result: CheckResult, reason| {
            let history = History::from_iter([Event::Check(result), Event::End { at: Time::ZERO, reason }]);
            unconfirmed(&RunResult::from_history(&history, Path::new("")), "quiet")
        };
        let passed = CheckResult { verdict: Verdict::Pass, ..CheckResult::inconclusive("quiet", "") };
        assert_eq!(said(passed, EndReason::Completed), "not when run again.");
        assert!(said(CheckResult::inconclusive("interrupted", ""), EndReason::Interrupted).contains("interrupted"));
        let broken = said(CheckResult::inconclusive("set-up", "No etcd."), EndReason::SetUpFailed);
        assert_eq!(broken, "a second run could not tell. No etcd.");
    }
}
