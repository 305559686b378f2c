//! A healthy run, and what the operator did in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Settings,
    filler::{self, Filler},
    locks::{self, Lock},
    subject::Subject,
    workload::{Act, NAMESPACE},
};
use crate::{
    client::{Api, Resource},
    history::{Change, Effect, EndReason, History, Interval, Name, Recorder, Request, Time, Verb},
    run::{Job, Run, TakeError},
    scenario::{Scenario, build::Step, literal},
    schedule::{Error, Invocation},
};

/// How long an operator that has not yet been seen to react, or that polls, is given to do so.
const REACTION: Duration = Duration::from_secs(10);
/// An operator that never stops writing is taken as it is after this many times the settling time.
const RESTLESS: u32 = 8;
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// A kind of object in one namespace, or in none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
}

/// The objects of one scope.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub count: usize,
    /// Those that the operator or the workload wrote, by name.
    pub written: BTreeMap<String, Value>,
}

/// What followed one act.
#[derive(Clone, Debug)]
pub struct Aftermath {
    pub window: Interval,
    /// The operator's requests.
    pub requests: Vec<Request>,
    pub state: BTreeMap<Scope, Contents>,
}

/// One reference run. Its own namespace is spelt [`NAMESPACE`].
#[derive(Clone, Debug, Default)]
pub struct Reference {
    pub acts: Vec<Aftermath>,
    pub locks: Vec<Lock>,
    pub fillers: Vec<Filler>,
    pub peak_memory: Option<u64>,
}

/// Whether `request` writes something other than a lock, an event or a review.
pub fn is_work(request: &Request, is_lock: impl Fn(&Request) -> bool) -> bool {
    request.verb.is_write()
        && !matches!(&*request.resource, "" | "events")
        && !matches!(&*request.group, "authentication.k8s.io" | "authorization.k8s.io")
        && !is_lock(request)
}

/// Whether `request` changed more than timestamps.
pub fn changed_something(request: &Request) -> bool {
    let effect = request.reply.as_ref().and_then(|reply| reply.effect);
    matches!(effect, Some(Effect::Changed | Effect::NewVersion | Effect::Unknown))
}

struct Watcher<'a> {
    subject: &'a Subject,
    settings: &'a Settings,
    recorder: &'a Recorder,
    api: Api,
    namespace: String,
    /// The names written so far in each scope, and where that scope is served.
    written: BTreeMap<Scope, (Resource, BTreeSet<String>)>,
}

/// Makes reference run number `round`. The inner error says why it was not healthy.
pub async fn observe(
    invocation: &Invocation,
    subject: &Subject,
    settings: &Settings,
    round: u32,
) -> Result<Result<Reference, String>, Error> {
    let text = subject.scenario("reference", "A healthy run.", &Value::Null, &Default::default(), &subject.setup);
    let job = Job::new(&Scenario::from_yaml(&text)?, None, Some(round), &invocation.options, &invocation.out)?;
    let _place = invocation.clusters.acquire().await;
    let mut run = invocation.start(Job { open_ended: true, ..job }).await?;
    let mut reference = None;
    if let Ok(stage) = run.stage() {
        let (api, namespace) = (stage.api().clone(), stage.namespace().to_owned());
        let recorder = run.recorder().clone();
        let watcher = Watcher { subject, settings, recorder: &recorder, api, namespace, written: BTreeMap::new() };
        reference = invocation.interrupt.run_until_cancelled(watcher.play(&mut run)).await.flatten();
    }
    let result = run.finish().await;
    let reason = result.checks.last().map(|check| check.message.as_str()).unwrap_or_default();
    Ok(reference.ok_or_else(|| format!("{reason}\nIts logs are in {}", result.artifacts.display())))
}

