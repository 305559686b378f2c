//! Checks, as a scenario states them.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Argv, ChangesCheck, CountCheck, Expression, Filter, Mutation, NamespacedName, ObjectSource, Partial, Partials,
    Patterns, Quantity, Rate, Size, Span, Target,
    error::Mistake,
    filter::with_filter,
    scalar::{ScalarError, scalar},
    shapes::{OneOrMany, exactly_one},
};
use crate::history::{LockKind, Verb};

/// One check.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenCheck")]
#[schemars(with = "WrittenCheck")]
pub enum Check {
    Requests(RequestsCheck),
    NoopWrites(NoopWritesCheck),
    Lists(ListsCheck),
    Backoff(BackoffCheck),
    Lease(LeaseCheck),
    Quota(QuotaCheck),
    Object(Partials),
    Absent(Partials),
    Every(Partials),
    Count(CountCheck),
    Changes(ChangesCheck),
    Process(ProcessCheck),
    Log(LogCheck),
    Succeeds(Argv),
    /// A scenario states it beside a write. It has the form of the others only in a history.
    Refused(Refusal),
}

/// A check: exactly one of these keys, and for some `where` and `exactLists`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenCheck {
    /// How many requests, and how fast.
    requests: Option<RequestsCheck>,
    /// Writes that changed nothing.
    noop_writes: Option<NoopWritesCheck>,
    /// Whether lists arrive whole, and how large and slow they are.
    lists: Option<ListsCheck>,
    /// The gaps between failing requests grow.
    backoff: Option<BackoffCheck>,
    /// Who holds a leader-election lock, and how steadily.
    lease: Option<LeaseCheck>,
    /// What a ResourceQuota reports as used.
    quota: Option<QuotaCheck>,
    /// An object exists and has these fields: a partial object, a path, or a list of them. Each must hold.
    object: Option<OneOrMany<ObjectSource>>,
    /// No such object exists: a partial object, a path, or a list of them.
    absent: Option<OneOrMany<ObjectSource>>,
    /// All objects that have these fields meet the `where`, and there is at least one.
    every: Option<OneOrMany<ObjectSource>>,
    /// How many objects match a partial one.
    count: Option<CountCheck>,
    /// How often objects were created, deleted and updated.
    changes: Option<ChangesCheck>,
    /// Whether an operator runs, and what it uses.
    process: Option<ProcessCheck>,
    /// What an operator printed.
    log: Option<LogCheck>,
    /// This command exits with 0: at some attempt under `within`, and at every attempt under `for`.
    succeeds: Option<Argv>,
    #[schemars(skip)]
    refused: Option<Refusal>,
    /// With `object`, `absent` or `every`: this is true of the object.
    r#where: Option<Expression>,
    /// With `object`, `absent` or `every`: lists must have the same length and order. Else they are unordered subsets.
    exact_lists: bool,
}

impl TryFrom<WrittenCheck> for Check {
    type Error = Mistake;

    fn try_from(written: WrittenCheck) -> Result<Self, Mistake> {
        let condition = written.r#where.as_ref();
        let partials = |sources: Option<_>| {
            sources.map(|sources| Partials::new(sources, condition, written.exact_lists)).transpose()
        };
        let stated = [
            ("requests", written.requests.map(Self::Requests)),
            ("noopWrites", written.noop_writes.map(Self::NoopWrites)),
            ("lists", written.lists.map(Self::Lists)),
            ("backoff", written.backoff.map(Self::Backoff)),
            ("lease", written.lease.map(Self::Lease)),
            ("quota", written.quota.map(Self::Quota)),
            ("object", partials(written.object)?.map(Self::Object)),
            ("absent", partials(written.absent)?.map(Self::Absent)),
            ("every", partials(written.every)?.map(Self::Every)),
            ("count", written.count.map(Self::Count)),
            ("changes", written.changes.map(Self::Changes)),
            ("process", written.process.map(Self::Process)),
            ("log", written.log.map(Self::Log)),
            ("succeeds", written.succeeds.map(Self::Succeeds)),
        ];
        let stored = written.refused.map(|refusal| ("refused", Some(Self::Refused(refusal))));
        let check = exactly_one("check", stated.into_iter().chain(stored))?;
        let is_refined = condition.is_some() || written.exact_lists;
        if is_refined && !matches!(check, Self::Object(_) | Self::Absent(_) | Self::Every(_)) {
            return Err(Mistake::new(
                "`where` and `exactLists` go beside `object`, `absent` or `every`, or inside `count`",
            ));
        }
        Ok(check)
    }
}

