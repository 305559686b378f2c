//! What an operator does in every healthy run.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use super::{
    census::is_terminating,
    changes::Change,
    edits::Edit,
    filler::Filler,
    locks::Lock,
    pods::PodSet,
    reference::{Held, Reference},
    rights::Right,
    state::{Present, State},
    tally::{Tally, changed_something, created, is_work},
};
use crate::{
    history::{Name, Request, Verb},
    probe::workload::{Act, NAMESPACE, reference},
    scenario::{Object, build::Filter},
};

/// A write that is repeated more often than this is a loop, and its later turns are like the earlier.
const MOST_REPEATS: usize = 3;
/// Deleting an object of these kinds takes all that is in it along.
pub const CONTAINERS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

/// A sort of write. Its name is empty if that differs between runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub client: Name,
    pub verb: Verb,
    pub group: Name,
    pub resource: Name,
    pub subresource: Name,
    pub namespace: Name,
    pub name: Name,
}

/// A write that changes something in every healthy run.
#[derive(Clone, Debug)]
pub struct SteadyWrite {
    pub write: Write,
    /// How many like it came before it in its act.
    pub earlier: usize,
    /// Whether the operator held all its locks by then.
    pub as_leader: bool,
    /// Whether it makes its object.
    pub creates: bool,
}

/// One act, and what comes of it.
#[derive(Clone, Debug)]
pub struct Habit {
    pub act: Act,
    /// The requests that followed it in the first run.
    pub requests: Vec<Request>,
    pub writes: Vec<SteadyWrite>,
    /// Who opened watches, and on which resources.
    pub watched: BTreeSet<(Name, Name)>,
    pub state: State,
    /// The longest from the act to the operator's first request.
    pub first_request: Duration,
}

/// What the reference runs have in common.
#[derive(Clone, Debug)]
pub struct Habits {
    /// The first is the operator's start.
    pub acts: Vec<Habit>,
    pub locks: Vec<Lock>,
    pub fillers: Vec<Filler>,
    /// By operator.
    pub peak_memory: BTreeMap<String, u64>,
    /// What a healthy run costs, with its cluster's boot.
    pub cpu: Duration,
    /// The kinds that own something that the operator wrote.
    pub owners: BTreeSet<String>,
    /// The most of each thing that it did in any run.
    pub tally: Tally,
    /// What finalizers still held when the whole workload had been deleted.
    pub held: Vec<Held>,
    /// The acts from the deletion of the first of that. They do not end well, so `acts` lacks them.
    pub unhealthy: Vec<Act>,
    pub edits: Vec<Edit>,
    pub changes: Vec<Change>,
    pub pods: Vec<PodSet>,
    /// `None` if it is an admin.
    pub rights: Option<BTreeSet<Right>>,
    /// Whether the apiserver called it.
    pub serves_webhooks: bool,
    /// Why its time cannot be skipped.
    pub keeps_real_time: Option<String>,
}

/// An object of the workload that the operator acts on.
#[derive(Clone, Copy, Debug)]
pub struct Primary<'a> {
    /// The act that applies it.
    pub act: usize,
    pub object: &'a Object,
    /// What it is after that act.
    pub present: &'a Present,
}

