//! A whole probe: the reference runs, then the control, then the trials side by side, then what they add up to.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{
    attempt::{Attempt, Attempted, FINDINGS, TRIALS},
    kind::Kind,
    learning::{reference::LearnError, rights},
    results::{Listed, Probed, Status, TrialResult},
    settings::Settings,
    signs::Known,
    subject::Subject,
    survey::{self, RUNS_OF_A_CHANGE, Survey},
    trials::{self, Planned, Skipped},
};
use crate::{
    history::seconds,
    process::{cores, has_spare_cpu},
    run::{Progress, Reuse},
    schedule::{Error, Invocation, folders},
};

/// How many times the CPU of a reference run a trial costs, with its share of the runs that confirm findings or prepare updates.
/// In public operators it is from 1.2 to 2.9.
const COST_AFTER_A_RESET: u32 = 2;
/// The same if each trial boots its cluster.
const COST_WITH_A_BOOT: u32 = 3;
/// For a cluster whose processes cannot be measured.
const LEAST_CORE_TIME: Duration = Duration::from_secs(4);

/// So many runs to a core go on however busy it is.
const LEAST_RUNS_PER_CORE: usize = 2;
/// About the time in which a run that has just begun shows what it costs.
const PACE: Duration = Duration::from_millis(700);

/// What the trials of one probe share.
struct Campaign {
    invocation: Arc<Invocation>,
    survey: Survey,
    known: Known,
    /// How many clusters may exist at once.
    room: usize,
}

impl Invocation {
    /// Probes `subject`. `tell` gets what was learnt, and an estimate.
    pub async fn probe(
        self: &Arc<Self>,
        subject: Subject,
        settings: Settings,
        tell: impl Fn(&str),
    ) -> Result<Probed, Error> {
        let (subject, room) = (Arc::new(subject), self.room());
        let interrupt = self.interrupt.clone();
        let _alarm = settings.max_time.map(|limit| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(limit).await;
                interrupt.cancel();
            }))
        });
        for folder in [FINDINGS, TRIALS] {
            folders::clear_probe_runs(&self.out.join(folder));
        }
        let booted = Semaphore::new(0);
        let whole = async {
            let began = Instant::now();
            let survey = Survey::make(self, subject.clone(), settings.clone(), &booted).await;
            booted.close();
            match survey {
                Ok(survey) => {
                    let campaign = Campaign { invocation: self.clone(), survey, known: Known::default(), room };
                    campaign.run(began, tell).await
                }
                Err(LearnError::CouldNotRun(error)) => Err(error),
                Err(reason) => {
                    Ok(Probed(vec![TrialResult::unrun("reference", None, Status::Inconclusive(reason.to_string()))]))
                }
            }
        };
        tokio::join!(whole, survey::boot_ahead(self, &subject, &settings, &booted, room)).0
    }

    /// The trials that a probe would run, in its order. It takes the reference runs to know them.
    pub async fn list_trials(&self, subject: Subject, settings: Settings) -> Result<Vec<Listed>, LearnError> {
        let survey = Survey::make(self, Arc::new(subject), settings, &Semaphore::new(0)).await?;
        let listed = |planned| match planned {
            Planned::Ready(trial) | Planned::Unwritten(trial, _) => {
                Listed { name: trial.name, kind: trial.kind, is_skipped: false, about: format!("{}.", trial.situation) }
            }
            Planned::Skipped(Skipped { kind, name, reason }) => {
                Listed { name, kind: Some(kind), is_skipped: true, about: reason }
            }
        };
        Ok(survey.plan()?.into_iter().map(listed).collect())
    }
}

impl Campaign {
    async fn run(mut self, began: Instant, tell: impl Fn(&str)) -> Result<Probed, Error> {
        let mut plan = self.survey.plan()?;
        tell(&self.estimate(&plan, began));
        let context = self.survey.context();
        (self.invocation.on_progress)(Progress::Planned(1));
        let Attempted { result: mut control, signs, mut used } = self.attempt(&trials::control(&context)).await?;
        let mut notes = self.survey.blind_spots();
        let known = Known::of(&signs);
        let (in_control, healthy_run) = (known.beyond_rights(&context), trials::healthy_run(&context));
        if !in_control.is_empty() && context.settings.chooses(Kind::IdleWrites, &healthy_run.name) {
            plan.insert(0, healthy_run.into());
        } else if !in_control.is_empty() {
            notes.push(format!(
                "A healthy run has signs of harm, which `idle-writes` reports: {}.",
                in_control.join(", ")
            ));
        }
        control.notes.extend(notes);
        if let Status::Inconclusive(reason) = &mut control.status {
            reason.push_str("\nNo trial was run, since none could be blamed for a failure.");
            return Ok(Probed(vec![control]));
        }
        self.known = known;
        let campaign = Arc::new(self);
        let mut results = vec![control];
        for attempted in campaign.attempt_all(plan).await? {
            used.extend(attempted.used);
            results.push(attempted.result);
        }
        let unused =
            campaign.survey.context().habits.rights.as_ref().and_then(|granted| rights::unused(granted, &used));
        if let Some(rbac) = results.iter_mut().find(|result| result.kind == Some(Kind::Rbac) && result.run.is_some()) {
            rbac.notes.extend(unused.map(|unused| format!("Its roles grant what no trial saw it use: {unused}.")));
        }
        results.sort_by_key(|result| result.kind);
        Ok(Probed(results))
    }

