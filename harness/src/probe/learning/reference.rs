//! A healthy run, and what the operator did in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;

use super::{
    census::{Census, Snapshot, is_terminating, texts},
    changes::{self, Change},
    edits::{self, Edit},
    filler::{self, Filler},
    locks::{self, Lock},
    pods::{self, PodSet},
    rights::{self, Right},
    tally::{changed_something, is_work},
};
use crate::{
    history::{EndReason, History, Interval, Recorder, Request, Time, Verb},
    probe::{
        kind::Kind,
        settings::Settings,
        subject::{Subject, Variation},
        workload::Act,
    },
    run::{Halted, Job, Run, TakeError},
    scenario::{
        Scenario,
        build::{Check, Filter, Step},
    },
    schedule::{Error, Invocation},
};

/// How long an operator that has not yet been seen to react, or that polls, is given to do so.
const REACTION: Duration = Duration::from_secs(10);
/// An operator that never stops writing is taken as it is after this many times the settling time.
const RESTLESS: u32 = 8;
/// How long a finalizer may hold a deleted object before a trial looks into that.
const RELEASE: Duration = Duration::from_secs(15);
/// Within the first, a run finds out that an operator's clock cannot be moved, and within the second that it is never idle.
const CLOCK_TESTS: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(12)];
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Why the reference runs taught nothing.
#[derive(Debug, thiserror::Error)]
pub enum LearnError {
    #[error("A run with no fault did not go well. {halted}\nIts logs are in {}", artifacts.display())]
    Unhealthy { halted: Halted, artifacts: PathBuf },
    #[error(
        "The operator wrote nothing, so there is no telling whether it works. Give it a workload, or a longer --settle.{}",
        refusal.as_ref().map_or(String::new(), |message| format!(" Its last request to be refused got: {message}"))
    )]
    WroteNothing { refusal: Option<String> },
    #[error(transparent)]
    CouldNotRun(#[from] Error),
}

/// What followed one act.
#[derive(Clone, Debug)]
pub struct Aftermath {
    pub window: Interval,
    /// The operator's requests.
    pub requests: Vec<Request>,
    pub state: Snapshot,
}

/// A deleted object that a finalizer holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    /// For people, as in `Widget/first`.
    pub label: String,
    /// What it takes to name it in a step.
    pub reference: Value,
}

/// One reference run.
#[derive(Clone, Debug, Default)]
pub struct Reference {
    pub acts: Vec<Aftermath>,
    pub locks: Vec<Lock>,
    pub fillers: Vec<Filler>,
    /// By operator.
    pub peak_memory: BTreeMap<String, u64>,
    /// That of the operators and of the cluster, since its boot.
    pub cpu: Duration,
    /// After the last act.
    pub held: Vec<Held>,
    pub edits: Vec<Edit>,
    pub changes: Vec<Change>,
    pub pods: Vec<PodSet>,
    pub rights: Option<BTreeSet<Right>>,
    pub serves_webhooks: bool,
    /// Why the operator's time cannot be skipped, if that was tried.
    pub keeps_real_time: Option<String>,
}

/// What a reference run is to do.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub subject: &'a Subject,
    pub settings: &'a Settings,
    pub acts: &'a [Act],
    /// The kinds of trial for which it asks the cluster what they could do.
    pub kinds: &'a [Kind],
    /// Whether it also finds out what needs no second opinion.
    pub is_first: bool,
}

struct Watcher<'a> {
    lesson: Lesson<'a>,
    recorder: &'a Recorder,
    census: Census,
}

/// A run of the subject's set-up, to be saved under `out` in the folder `name`.
pub fn job(subject: &Subject, out: &Path, name: &str, round: u32) -> Result<Job, Error> {
    let text = subject.scenario(name, "A healthy run.", &Variation::default(), &subject.setup)?;
    let job = Job::new(&Scenario::from_yaml(&text)?, None, Some(round), &subject.options, out)?;
    Ok(Job { open_ended: true, reuse: job.reuse.clone().with_definitions(&subject.definitions), ..job })
}