impl Watcher<'_> {
    async fn play(mut self, run: &mut Run) -> Option<Reference> {
        run.play().await.ok()?;
        let mut reference = Reference::default();
        for act in &self.subject.acts {
            let from = self.recorder.now();
            if !self.take(run, act.step.clone()).await {
                // The operator, or a garbage collector, may have removed it already.
                return act.tidies.then_some(reference);
            }
            if reference.acts.is_empty() {
                let first = json!({"requests": {"client": self.subject.operator, "min": 1}});
                let patience = format!("{}ms", self.settings.patience.max(REACTION * 3).as_millis());
                self.take(run, json!({"wait": first, "within": patience})).await.then_some(())?;
            }
            self.settle(from, &reference).await;
            let window = Interval { from, to: self.recorder.now() };
            let requests = self.recorder.read(|history| self.requests(history, window));
            reference.locks = locks::learn(&self.subject.operator, self.recorder, &self.api, &self.namespace).await;
            let state = self.snapshot(act, &requests, &reference.locks).await;
            reference.acts.push(Aftermath { window, requests, state });
            if !act.tidies {
                filler::learn(&mut reference, &self.api, &self.namespace).await;
            }
        }
        let is_operator = |name: &Name| **name == *self.subject.operator;
        let (peak_memory, exit) = self.recorder.read(|history| {
            let samples = history.samples.iter().filter(|sample| is_operator(&sample.replica.name));
            let mut events = history.processes.iter().filter(|event| is_operator(&event.replica.name));
            let exit = events.find_map(|event| {
                if let Change::Exited { status } = &event.change { Some(status.clone()) } else { None }
            });
            (samples.map(|sample| sample.memory).max(), exit)
        });
        if let Some(status) = exit {
            run.halt(
                EndReason::StepFailed,
                "healthy",
                &format!("The operator ended by itself ({status}), with no fault in force."),
            );
            return None;
        }
        let healthy = json!({"process": {"operator": self.subject.operator, "running": true}});
        self.take(run, json!({"expect": {"healthy": healthy}})).await.then_some(Reference { peak_memory, ..reference })
    }

    async fn take(&self, run: &mut Run, step: Value) -> bool {
        let taken = run.take([Step::as_written(step)]).await;
        if let Err(TakeError::Refused(mistake)) = &taken {
            run.halt(EndReason::StepFailed, "step", &mistake.to_string());
        }
        taken.is_ok()
    }

    /// Returns once nothing has changed for the settling time.
    async fn settle(&self, from: Time, so_far: &Reference) {
        let quiet = self.settings.settle;
        let earlier = || so_far.acts.iter().skip(1).flat_map(|act| &act.requests);
        let watches = so_far.acts.iter().flat_map(|act| &act.requests).any(|request| request.verb == Verb::Watch);
        let is_prompt = watches && earlier().any(|request| is_work(request, |_| false) && changed_something(request));
        let reaction = if is_prompt { quiet } else { quiet.max(REACTION) };
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = self.recorder.now();
            let last = self
                .recorder
                .read(|history| self.last_news(history, Interval { from, to: now }, so_far.acts.is_empty()));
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
                && *request.client == *self.subject.operator
                && sorts.insert((request.verb, request.resource.clone()));
            is_new || changed_something(request) && is_work(request, |request| locks::is_lock(request, history))
        };
        history.requests_in(window).iter().filter(is_news).map(|request| request.at).max()
    }

    fn requests(&self, history: &History, window: Interval) -> Vec<Request> {
        let own = history.requests_in(window).iter().filter(|request| *request.client == *self.subject.operator);
        own.map(|request| Request { namespace: self.spelt(&request.namespace).into(), ..request.clone() }).collect()
    }

    fn spelt<'a>(&self, namespace: &'a str) -> &'a str {
        if namespace == self.namespace { NAMESPACE } else { namespace }
    }

    /// All that exists now in the scopes that the operator and the workload have written to.
    async fn snapshot(&mut self, act: &Act, requests: &[Request], locks: &[Lock]) -> BTreeMap<Scope, Contents> {
        for object in &act.objects {
            if let Ok(resource) = self.api.resolve(object.api_version(), object.kind()).await {
                self.note(
                    resource,
                    self.spelt(object.namespace().unwrap_or(NAMESPACE)),
                    object.name().unwrap_or_default(),
                );
            }
        }
        let is_lock = |request: &Request| locks.iter().any(|lock| lock.is_target_of(request));
        for request in requests.iter().filter(|request| is_work(request, is_lock) && request.accepted()) {
            if let Ok(resource) = self.api.resolve_plural(&request.resource, Some(&request.group)).await {
                self.note(resource, &request.namespace, &request.name);
            }
        }
        let mut state = BTreeMap::new();
        for (scope, (resource, names)) in &self.written {
            let namespace =
                scope.namespace.as_deref().map(|name| if name == NAMESPACE { &*self.namespace } else { name });
            let Ok(list) = self.api.get(&resource.path(namespace, None)).await else { continue };
            let items = list["items"].as_array().map(Vec::as_slice).unwrap_or_default();
            let named = items
                .iter()
                .filter_map(|item| Some((names.get(item["metadata"]["name"].as_str()?)?.clone(), literal(item))));
            state.insert(scope.clone(), Contents { count: items.len(), written: named.collect() });
        }
        state
    }

    fn note(&mut self, resource: Resource, namespace: &str, name: &str) {
        let same_kind = self
            .written
            .iter()
            .find(|(_, (known, _))| (known.group(), &known.kind) == (resource.group(), &resource.kind));
        // One version of a kind is enough.
        let resource = same_kind.map_or(resource, |(_, (known, _))| known.clone());
        let namespace = resource.namespaced.then(|| namespace.to_owned());
        let scope = Scope { api_version: resource.api_version.clone(), kind: resource.kind.clone(), namespace };
        self.written.entry(scope).or_insert((resource, BTreeSet::new())).1.insert(name.into());
    }
}
