//! What healthy runs have shown of an operator, and the trials that follow from it.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::{
    attempt::TRIALS,
    kind::Kind,
    learning::{
        changes::Change,
        habits::Habits,
        reference::{self, LearnError, Lesson},
    },
    settings::Settings,
    subject::Subject,
    trials::{self, Context, Planned, Skipped, Trial, Update},
};
use crate::{
    history::Request,
    run::{Job, Progress, Reuse},
    scenario::unknown,
    schedule::{Error, Invocation},
};

/// Two could agree by chance on what a race decides.
const REFERENCE_RUNS: u32 = 3;
/// The healthy runs that an `update` trial needs besides.
pub const RUNS_OF_A_CHANGE: u32 = 2;
const MOST_UNSTEADY: usize = 5;

/// An operator whose habits are known.
pub struct Survey {
    subject: Arc<Subject>,
    settings: Settings,
    habits: Habits,
}

/// Boots the clusters of the trials, one at a time, while the reference runs wait for the operator to settle.
///
/// `booted` gets a permit as each of those has its cluster, and is closed when no more clusters are wanted.
pub async fn boot_ahead(
    invocation: &Invocation,
    subject: &Subject,
    settings: &Settings,
    booted: &Semaphore,
    room: usize,
) {
    // The other kinds have a few trials each, for which the clusters of the reference runs may do.
    let has_many = [Kind::Crash, Kind::LostReply].iter().any(|kind| settings.kinds().contains(kind));
    let Ok(job) = reference_job(invocation, subject, 0) else { return };
    if !has_many || !matches!(job.reuse, Reuse::Leaves(_)) {
        return;
    }
    for _ in REFERENCE_RUNS as usize..room {
        if booted.acquire_many(REFERENCE_RUNS).await.is_err() {
            return;
        }
        invocation.stock(&job).await;
    }
}

/// Runs that shared a cluster would agree on what is particular to it, such as its certificates.
fn reference_job(invocation: &Invocation, subject: &Subject, round: u32) -> Result<Job, Error> {
    let job = reference::job(subject, &invocation.out, "reference", round)?;
    Ok(Job { reuse: job.reuse.clone().on_new_cluster(), ..job })
}

impl Survey {
    /// Makes the reference runs.
    pub async fn make(
        invocation: &Invocation,
        subject: Arc<Subject>,
        settings: Settings,
        booted: &Semaphore,
    ) -> Result<Self, LearnError> {
        (invocation.on_progress)(Progress::Planned(REFERENCE_RUNS as usize));
        let kinds = settings.kinds();
        let observe = async |round| {
            let _place = invocation.interrupt.run_until_cancelled(invocation.clusters.acquire()).await;
            let lesson = Lesson {
                subject: &subject,
                settings: &settings,
                acts: &subject.acts,
                kinds: &kinds,
                is_first: round == 0,
            };
            reference::observe(invocation, reference_job(invocation, &subject, round)?, lesson, || {
                booted.add_permits(1)
            })
            .await
        };
        // One that goes wrong does not cut the others short, so each history has its end.
        let runs = join_all((0..REFERENCE_RUNS).map(observe)).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        let habits = Habits::learn(&subject.acts, &runs).ok_or(LearnError::WroteNothing { refusal: None })?;
        let survey = Self { subject, settings, habits };
        let is_denied = survey.habits.requests().any(|request| request.code() == Some(403));
        if survey.writes() > 0 || is_denied && survey.habits.rights.is_some() && kinds.contains(&Kind::Rbac) {
            return Ok(survey);
        }
        let is_refusal = |request: &&Request| matches!(request.code(), Some(400..=403 | 405 | 422 | 500..));
        let refusal = survey.habits.requests().filter(is_refusal).filter_map(Request::detail).last();
        Err(LearnError::WroteNothing { refusal: refusal.map(|detail| detail.message.to_string()) })
    }