/// Makes a reference run. The plan of `job` is the set-up, and each act is added once the operator has settled after the one
/// before. `on_boot` is called when it has its cluster, for which the caller holds a place.
pub async fn observe(
    invocation: &Invocation,
    job: Job,
    lesson: Lesson<'_>,
    on_boot: impl FnOnce(),
) -> Result<Reference, LearnError> {
    let mut run = invocation.start(job).await?;
    on_boot();
    let turn = invocation.turn(&run).await;
    let watched = invocation.interrupt.run_until_cancelled(watch(&mut run, lesson)).await;
    let watched =
        watched.unwrap_or_else(|| Err(run.halt(EndReason::Interrupted, "interrupted", "The run was interrupted.")));
    run.end_operators().await;
    drop(turn);
    let artifacts = run.finish().await.artifacts;
    watched.map_err(|halted| LearnError::Unhealthy { halted, artifacts })
}

async fn watch(run: &mut Run, lesson: Lesson<'_>) -> Result<Reference, Halted> {
    let recorder = run.recorder().clone();
    let stage = run.stage()?;
    let census = Census::new(stage.api().clone(), stage.namespace());
    Watcher { lesson, recorder: &recorder, census }.play(run).await
}

/// Takes `step`. One that is not valid halts the run, as one that fails does.
async fn take(run: &mut Run, step: Step) -> Result<(), Halted> {
    match run.take([step]).await {
        Ok(_) => Ok(()),
        Err(TakeError::Halted(halted)) => Err(halted),
        Err(TakeError::Refused(mistake)) => Err(run.halt(EndReason::StepFailed, "step", &mistake.to_string())),
    }
}

