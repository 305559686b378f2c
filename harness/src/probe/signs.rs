//! Signs of harm, which any trial may show on its way to a healthy state.
//!
//! They are looked for in the history of a trial that has ended. Each comes as a [`Claim`] that the same run would fail, so
//! that a sign is confirmed, and saved as a scenario, like any other finding. The name of the claim tells one sign from
//! another across trials.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    learning::{
        rights::Right,
        tally::{Resource, Tally, changed_something},
    },
    offence::Offence,
    trials::{Claim, Context, Heed, Meaning, Trial},
};
use crate::{
    history::{History, Request, Verb},
    scenario::build::{Check, Filter},
};

/// As Go, Rust and C programs, and client-go's handler, announce one.
const PANIC: &str = "panic: |Observed a panic|panicked at|fatal error: |SIGSEGV";
static PANICS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PANIC).ok());
/// More of one thing than a backoff from 5 ms makes in an hour.
const STORM: u64 = 20;
const DENIAL: &str = "denied/";

const LOOK_FIRST: &str = "Look for what exists before making it, and replace an object only if it cannot be updated.";
const REMAKES: Offence = Offence::harm("it created more than in a healthy run", LOOK_FIRST);
const DELETES: Offence = Offence::harm("it deleted more than in a healthy run", LOOK_FIRST);
const RENEWS: Offence = Offence::harm(
    "it made the content of a Secret anew",
    "Generate a password or a key only if the apiserver says that the Secret is not there.",
);
const CRASHES: Offence =
    Offence::harm("it panicked", "Handle the error, or the missing value, that the stack trace shows.");
const INVALID: Offence = Offence::harm(
    "it sent what the apiserver refused as invalid",
    "Leave immutable fields alone or replace the object, and refuse in the schema what cannot be carried out.",
);
const GRANT: &str = "Grant the right in the shipped role, or drop the request.";
const DENIED: Offence = Offence::harm("it made requests that were forbidden", GRANT);
const DOES_WITHOUT: Offence =
    Offence::waste("it asked once for a list or watch that is forbidden, and did without", GRANT);
const COLLIDES: Offence =
    Offence::waste("it ran into a storm of conflicts", "Read the object again before a retry, or patch it.");
const REPEATS: Offence =
    Offence::waste("it repeated events", "Send an event when something changes, and not at each reconcile.");
const CHURNS: Offence = Offence::harm(
    "it changed one spec over and over, so that its generation climbed",
    "Build the same spec each time, with the server's defaults in mind, and write it only if it differs.",
);

/// The signs that a run with no fault has.
#[derive(Clone, Debug, Default)]
pub struct Known(BTreeSet<String>);

impl Known {
    pub fn of(signs: &[Claim]) -> Self {
        Self(signs.iter().map(|sign| sign.name.clone()).collect())
    }

    /// Whether a trial reports `sign`.
    pub fn is_heeded(&self, sign: &Claim, heed: Heed, context: &Context<'_>) -> bool {
        match heed {
            Heed::None => false,
            Heed::New => !self.0.contains(&sign.name),
            Heed::Known => self.0.contains(&sign.name) && !is_of_rights(&sign.name, context),
            Heed::Denials => is_of_rights(&sign.name, context),
        }
    }

    /// Those that are not left to the `rbac` trial.
    pub fn beyond_rights(&self, context: &Context<'_>) -> Vec<&str> {
        self.0.iter().map(String::as_str).filter(|name| !is_of_rights(name, context)).collect()
    }
}

fn is_of_rights(sign: &str, context: &Context<'_>) -> bool {
    context.habits.rights.is_some() && sign.starts_with(DENIAL)
}

/// The signs in the `history` of `trial`.
pub fn of(context: &Context<'_>, trial: &Trial, history: &History) -> Vec<Claim> {
    let requests = history.requests.iter().filter(|request| context.subject.includes(&request.client)).collect();
    let mut search = Search { context, requests, signs: Vec::new() };
    search.panics(history);
    search.refusals();
    if let Some(lives) = trial.lives {
        // The habits spell the run's own namespace as a var.
        let is_lock = |request: &Request| {
            let mut locks = context.habits.locks.iter();
            locks.any(|lock| *lock.name == *request.name && *lock.kind.resource() == *request.resource)
        };
        let tally = Tally::of(search.requests.iter().copied(), is_lock);
        search.excesses(&tally, lives);
        search.storms(&tally, lives);
    }
    search.signs
}

struct Search<'a> {
    context: &'a Context<'a>,
    /// Those of the operators.
    requests: Vec<&'a Request>,
    signs: Vec<Claim>,
}

impl<'a> Search<'a> {
    fn add(&mut self, name: String, offence: Offence, check: impl Into<Check>) {
        self.signs.push(Claim { name, meaning: Meaning::Sign(offence), check: check.into() });
    }

