//! What an operator does in every healthy run.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use super::{
    filler::Filler,
    locks::Lock,
    reference::{Reference, changed_something, is_work},
    state::State,
    workload::{Act, NAMESPACE},
};
use crate::{
    history::{Name, Request, Verb},
    scenario::build::Filter,
};

/// A write that is repeated more often than this is a loop, and its later turns are like the earlier.
const MOST_REPEATS: usize = 3;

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
    /// The kinds that own something that the operator wrote.
    pub owners: BTreeSet<String>,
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
        Some(Self {
            acts: acts.iter().enumerate().map_while(habit).collect(),
            locks: first.locks.iter().filter(in_all).cloned().collect(),
            fillers: first.fillers.clone(),
            peak_memory: first.peak_memory.keys().filter_map(peak).collect(),
            owners: owners.filter_map(|owner| owner["kind"].as_str().map(Into::into)).collect(),
        })
    }

    /// The acts of the workload that the operator answers with a write.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = usize> {
        let is_answered = |habit: &Habit| habit.act.starts.is_none() && !habit.writes.is_empty();
        (0..self.acts.len()).filter(move |index| is_answered(&self.acts[*index]))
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
            steady.push(SteadyWrite { write, earlier, as_leader });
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
        let text = format!(
            "{} {} {}",
            self.verb,
            joined([&self.resource, &self.subresource]),
            joined([&self.namespace, &self.name])
        );
        f.write_str(text.trim_end())
    }
}