with_filter! {
    /// A filter, and limits on the requests that it selects.
    pub struct RequestsCheck {
        /// At least this many.
        pub min: Option<u64>,
        /// At most this many.
        pub max: Option<u64>,
        /// At most this rate, averaged over the window.
        pub max_rate: Option<Rate>,
        /// Applies the limits to each object by itself.
        pub per_object: bool,
    }
}

with_filter! {
    /// A filter, and a limit on the writes among its requests that changed nothing.
    pub struct NoopWritesCheck {
        /// At most this many. The default is 0.
        pub max: u64,
        /// Also counts writes that moved only timestamps.
        pub ignore_timestamps: bool,
    }
}

with_filter! {
    /// A filter, and limits on the lists that it selects.
    pub struct ListsCheck {
        /// At least this many arrived whole, with every page.
        pub min_complete: Option<u64>,
        /// At most this many failed.
        pub max_failed: Option<u64>,
        /// No list is larger, over all its pages, as sent.
        pub max_bytes: Option<Size>,
        /// No list takes longer, over all its pages.
        pub max_duration: Option<Span>,
    }
}

with_filter! {
    /// A filter. The gaps between its failing requests must grow.
    pub struct BackoffCheck {}
}

macro_rules! filter_of {
    ($($check:ty),*) => {$(
        impl $check {
            /// The keys that select requests.
            pub fn filter(&self) -> Filter {
                let Self { client, verb, group, resource, subresource, namespace, name, code, .. } = self.clone();
                Filter { client, verb, group, resource, subresource, namespace, name, code }
            }
        }
    )*};
}
filter_of!(RequestsCheck, NoopWritesCheck, ListsCheck, BackoffCheck);

/// A lock, and what must hold of it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LeaseCheck {
    /// The lock object.
    pub lock: NamespacedName,
    /// What kind of object the lock is.
    #[serde(default)]
    pub lock_kind: LockKind,
    /// The operator, or the replica, that holds it and is alive.
    pub held_by: Option<Target>,
    /// At most this many changes of holder.
    pub max_transitions: Option<u64>,
    /// The longest time without a renewal.
    pub max_renew_gap: Option<Span>,
    /// No replica of the contending operators writes while it does not hold the lock.
    #[serde(default)]
    pub only_leader_writes: bool,
    /// The same for the writes to these resources alone.
    #[serde(default)]
    pub only_leader_writes_to: Patterns,
}

/// How the apiserver must refuse a write.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    /// The status, as in 422.
    pub code: Option<u16>,
    /// The server's message matches this.
    pub message: Option<LinePattern>,
}

impl Refusal {
    /// Refuses one that a typo in the object would meet, or that nothing could.
    pub fn validate(&self) -> Result<(), Mistake> {
        match (self.code, &self.message) {
            (None, None) => Err(Mistake::new("any typo in the object would pass; give a `code`, a `message`, or both")),
            (Some(..400 | 600..), _) => Err(Mistake::new("a refusal has a code from 400 to 599").under("code")),
            _ => Ok(()),
        }
    }
}

/// A ResourceQuota, and the use that it must report.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaCheck {
    /// The ResourceQuota.
    pub name: NamespacedName,
    /// A key of `spec.hard`, as in `count/configmaps`.
    pub resource: String,
    /// What `status.used` must say.
    pub used: QuotaUse,
}

/// What a quota must report.
#[derive(Clone, Debug, PartialEq)]
pub enum QuotaUse {
    /// The number of objects that really exist.
    Actual,
    Exactly(Quantity),
}

impl FromStr for QuotaUse {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        if text == "actual" {
            return Ok(Self::Actual);
        }
        text.parse().map(Self::Exactly).map_err(|_| ScalarError::QuotaUse(text.into()))
    }
}

scalar!(QuotaUse, "A quantity, or `actual`: the number of objects that really exist");

/// An operator, and what must hold of its processes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProcessCheck {
    /// An operator, one of its replicas, or a component.
    pub operator: Target,
    /// All of its replicas run; or none does.
    pub running: Option<bool>,
    /// At most this many restarts. An exit that no step or fault caused counts as one.
    pub max_restarts: Option<u64>,
    /// The most resident memory of any replica, with its children.
    pub max_memory: Option<Size>,
    /// The most cores that any replica uses, averaged over the window.
    pub max_cpu: Option<Cores>,
}