    fn count(&self, counts: impl Fn(&Request) -> bool) -> u64 {
        self.requests.iter().filter(|request| counts(request)).count() as u64
    }

    /// The operators' requests for one resource.
    fn to(&self, (group, resource): &Resource) -> Filter {
        self.context.subject.clients().group(if group.is_empty() { "core" } else { group }).resource(&**resource)
    }

    fn panics(&mut self, history: &History) {
        let subject = self.context.subject;
        for operator in &subject.operators {
            let mut lines = history.logs.iter().filter(|line| *line.replica.name == **operator);
            if lines.any(|line| PANICS.as_ref().is_some_and(|panic| panic.is_match(&line.text))) {
                let name = format!("panics/{}", subject.tag(operator));
                self.add(name.trim_end_matches('/').into(), CRASHES, Check::log_lacks(operator, PANIC));
            }
        }
    }

    /// A check sees only a status, so its limit leaves room for the harmless refusals that have the same.
    fn refusals(&mut self) {
        let mut offending: BTreeMap<_, u64> = BTreeMap::new();
        for (position, request) in self.requests.iter().enumerate().filter(|(_, one)| !one.resource.is_empty()) {
            if is_invalid(request) || is_denied(request, &self.requests[position..]) {
                *offending.entry(sort_of(request)).or_default() += 1;
            }
        }
        for (sort, count) in offending {
            let harmless = self.count(|request| sort_of(request) == sort) - count;
            let (code, verb, resource, subresource) = sort;
            let target = format!("{verb}/{}/{subresource}", resource.1);
            let (prefix, offence) = match code {
                // A client that needs one tries again and again.
                403 if count == 1
                    && matches!(verb, "list" | "watch")
                    && self.context.habits.answered().next().is_some() =>
                {
                    (DENIAL, DOES_WITHOUT)
                }
                403 => (DENIAL, DENIED),
                _ => ("invalid/", INVALID),
            };
            let filter = self.to(&resource).verb(verb).subresource(subresource).code(code);
            self.add(
                format!("{prefix}{}", target.trim_end_matches('/')),
                offence,
                Check::requests(filter).max(harmless),
            );
        }
    }

    /// What was done more often than `lives` healthy runs do it.
    fn excesses(&mut self, tally: &Tally, lives: u64) {
        let habits = self.context.habits;
        let excess = |count: u64, healthy: Option<&u64>| count.saturating_sub(healthy.copied().unwrap_or(0) * lives);
        let is_to = |request: &Request, (group, resource): &Resource| {
            (&request.group, &request.resource) == (group, resource) && request.subresource.is_empty()
        };
        for (resource, count) in &tally.creates {
            let excess = excess(*count, habits.tally.creates.get(resource));
            if excess > 0 {
                let counted = self.count(|one| is_to(one, resource) && one.code() == Some(201));
                let creates = self.to(resource).verb("write").subresource("").code(201);
                self.add(format!("creates/{}", resource.1), REMAKES, Check::requests(creates).max(counted - excess));
            }
        }
        for (resource, count) in &tally.deletes {
            let excess = excess(*count, habits.tally.deletes.get(resource));
            if excess > 0 {
                let counted = self.count(|one| is_to(one, resource) && one.verb == Verb::Delete && one.accepted());
                let deletes = self.to(resource).verb("delete").code(200).code(202);
                let limit = counted.saturating_sub(excess);
                self.add(format!("deletes/{}", resource.1), DELETES, Check::requests(deletes).max(limit));
            }
        }
        for (name, count) in &tally.renewals {
            let excess = excess(*count, habits.tally.renewals.get(name));
            if let Some(secret) = habits.find("secrets", name).filter(|_| excess > 0) {
                let renewals = secret.changes().field("data").max_updates(count - excess);
                self.add(format!("renews/{}", secret.label), RENEWS, renewals);
            }
        }
    }

    fn storms(&mut self, tally: &Tally, lives: u64) {
        let edits = |filter: Filter| filter.verb("update").verb("patch");
        let is_edit = |request: &Request| matches!(request.verb, Verb::Update | Verb::Patch);
        for resource in self.stormy(|one| is_edit(one) && one.code() == Some(409)) {
            let conflicts = Check::requests(edits(self.to(&resource)).code(409)).per_object().max(STORM);
            self.add(format!("conflicts/{}", resource.1), COLLIDES, conflicts);
        }
        let changes_spec = |request: &Request| {
            let paths = request.detail().map(|detail| &detail.changed[..]).unwrap_or_default();
            changed_something(request) && paths.iter().any(|path| path.starts_with("spec"))
        };
        for resource in self.stormy(|one| is_edit(one) && changes_spec(one) && *one.resource != *"leases") {
            let writes = Check::requests(edits(self.to(&resource)).subresource("")).per_object().max(STORM);
            self.add(format!("generation/{}", resource.1), CHURNS, writes);
        }
        let events = self.context.subject.clients().verb("write").resource("events");
        let most = STORM + 2 * lives * self.context.habits.tally.events;
        if !self.stormy(|one| one.verb.is_write() && *one.resource == *"events" && !one.name.is_empty()).is_empty() {
            self.add("repeats-events".into(), REPEATS, Check::requests(events).per_object().max(STORM));
        } else if tally.events > most {
            self.add("repeats-events".into(), REPEATS, Check::requests(events).max(most));
        }
    }