impl Habits {
    /// `None` without a run.
    pub fn learn(acts: &[Act], runs: &[Reference]) -> Option<Self> {
        let first = runs.first()?;
        let habit = |(index, act): (usize, &Act)| {
            let aftermaths = runs.iter().map(|run| run.acts.get(index)).collect::<Option<Vec<_>>>()?;
            let work: Vec<Vec<&Request>> = (runs.iter().zip(&aftermaths))
                .map(|(run, after)| {
                    let is_lock = |request: &Request| run.locks.iter().any(|lock| lock.is_target_of(request));
                    after.requests.iter().filter(|one| is_work(one, is_lock) && changed_something(one)).collect()
                })
                .collect();
            let watches = |requests: &[Request]| -> BTreeSet<(Name, Name)> {
                let open = requests.iter().filter(|request| request.verb == Verb::Watch && request.accepted());
                open.map(|request| (request.client.clone(), request.resource.clone())).collect()
            };
            let delays = aftermaths.iter().filter_map(|after| Some(after.requests.first()?.at - after.window.from));
            Some(Habit {
                act: act.clone(),
                requests: aftermaths[0].requests.clone(),
                writes: steady_writes(&work, &first.locks),
                watched: aftermaths.iter().map(|after| watches(&after.requests)).reduce(|a, b| &a & &b)?,
                state: State::shared_by(&aftermaths.iter().map(|after| &after.state).collect::<Vec<_>>()),
                first_request: delays.max().unwrap_or_default(),
            })
        };
        let written =
            first.acts.iter().flat_map(|after| after.state.values()).flat_map(|contents| contents.written.values());
        let owners = written.filter_map(|object| object["metadata"]["ownerReferences"].as_array()).flatten();
        let in_all = |lock: &&Lock| runs.iter().all(|run| run.locks.iter().any(|other| other.name == lock.name));
        let peak = |operator: &String| {
            let highest = runs.iter().filter_map(|run| run.peak_memory.get(operator)).max()?;
            Some((operator.clone(), *highest))
        };
        let mut held = first.held.clone();
        held.retain(|one| runs.iter().all(|run| run.held.contains(one)));
        let is_healthy = |habit: &Habit| {
            let is_held = |object: &Present| held.iter().any(|held| held.label == object.label);
            !habit.act.tidies
                || !habit.state.objects.iter().any(|object| is_held(object) && is_terminating(&object.sample))
        };
        let tally = |run: &Reference| {
            let requests = run.acts.iter().flat_map(|after| &after.requests);
            Tally::at_most(requests, |request| run.locks.iter().any(|lock| lock.is_target_of(request)))
        };
        let is_steady = |set: &&PodSet| runs.iter().all(|run| run.pods.iter().any(|other| other.is_like(set)));
        let mut healthy: Vec<Habit> = acts.iter().enumerate().map_while(habit).collect();
        let unhealthy = healthy.split_off(healthy.iter().take_while(|habit| is_healthy(habit)).count());
        Some(Self {
            acts: healthy,
            unhealthy: unhealthy.into_iter().map(|habit| habit.act).collect(),
            tally: runs.iter().map(tally).reduce(Tally::max)?,
            held,
            edits: first.edits.iter().filter(|edit| runs.iter().all(|run| run.edits.contains(edit))).cloned().collect(),
            changes: first.changes.clone(),
            pods: first.pods.iter().filter(is_steady).cloned().collect(),
            rights: first.rights.clone(),
            serves_webhooks: first.serves_webhooks,
            keeps_real_time: first.keeps_real_time.clone(),
            locks: first.locks.iter().filter(in_all).cloned().collect(),
            fillers: first.fillers.clone(),
            peak_memory: first.peak_memory.keys().filter_map(peak).collect(),
            cpu: first.cpu,
            owners: owners.filter_map(|owner| owner["kind"].as_str().map(Into::into)).collect(),
        })
    }

    /// The acts of the workload that the operator answers with a write.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = usize> {
        let is_answered = |habit: &Habit| habit.act.starts.is_none() && !habit.writes.is_empty();
        (0..self.acts.len()).filter(move |index| is_answered(&self.acts[*index]))
    }

    /// The act after which the whole workload is in place.
    pub fn steady(&self) -> usize {
        self.acts.iter().rposition(|habit| !habit.act.tidies).unwrap_or_default()
    }

    /// The state with the whole workload in place.
    pub fn steady_state(&self) -> &State {
        &self.acts[self.steady()].state
    }

    /// The object of this resource and name, as it was when it first came to be.
    pub fn find(&self, resource: &str, name: &str) -> Option<&Present> {
        let mut objects = self.acts.iter().flat_map(|habit| &habit.state.objects);
        objects.find(|object| object.scope.plural == resource && object.name == name)
    }

    /// The first object of each kind that the operator answers, by writing to it, by making it an owner, or by what it does
    /// when that object alone is applied. It may also have made the object itself, as its default. One that the workload
    /// changes again is left out.
    pub fn primaries(&self) -> Vec<Primary<'_>> {
        let mut primaries: Vec<Primary<'_>> = Vec::new();
        for act in (self.last_start() + 1..self.acts.len()).filter(|act| self.acts[*act].act.is_plain) {
            let Habit { act: Act { objects, .. }, state, writes, .. } = &self.acts[act];
            for object in objects.iter().filter(|object| !CONTAINERS.contains(&object.kind()) && !object.is_secret()) {
                let Some(present) = state.objects.iter().find(|present| present.is(object)) else { continue };
                let is_to_it = |steady: &SteadyWrite| steady.write.is_to(present);
                let later = self.acts[act + 1..=self.steady()].iter().flat_map(|habit| &habit.act.objects);
                let is_last = later.map(reference).all(|other| other != reference(object));
                let is_answered = !writes.is_empty() && (objects.len() == 1 || self.owners.contains(object.kind()))
                    || self.acts[..=act].iter().flat_map(|habit| &habit.writes).any(is_to_it);
                if is_last && is_answered && !primaries.iter().any(|other| other.object.kind() == object.kind()) {
                    primaries.push(Primary { act, object, present });
                }
            }
        }
        primaries
    }

    /// Whether there are primaries, and each has run to its end once the whole workload is in place.
    pub fn have_all_finished(&self) -> bool {
        let has_finished = |primary: &Primary<'_>| {
            self.steady_state().objects.iter().any(|one| one.label == primary.present.label && one.has_finished())
        };
        let primaries = self.primaries();
        !primaries.is_empty() && primaries.iter().all(has_finished)
    }

    /// The objects that the operator has made once the whole workload is in place, less those that the workload applies too.
    pub fn children(&self) -> Vec<&Present> {
        let is_given = |object: &&Present| {
            let mut given = self.acts.iter().filter(|habit| habit.act.is_plain).flat_map(|habit| &habit.act.objects);
            given.any(|one| object.is(one))
        };
        let is_made = |object: &&Present| {
            self.requests().any(|request| created(request) && object.scope.is_target_of(request, &object.name))
        };
        self.steady_state().objects.iter().filter(is_made).filter(|object| !is_given(object)).collect()
    }

    /// The first of those of each kind.
    pub fn child_of_each_kind(&self) -> Vec<&Present> {
        let (mut children, mut kinds) = (self.children(), BTreeSet::new());
        children.retain(|child| kinds.insert(&child.scope.plural));
        children
    }

    /// The act after which all the operators run.
    pub fn last_start(&self) -> usize {
        self.acts.iter().rposition(|habit| habit.act.starts.is_some()).unwrap_or_default()
    }

    /// The locks that `operator` holds.
    pub fn locks_of(&self, operator: &str) -> Vec<&Lock> {
        self.locks.iter().filter(|lock| lock.holder == operator).collect()
    }

    /// The operator's requests in the first run.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.acts.iter().flat_map(|habit| &habit.requests)
    }

    pub fn is_lock(&self, request: &Request) -> bool {
        self.locks.iter().any(|lock| lock.is_target_of(request))
    }

    /// The longest that a new process may have to wait for its forerunner's locks.
    pub fn take_over(&self) -> Duration {
        self.locks.iter().map(Lock::take_over).max().unwrap_or_default()
    }
}