/// An amount of CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cores(pub f64);

impl FromStr for Cores {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        let cores = text.parse::<Quantity>().ok().map(|cores| cores.approximate()).filter(|cores| *cores >= 0.0);
        cores.map(Self).ok_or_else(|| ScalarError::Cores(text.into()))
    }
}

scalar!(Cores, "Cores, such as 0.5 or 250m");

/// An operator, and what it must or must not print.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogCheck {
    /// An operator, or one of its replicas.
    pub operator: Target,
    /// Some line matches this.
    pub matches: Option<LinePattern>,
    /// No line matches this.
    pub lacks: Option<LinePattern>,
}

/// A regular expression, searched for in each line.
#[derive(Clone, Debug)]
pub struct LinePattern(pub regex::Regex);

impl FromStr for LinePattern {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        regex::Regex::new(text).map(Self).map_err(|cause| ScalarError::Pattern { text: text.into(), cause })
    }
}

scalar!(LinePattern, "A regular expression");

impl Check {
    /// The check's filter, if it selects requests.
    pub fn filter(&self) -> Option<Filter> {
        match self {
            Self::Requests(check) => Some(check.filter()),
            Self::NoopWrites(check) => Some(check.filter()),
            Self::Lists(check) => Some(check.filter()),
            Self::Backoff(check) => Some(check.filter()),
            _ => None,
        }
    }