    pub fn context(&self) -> Context<'_> {
        Context { subject: &self.subject, habits: &self.habits, settings: &self.settings }
    }

    /// How many distinct writes a healthy run has.
    pub fn writes(&self) -> usize {
        self.habits.acts.iter().map(|habit| habit.writes.len()).sum()
    }

    /// The chosen trials, the likeliest to find something first.
    pub fn plan(&self) -> Result<Vec<Planned>, Error> {
        let mut names = BTreeSet::new();
        let mut ranked = Vec::new();
        for kind in self.settings.kinds() {
            let trials = if self.writes() > 0 || kind == Kind::Rbac {
                trials::of(kind, &self.context())
            } else {
                Skipped::all(kind, "The operator wrote nothing in healthy runs, in which its role forbade requests.")
            };
            for (position, mut planned) in trials.into_iter().enumerate() {
                planned.rename_unless_free(&mut names);
                if self.settings.chooses(kind, planned.name()) {
                    ranked.push((
                        (planned.trial().is_some_and(|trial| trial.is_last), kind.turn(position), kind),
                        planned,
                    ));
                }
            }
        }
        names.insert(trials::healthy_run(&self.context()).name);
        let mut chosen = self.settings.only.iter().filter_map(|choice| choice.trial.as_ref());
        if let Some(name) = chosen.find(|name| !names.contains(*name)) {
            return Err(Error::setting("--only", unknown("trial", name, names.iter().map(String::as_str))));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, planned)| planned).collect())
    }

    /// Writes the `update` trial `name`, from healthy runs that create the object with `change`. Gives the reason if there is
    /// none. The caller holds `places` for clusters.
    pub async fn write_update(
        &self,
        invocation: &Invocation,
        name: &str,
        change: &Change,
        places: u32,
    ) -> Result<Result<Trial, &'static str>, Error> {
        let context = self.context();
        let Some(update) = Update::new(&context, change) else {
            return Ok(Err("The operator does not answer that object."));
        };
        let (acts, folder, run_name) = (update.acts(), invocation.out.join(TRIALS), format!("{name}-created-so"));
        let lesson =
            Lesson { subject: &self.subject, settings: &self.settings, acts: &acts, kinds: &[], is_first: false };
        let job = |round| reference::job(&self.subject, &folder, &run_name, round);
        let (first, second) = (job(0)?, job(1)?);
        (invocation.on_progress)(Progress::Planned(RUNS_OF_A_CHANGE as usize));
        let first = reference::observe(invocation, first, lesson, || {});
        let runs = if places >= RUNS_OF_A_CHANGE {
            tokio::join!(first, reference::observe(invocation, second, lesson, || {}))
        } else {
            let second = Job { reuse: second.reuse.clone().on_new_cluster(), ..second };
            (first.await, reference::observe(invocation, second, lesson, || {}).await)
        };
        let trial = match runs {
            (Err(LearnError::CouldNotRun(error)), _) | (_, Err(LearnError::CouldNotRun(error))) => return Err(error),
            (Ok(first), Ok(second)) => match Habits::learn(&acts, &[first, second]) {
                Some(created_so) => update.trial(created_so.steady_state()),
                None => Ok(update.survival()),
            },
            _ => Ok(update.survival()),
        };
        Ok(trial.map(|trial| Trial { name: name.into(), ..trial }))
    }

    /// What the trials cannot judge.
    pub fn blind_spots(&self) -> Vec<String> {
        let unsteady = &self.habits.steady_state().unsteady;
        let mut spots = Vec::new();
        if !unsteady.is_empty() {
            let (named, rest) = unsteady.split_at(unsteady.len().min(MOST_UNSTEADY));
            let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
            spots.push(format!("Healthy runs differ in what is therefore not compared: {}{more}.", named.join(", ")));
        }
        if let Some(held) = self.habits.held.first() {
            spots.push(format!(
                "A finalizer held {} to the end of every healthy run. Only `teardown` judges that.",
                held.label
            ));
        }
        spots
    }
}