impl Watcher<'_> {
    async fn play(mut self, run: &mut Run) -> Result<Reference, Halted> {
        let Lesson { subject, settings, acts, kinds, is_first } = self.lesson;
        run.play().await?;
        let mut reference = Reference::default();
        for (index, act) in acts.iter().enumerate() {
            let from = self.recorder.now();
            if let Err(halted) = take(run, act.step.clone()).await {
                // The operator, or a garbage collector, may have removed it already.
                return if act.tidies { Ok(reference) } else { Err(halted) };
            }
            for step in subject.sequel(act) {
                take(run, step).await?;
            }
            if let Some(operator) = &act.starts {
                let first_request = Check::requests(Filter::client(operator)).min(1);
                take(run, Step::wait(first_request).within(settings.patience.max(REACTION * 3))).await?;
            }
            self.follow(act, from, &mut reference).await;
            if !act.tidies && kinds.contains(&Kind::Scale) {
                let requests: Vec<&Request> = reference.acts.iter().flat_map(|act| &act.requests).collect();
                filler::learn(&mut reference.fillers, &requests, &self.census.api, &self.census.namespace).await;
            }
            if !act.tidies && acts.get(index + 1).is_none_or(|next| next.tidies) {
                self.explore(run, &mut reference).await?;
            }
        }
        if let Some(status) = self.recorder.read(|history| subject.exits(history).into_iter().next()) {
            let message = format!("The operator ended by itself ({status}), with no fault in force.");
            return Err(run.halt(EndReason::StepFailed, "healthy", &message));
        }
        for operator in &subject.operators {
            let peak = self.recorder.read(|history| {
                let own = history.samples.iter().filter(|sample| *sample.replica.name == **operator);
                own.map(|sample| sample.memory).max()
            });
            reference.peak_memory.extend(peak.map(|peak| (operator.clone(), peak)));
            let name = format!("healthy/{}", subject.tag(operator));
            take(run, Step::expect(name.trim_end_matches('/'), Check::process(operator).running(true))).await?;
        }
        reference.cpu = self.recorder.read(|history| {
            let latest = BTreeMap::from_iter(history.samples.iter().map(|sample| (&sample.replica, sample.cpu)));
            latest.into_values().sum()
        });
        if is_first {
            reference.keeps_real_time = self.test_clock(run).await?;
        }
        Ok(reference)
    }

    /// Tries to skip time, and says why that failed. A moment of work, or a slow machine, is no reason.
    async fn test_clock(&self, run: &mut Run) -> Result<Option<String>, Halted> {
        for length in CLOCK_TESTS {
            take(run, Step::sleep(length).fast_forward()).await?;
            if !self.recorder.skipped().is_zero() {
                return Ok(None);
            }
            if let Some(reason) = self.recorder.read(|history| history.real_time.first().cloned()) {
                return Ok(Some(reason));
            }
        }
        Ok(Some("it was never idle".into()))
    }

    /// Adds what comes of `act`, which was taken at `from`.
    async fn follow(&mut self, act: &Act, from: Time, reference: &mut Reference) {
        loop {
            self.settle(act, from, reference).await;
            let window = Interval { from, to: self.recorder.now() };
            let requests = self.recorder.read(|history| self.requests(history, window));
            reference.locks.clear();
            for operator in &self.lesson.subject.operators {
                let Census { api, namespace, .. } = &self.census;
                reference.locks.extend(locks::learn(operator, self.recorder, api, namespace).await);
            }
            let is_lock = |request: &Request| reference.locks.iter().any(|lock| lock.is_target_of(request));
            let writes: Vec<&Request> = requests.iter().filter(|one| is_work(one, is_lock) && one.accepted()).collect();
            let state = self.census.take(&act.objects, &writes).await;
            reference.held = if act.tidies { self.held(&state) } else { Vec::new() };
            if reference.held.is_empty() || window.length() >= RELEASE {
                return reference.acts.push(Aftermath { window, requests, state });
            }
            tokio::time::sleep(LOOK_EVERY * 4).await;
        }
    }

    /// A finalizer that the workload itself brings is not the operator's to remove.
    fn held(&self, state: &Snapshot) -> Vec<Held> {
        let given = self.lesson.acts.iter().flat_map(|act| &act.objects);
        let foreign: Vec<&str> = given.flat_map(|object| texts(&object.value()["metadata"]["finalizers"])).collect();
        let mut held = Vec::new();
        for (scope, contents) in state {
            for (name, object) in contents.written.iter().filter(|(_, object)| is_terminating(object)) {
                if texts(&object["metadata"]["finalizers"]).any(|finalizer| !foreign.contains(&finalizer)) {
                    held.push(Held { label: format!("{}/{name}", scope.label()), reference: scope.reference(name) });
                }
            }
        }
        held
    }

    /// Asks the cluster, with the whole workload in place, what trials could do to it.
    async fn explore(&self, run: &Run, reference: &mut Reference) -> Result<(), Halted> {
        let Lesson { subject, acts, kinds, is_first, .. } = self.lesson;
        reference.serves_webhooks = self.recorder.read(|history| !history.calls.is_empty());
        if let Some(last) = reference.acts.last().filter(|_| kinds.contains(&Kind::Drift)) {
            let requests: Vec<&Request> = reference.acts.iter().flat_map(|act| &act.requests).collect();
            reference.edits = edits::learn(&self.census, &last.state, &requests).await;
        }
        let has_pods = kinds.contains(&Kind::Pods) && subject.simulates_nodes();
        if has_pods {
            reference.pods = pods::learn(&self.census).await;
        }
        if is_first && (has_pods || kinds.contains(&Kind::Update)) {
            reference.changes = changes::learn(&self.census, acts).await;
        }
        for operator in subject.operators.iter().filter(|_| is_first) {
            if let Some(account) = run.stage()?.account_of(operator) {
                reference.rights.get_or_insert_default().extend(rights::learn(&self.census.api, &account).await);
            }
        }
        Ok(())
    }

    /// Returns once nothing has changed for the settling time.
    async fn settle(&self, act: &Act, from: Time, so_far: &Reference) {
        let quiet = self.lesson.settings.settle;
        let earlier = || so_far.acts.iter().skip(1).flat_map(|act| &act.requests);
        let watches = so_far.acts.iter().flat_map(|act| &act.requests).any(|request| request.verb == Verb::Watch);
        let is_prompt = watches && earlier().any(|request| is_work(request, |_| false) && changed_something(request));
        let reaction = if is_prompt { quiet } else { quiet.max(REACTION) };
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = self.recorder.now();
            let last =
                self.recorder.read(|history| self.last_news(history, Interval { from, to: now }, act.starts.is_some()));
            if last.map_or(now - from >= reaction, |last| now - last >= quiet)
                || now - from >= reaction + quiet * RESTLESS
            {
                return;
            }
        }
    }

    /// The last write that changed something. While the operator starts, a request of a new sort counts too.
    fn last_news(&self, history: &History, window: Interval, starting: bool) -> Option<Time> {
        let mut sorts = BTreeSet::new();
        let is_news = |request: &&Request| {
            let is_new = starting
                && self.lesson.subject.includes(&request.client)
                && sorts.insert((request.verb, request.resource.clone()));
            is_new || changed_something(request) && is_work(request, |request| locks::is_lock(request, history))
        };
        history.requests_in(window).iter().filter(is_news).map(|request| request.at).max()
    }

    fn requests(&self, history: &History, window: Interval) -> Vec<Request> {
        let own = history.requests_in(window).iter().filter(|request| self.lesson.subject.includes(&request.client));
        own.map(|request| Request { namespace: self.census.spelt(&request.namespace).into(), ..request.clone() })
            .collect()
    }
}