    /// The resources of which one object got a storm of such requests.
    fn stormy(&self, counts: impl Fn(&Request) -> bool) -> BTreeSet<Resource> {
        let mut by_object: BTreeMap<_, u64> = BTreeMap::new();
        for request in self.requests.iter().filter(|request| counts(request)) {
            *by_object.entry((resource_of(request), &request.namespace, &request.name)).or_default() += 1;
        }
        by_object.into_iter().filter(|(_, count)| *count > STORM).map(|((resource, ..), _)| resource).collect()
    }
}

fn resource_of(request: &Request) -> Resource {
    (request.group.clone(), request.resource.clone())
}

/// Its status, verb, resource and subresource.
fn sort_of(request: &Request) -> (u16, &'static str, Resource, &str) {
    (request.code().unwrap_or_default(), request.verb.as_str(), resource_of(request), &request.subresource)
}

fn message(request: &Request) -> &str {
    request.detail().map_or("", |detail| &detail.message)
}

/// A JSON patch whose `test` fails gets a 422 too, which is a conflict by another name.
fn is_invalid(request: &Request) -> bool {
    request.code() == Some(422) && request.verb.is_write() && message(request).contains("is invalid")
}

/// A namespace that is being deleted takes nothing new, and a role that was just made takes a moment to count.
fn is_denied(request: &Request, later: &[&Request]) -> bool {
    let is_granted = |other: &&Request| {
        other.accepted() && other.namespace == request.namespace && Right::needed_by(other) == Right::needed_by(request)
    };
    request.code() == Some(403) && !message(request).contains("being terminated") && !later.iter().any(is_granted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        history::{Detail, Effect, Reply},
        probe::trials::{self, tests},
    };

    fn request(verb: Verb, resource: &str, code: u16, message: &str) -> Request {
        let detail = Detail { message: message.into(), changed: ["spec.replicas".into()].into(), ..Detail::default() };
        let effect = (code < 300).then_some(Effect::Changed);
        let reply = Some(Reply { code, effect, detail: Some(detail.into()), ..Reply::default() });
        Request { client: "op".into(), verb, resource: resource.into(), name: "a".into(), reply, ..Request::default() }
    }

    /// Healthy runs create one Pod, and delete nothing.
    fn signs(requests: Vec<Request>) -> Vec<String> {
        let (subject, settings) = tests::given(&[]);
        let mut habits = tests::habits(&subject);
        habits.tally.creates.insert(("".into(), "pods".into()), 1);
        let context = Context { subject: &subject, habits: &habits, settings: &settings };
        let mut history = History::default();
        history.requests = requests;
        of(&context, &trials::control(&context), &history).into_iter().map(|sign| sign.name).collect()
    }

    #[test]
    fn a_sign_begins_just_past_what_is_healthy() {
        let cases = [
            (request(Verb::Create, "pods", 201, ""), 1, "creates/pods"),
            (request(Verb::Delete, "pods", 200, ""), 0, "deletes/pods"),
            (request(Verb::Update, "pods", 422, "Pod a is invalid"), 0, "invalid/update/pods"),
            (request(Verb::Get, "pods", 403, "forbidden"), 0, "denied/get/pods"),
            (request(Verb::Update, "pods", 409, ""), 20, "conflicts/pods"),
            (request(Verb::Update, "pods", 200, ""), 20, "generation/pods"),
            (request(Verb::Patch, "events", 404, ""), 20, "repeats-events"),
        ];
        for (request, healthy, sign) in cases {
            assert_eq!(signs(vec![request.clone(); healthy]), [""; 0], "{sign}");
            assert_eq!(signs(vec![request; healthy + 1]), [sign]);
        }
    }

    #[test]
    fn a_refusal_that_is_no_fault_of_the_operator_is_no_sign() {
        let harmless = vec![
            request(Verb::Create, "secrets", 403, "namespace a is being terminated"),
            request(Verb::Patch, "pods", 422, "the server rejected our request"),
            request(Verb::Get, "pods", 403, "forbidden"),
            request(Verb::Get, "pods", 200, ""),
            Request { client: "first".into(), ..request(Verb::Delete, "pods", 200, "") },
        ];
        assert_eq!(signs(harmless), [""; 0]);
    }
}