/// The writes of the first run that every run made.
fn steady_writes(runs: &[Vec<&Request>], locks: &[Lock]) -> Vec<SteadyWrite> {
    let mut steady: Vec<SteadyWrite> = Vec::new();
    for (position, request) in runs[0].iter().enumerate() {
        let Request { client, verb, group, resource, subresource, namespace, name, at, .. } = (*request).clone();
        let named = Write { client, verb, group, resource, subresource, namespace, name };
        let fewest = |write: &Write| runs.iter().map(|run| run.iter().filter(|one| write.covers(one)).count()).min();
        let write = if fewest(&named) > Some(0) { named } else { Write { name: Name::default(), ..named } };
        // A write without a name also covers the named ones before it.
        let earlier = runs[0][..position].iter().filter(|one| write.covers(one)).count();
        if steady.iter().filter(|other| other.write == write).count() < MOST_REPEATS && Some(earlier) < fewest(&write) {
            let as_leader = locks.iter().filter(|lock| *lock.holder == *write.client).all(|lock| lock.taken < at);
            steady.push(SteadyWrite { write, earlier, as_leader, creates: created(request) });
        }
    }
    steady
}

impl Write {
    fn covers(&self, request: &Request) -> bool {
        self.client == request.client
            && (self.verb, &self.group, &self.resource) == (request.verb, &request.group, &request.resource)
            && (&self.subresource, &self.namespace) == (&request.subresource, &request.namespace)
            && (self.name.is_empty() || self.name == request.name)
    }

    /// Whether it goes to `object`, or to a subresource of that.
    pub fn is_to(&self, object: &Present) -> bool {
        (&*self.resource, &*self.name) == (&*object.scope.plural, &*object.name)
    }

    /// As in `patch widgets/status`.
    pub fn verb_and_resource(&self) -> String {
        format!("{} {}/{}", self.verb, self.resource, self.subresource).trim_end_matches('/').into()
    }

    /// A filter for these writes.
    pub fn filter(&self) -> Filter {
        let group = if self.group.is_empty() { "core" } else { &self.group };
        let mut filter = Filter::client(&*self.client)
            .verb(self.verb.as_str())
            .group(group)
            .resource(&*self.resource)
            .subresource(&*self.subresource);
        if !self.namespace.is_empty() {
            filter = filter.namespace(&*self.namespace);
        }
        if !self.name.is_empty() {
            filter = filter.name(&*self.name);
        }
        filter
    }
}

/// As in `patch widgets/status shop/first`.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: [&str; 2]| {
            parts.into_iter().filter(|part| !["", NAMESPACE].contains(part)).collect::<Vec<_>>().join("/")
        };
        // The apiserver counts a Namespace as being in itself.
        let namespace = if *self.resource == *"namespaces" && !self.name.is_empty() { "" } else { &self.namespace };
        let text = format!(
            "{} {} {}",
            self.verb,
            joined([&self.resource, &self.subresource]),
            joined([namespace, &self.name])
        );
        f.write_str(text.trim_end())
    }
}
