//! Finding bugs with no scenario written: reference runs, then trials made from what they showed.

mod attempt;
mod baseline;
mod filler;
mod habits;
mod kind;
mod locks;
mod reference;
mod results;
mod state;
mod subject;
mod trials;
mod workload;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{join_all, try_join_all};

use self::{
    attempt::{Attempt, FINDINGS, TRIALS},
    habits::Habits,
    trials::{Context, Skipped, Trial},
};
pub use self::{
    baseline::Baseline,
    kind::Kind,
    results::{Probed, Status, TrialResult},
    subject::Subject,
};
use crate::{
    history::{Verdict, seconds},
    process::cores,
    run::Progress,
    schedule::{Error, Invocation, folders},
};

/// Two could agree by chance on what a race decides.
const REFERENCE_RUNS: u32 = 3;
/// What a trial costs a core, mostly for its boot.
const CORE_TIME_PER_TRIAL: Duration = Duration::from_secs(7);

/// How an operator is probed.
#[derive(Clone, Debug)]
pub struct Settings {
    pub kinds: Vec<Kind>,
    /// How long the operator has to recover.
    pub patience: Duration,
    /// How long without a change means that it has settled.
    pub settle: Duration,
    pub max_time: Option<Duration>,
}

impl Invocation {
    /// Probes `subject`. `tell` gets what was learnt, and an estimate.
    pub async fn probe(
        self: &Arc<Self>,
        subject: Subject,
        settings: Settings,
        tell: impl Fn(&str),
    ) -> Result<Probed, Error> {
        let (began, subject) = (Instant::now(), Arc::new(subject));
        let interrupt = self.interrupt.clone();
        let _alarm = settings.max_time.map(|limit| {
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(limit).await;
                interrupt.cancel();
            }))
        });
        for folder in [FINDINGS, TRIALS] {
            folders::clear_probe_runs(&self.out.join(folder));
        }
        let habits = match self.learn(&subject, &settings).await? {
            Ok(habits) => habits,
            Err(reason) => {
                return Ok(Probed(vec![TrialResult::unrun("reference", None, Status::Inconclusive(reason))]));
            }
        };
        let context = Context { subject: &subject, habits: &habits, settings: &settings };
        let (mut trials, mut skipped) = (vec![context.control()], Vec::new());
        for planned in
            Kind::ALL.into_iter().filter(|kind| settings.kinds.contains(kind)).flat_map(|kind| context.trials(kind))
        {
            match planned {
                Ok(trial) => trials.push(trial),
                Err(Skipped { kind, name, reason }) => {
                    skipped.push(TrialResult::unrun(&name, Some(kind), Status::Skipped(reason)))
                }
            }
        }
        let estimate =
            began.elapsed() + CORE_TIME_PER_TRIAL * u32::try_from(trials.len().div_ceil(cores())).unwrap_or(1);
        let writes: usize = habits.acts.iter().map(|habit| habit.writes.len()).sum();
        tell(&format!(
            "Distinct writes: {writes}. Locks: {}. {} trials should take about {}; a finding adds up to {}.",
            habits.locks.len(),
            trials.len(),
            seconds(Duration::from_secs(estimate.as_secs())),
            seconds(settings.patience * 2),
        ));
        let mut results = self.attempt_all(&subject, trials).await?;
        discount_unsteady(&mut results);
        results.extend(skipped);
        results.sort_by_key(|result| result.kind);
        Ok(Probed(results))
    }

    /// The inner error says why nothing could be learnt.
    async fn learn(&self, subject: &Subject, settings: &Settings) -> Result<Result<Habits, String>, Error> {
        (self.on_progress)(Progress::Planned(REFERENCE_RUNS as usize));
        let runs =
            try_join_all((0..REFERENCE_RUNS).map(|round| reference::observe(self, subject, settings, round))).await?;
        let runs = match runs.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(runs) => runs,
            Err(reason) => return Ok(Err(format!("A run with no fault did not go well. {reason}"))),
        };
        let habits = Habits::learn(&subject.acts, &runs)
            .filter(|habits| habits.acts.iter().any(|habit| !habit.writes.is_empty()));
        Ok(habits.ok_or_else(|| {
            "The operator wrote nothing, so there is no telling whether it works. Give it a workload, or a longer --settle.".into()
        }))
    }

    async fn attempt_all(
        self: &Arc<Self>,
        subject: &Arc<Subject>,
        trials: Vec<Trial>,
    ) -> Result<Vec<TrialResult>, Error> {
        (self.on_progress)(Progress::Planned(trials.len()));
        let mut attempts = Vec::new();
        for trial in trials {
            let place = self.interrupt.run_until_cancelled(self.clusters.clone().acquire_owned()).await;
            let (invocation, subject) = (self.clone(), subject.clone());
            attempts.push(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
                let _place = place;
                if invocation.interrupt.is_cancelled() {
                    let reason = "It was not begun: the probe was interrupted, or --max-time was up.".into();
                    return Ok(TrialResult::unrun(&trial.name, trial.kind, Status::Inconclusive(reason)));
                }
                Attempt { invocation: &invocation, subject: &subject, trial: &trial }.run().await
            })));
        }
        let ended = join_all(attempts).await.into_iter();
        ended.map(|attempt| attempt.map_err(|lost| Error::Threads(lost.to_string()))?).collect()
    }
}

/// Makes a finding inconclusive if its checks also failed in the control, with no fault.
fn discount_unsteady(results: &mut [TrialResult]) {
    let controls = results.iter().filter(|result| result.kind.is_none()).flat_map(|control| &control.run);
    let failed = controls.flat_map(|run| &run.checks).filter(|check| check.verdict == Verdict::Fail);
    let unsteady: Vec<String> = failed.map(|check| check.name.clone()).collect();
    for result in results {
        if let Status::Found(finding) = &result.status
            && finding.checks.iter().all(|check| unsteady.contains(check))
        {
            let _ = std::fs::remove_file(&finding.scenario);
            result.status = Status::Inconclusive(format!("It failed as the control did. {}", finding.message));
        }
    }
}