    /// The check's key in a scenario.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Requests(_) => "requests",
            Self::NoopWrites(_) => "noopWrites",
            Self::Lists(_) => "lists",
            Self::Backoff(_) => "backoff",
            Self::Lease(_) => "lease",
            Self::Quota(_) => "quota",
            Self::Object(_) => "object",
            Self::Absent(_) => "absent",
            Self::Every(_) => "every",
            Self::Count(_) => "count",
            Self::Changes(_) => "changes",
            Self::Process(_) => "process",
            Self::Log(_) => "log",
            Self::Succeeds(_) => "succeeds",
            Self::Refused(_) => "refused",
        }
    }

    /// Its partial objects.
    pub fn partials(&self) -> &[Partial] {
        match self {
            Self::Object(partials) | Self::Absent(partials) | Self::Every(partials) => partials.all(),
            Self::Count(count) => std::slice::from_ref(&count.partial),
            _ => &[],
        }
    }

    /// Whether it knows only what was watched for it, and so cannot look back to before it was stated.
    pub fn watches_objects(&self) -> bool {
        !self.partials().is_empty() || matches!(self, Self::Quota(_) | Self::Changes(_))
    }

    /// The command that it runs.
    pub fn command(&self) -> Option<&Argv> {
        if let Self::Succeeds(argv) = self { Some(argv) } else { None }
    }

    /// The first of its keys that says what must not happen, and so holds of an empty window.
    pub fn ceiling(&self) -> Option<&'static str> {
        self.conditions().into_iter().find_map(|(key, given)| (given && !is_floor(key)).then_some(key))
    }

    /// Each key that states a condition, and whether it is given.
    fn conditions(&self) -> Vec<(&'static str, bool)> {
        match self {
            Self::Requests(check) => {
                vec![("min", check.min.is_some()), ("max", check.max.is_some()), ("maxRate", check.max_rate.is_some())]
            }
            Self::Lists(check) => vec![
                ("minComplete", check.min_complete.is_some()),
                ("maxFailed", check.max_failed.is_some()),
                ("maxBytes", check.max_bytes.is_some()),
                ("maxDuration", check.max_duration.is_some()),
            ],
            Self::Lease(check) => vec![
                ("heldBy", check.held_by.is_some()),
                ("maxTransitions", check.max_transitions.is_some()),
                ("maxRenewGap", check.max_renew_gap.is_some()),
                ("onlyLeaderWrites", check.only_leader_writes),
                ("onlyLeaderWritesTo", !check.only_leader_writes_to.is_any()),
            ],
            Self::Process(check) => vec![
                ("running", check.running.is_some()),
                ("maxRestarts", check.max_restarts.is_some()),
                ("maxMemory", check.max_memory.is_some()),
                ("maxCpu", check.max_cpu.is_some()),
            ],
            Self::Log(check) => vec![("matches", check.matches.is_some()), ("lacks", check.lacks.is_some())],
            Self::Changes(check) => {
                let limits = |mutation: Mutation| mutation.keys().into_iter().zip(check.limits(mutation));
                Mutation::ALL.into_iter().flat_map(limits).map(|(key, limit)| (key, limit.is_some())).collect()
            }
            Self::NoopWrites(_)
            | Self::Backoff(_)
            | Self::Quota(_)
            | Self::Object(_)
            | Self::Absent(_)
            | Self::Every(_)
            | Self::Count(_)
            | Self::Succeeds(_)
            | Self::Refused(_) => {
                vec![(self.key(), true)]
            }
        }
    }

    /// Refuses a check that could not fail, or could not pass.
    pub fn validate(&self) -> Result<(), Mistake> {
        let filter = self.filter().unwrap_or_default();
        filter.validate().map_err(|mistake| mistake.under(self.key()))?;
        match self {
            Self::Count(count) => count.partial.validate().map_err(|mistake| mistake.under("object")),
            Self::Changes(changes) => changes.validate(),
            _ => self.partials().iter().try_for_each(Partial::validate),
        }
        .map_err(|mistake| mistake.under(self.key()))?;
        let allows = |verb| {
            let request = crate::history::Request { verb, ..Default::default() };
            Filter { verb: filter.verb.clone(), ..Filter::default() }.selects(&request)
        };
        let conditions = self.conditions();
        let message = match self {
            _ if !conditions.iter().any(|(_, given)| *given) => {
                let keys: Vec<_> = conditions.iter().map(|(key, _)| *key).collect();
                format!("this check could not fail; give at least one of: {}", keys.join(", "))
            }
            Self::Requests(RequestsCheck { min: Some(0), .. })
            | Self::Lists(ListsCheck { min_complete: Some(0), .. })
                if self.ceiling().is_none() =>
            {
                "a minimum of 0 could not fail; to forbid requests, use `max: 0`".into()
            }
            Self::Requests(RequestsCheck { min: Some(min), max: Some(max), .. }) if min > max => {
                format!("`min` ({min}) is above `max` ({max})")
            }
            Self::NoopWrites(_) if !allows(Verb::Update) && !allows(Verb::Patch) => {
                "only an update or a patch can be a no-op; change `verb`, or leave it out".into()
            }
            Self::Lists(_) if !allows(Verb::List) && !allows(Verb::Watch) => {
                "`verb` selects no list; leave it out".into()
            }
            Self::Quota(QuotaCheck { used: QuotaUse::Actual, resource, .. })
                if counted_resource(resource).is_none() =>
            {
                format!("`{resource}` is not a count of objects, so give `used` as a quantity")
            }
            Self::Every(partials) if partials.all().iter().any(|partial| partial.condition.is_none()) => {
                "`every` only selects objects; put what they must meet in a `where` beside it".into()
            }
            Self::Succeeds(argv) if argv.0.is_empty() => "`succeeds` needs a program".into(),
            Self::Refused(_) => "`refused` goes beside an `apply`, `patch`, `patchStatus` or `delete`".into(),
            _ => return Ok(()),
        };
        Err(Mistake::new(message).under(self.key()))
    }
}

fn is_floor(key: &str) -> bool {
    const STATES: [&str; 7] = ["quota", "object", "absent", "every", "count", "succeeds", "refused"];
    key.starts_with("min") || matches!(key, "heldBy" | "running" | "matches") || STATES.contains(&key)
}

/// The plural that a quota key counts, and its group if the key tells. `None` for amounts such as `requests.cpu`.
pub fn counted_resource(key: &str) -> Option<(&str, Option<&str>)> {
    const CORE: [&str; 7] = [
        "configmaps",
        "persistentvolumeclaims",
        "pods",
        "replicationcontrollers",
        "resourcequotas",
        "secrets",
        "services",
    ];
    match key.split_once('/') {
        Some(("count", counted)) => {
            Some(counted.split_once('.').map_or((counted, Some("")), |(plural, group)| (plural, Some(group))))
        }
        Some((domain, _)) if domain.starts_with("requests.") || domain.starts_with("limits.") => None,
        Some((domain, _)) if domain.ends_with(".storage.k8s.io") => None,
        // As in OpenShift's `openshift.io/imagestreams`.
        Some((_, plural)) => Some((plural, None)),
        None => CORE.contains(&key).then_some((key, Some(""))),
    }
}