    fn estimate(&self, plan: &[Planned], began: Instant) -> String {
        let context = self.survey.context();
        // The control is one too.
        let trials = plan.iter().filter_map(Planned::trial).count() + 1;
        let is_reset = matches!(context.subject.source.reuse, Reuse::Shares(_) | Reuse::Leaves(_));
        let cost = if is_reset { COST_AFTER_A_RESET } else { COST_WITH_A_BOOT };
        let each = LEAST_CORE_TIME.max(context.habits.cpu * cost);
        let estimate = began.elapsed() + each * u32::try_from(trials.div_ceil(cores())).unwrap_or(1);
        format!(
            "Distinct writes: {}. Locks: {}. {trials} trials should take about {}; a finding adds up to {}.",
            self.survey.writes(),
            context.habits.locks.len(),
            seconds(Duration::from_secs(estimate.as_secs())),
            seconds(context.settings.patience * 2),
        )
    }

    /// Begins them in order, each when there is room.
    async fn attempt_all(self: &Arc<Self>, plan: Vec<Planned>) -> Result<Vec<Attempted>, Error> {
        let Invocation { interrupt, clusters, on_progress, .. } = &*self.invocation;
        on_progress(Progress::Planned(plan.iter().filter(|planned| matches!(planned, Planned::Ready(_))).count()));
        let mut attempts = Vec::new();
        for planned in plan {
            let places = match planned {
                Planned::Ready(_) => 1,
                Planned::Unwritten(..) => RUNS_OF_A_CHANGE.min(u32::try_from(self.room).unwrap_or(u32::MAX)),
                Planned::Skipped(_) => 0,
            };
            if places > 0 {
                interrupt.run_until_cancelled(self.until_cores_have_time()).await;
            }
            let mut held =
                interrupt.run_until_cancelled(clusters.clone().acquire_many_owned(places)).await.and_then(Result::ok);
            let campaign = self.clone();
            attempts.push(AbortOnDropHandle::new(tokio::spawn(async move {
                let Self { invocation, survey, .. } = &*campaign;
                let trial = match planned {
                    Planned::Skipped(Skipped { kind, name, reason }) => {
                        return Ok(unrun(&name, Some(kind), Status::Skipped(reason)));
                    }
                    Planned::Unwritten(trial, change) if !invocation.interrupt.is_cancelled() => {
                        let written = survey.write_update(invocation, &trial.name, &change, places).await?;
                        drop(held.as_mut().and_then(|held| held.split(places as usize - 1)));
                        match written {
                            Ok(written) => {
                                (invocation.on_progress)(Progress::Planned(1));
                                written
                            }
                            Err(reason) => return Ok(unrun(&trial.name, trial.kind, Status::Skipped(reason.into()))),
                        }
                    }
                    Planned::Ready(trial) | Planned::Unwritten(trial, _) => trial,
                };
                if invocation.interrupt.is_cancelled() {
                    return Ok(unrun(&trial.name, trial.kind, Status::Unbegun));
                }
                let attempted = campaign.attempt(&trial).await;
                drop(held);
                attempted
            })));
        }
        let ended = join_all(attempts).await.into_iter();
        ended.map(|attempt| attempt.map_err(|lost| Error::Threads(lost.to_string()))?).collect()
    }

    /// A heavy operator's trials would otherwise starve each other, and be inconclusive for it.
    async fn until_cores_have_time(&self) {
        let running = || self.room.saturating_sub(self.invocation.room());
        while running() >= cores() * LEAST_RUNS_PER_CORE && !has_spare_cpu(PACE).await {}
    }

    async fn attempt(&self, trial: &trials::Trial) -> Result<Attempted, Error> {
        Attempt { invocation: &self.invocation, context: self.survey.context(), known: &self.known, trial }.run().await
    }
}

fn unrun(name: &str, kind: Option<Kind>, status: Status) -> Attempted {
    Attempted { result: TrialResult::unrun(name, kind, status), signs: Vec::new(), used: BTreeSet::new() }
}
