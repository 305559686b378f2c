//! What happened in a run: typed events on one monotonic clock, and their JSON-lines store.

mod event;
mod name;
mod observation;
mod process;
mod recorder;
mod redact;
mod request;
mod store;
mod time;
mod verdict;

use std::collections::BTreeSet;

pub use event::{AUDIT_LOG, Event, FaultId, FaultRecord, Header, ServedResource, Side, Software, StepRecord};
pub use name::{Name, Names};
pub use observation::{LockKind, LockRecord, Observation, ObservedObject, Seen, Subject};
pub use process::{CONTROLLER_MANAGER, Change, LogLine, ProcessEvent, Replica, Sample, is_component};
pub use recorder::Recorder;
pub use redact::REDACTED;
pub use request::{Effect, ListEnd, ListPart, Outcome, PageToken, Reply, Request, RequestId, Verb};
pub use store::{FORMAT, HISTORY_FILE, StoreError, load};
pub use time::{Interval, Time, seconds};
pub use verdict::{CheckResult, Measured, Verdict};

/// The events of a run, gathered by kind. Each list is in the order of recording.
#[derive(Debug, Default)]
pub struct History {
    /// Which run this is.
    pub header: Header,
    /// The latest moment that any event names.
    pub latest: Time,
    /// Whether the run reached its end, rather than being killed.
    pub finished: bool,
    /// Every program that took part.
    pub software: Vec<Software>,
    /// API requests, in the order of time; a [`RequestId`] is an index here.
    pub requests: Vec<Request>,
    /// Starts, exits and pauses of operators and components.
    pub processes: Vec<ProcessEvent>,
    /// Memory and CPU samples.
    pub samples: Vec<Sample>,
    /// What operators printed.
    pub logs: Vec<LogLine>,
    /// Operators that printed more than a history keeps, and from when.
    pub log_overflows: Vec<(Name, Time)>,
    /// Versions of leader-election locks.
    pub locks: Vec<LockRecord>,
    /// What the harness saw of the objects that checks name.
    pub observations: Vec<Observation>,
    /// Resources that discovery listed at some time.
    pub served: BTreeSet<ServedResource>,
    /// The steps begun so far.
    pub steps: Vec<StepRecord>,
    /// API faults; a [`FaultId`] is an index here.
    pub faults: Vec<FaultRecord>,
    /// Times when the machine did not run the harness.
    pub stalls: Vec<Interval>,
    /// Verdicts, and the reasons why a run could not go on.
    pub checks: Vec<CheckResult>,
    names: Names,
}

impl History {
    /// The requests that arrived in `window`.
    pub fn requests_in(&self, window: Interval) -> &[Request] {
        let until = &self.requests[..self.requests.partition_point(|request| request.at <= window.to)];
        &until[until.partition_point(|request| request.at < window.from)..]
    }

    /// How much of `window` the machine spent stalled.
    pub fn stalled_in(&self, window: Interval) -> std::time::Duration {
        self.stalls.iter().map(|stall| stall.overlap(window)).sum()
    }

    /// Adds one event. One that refers to an unknown request or fault is dropped.
    pub fn push(&mut self, event: Event) {
        self.latest = self.latest.max(event.at());
        match event {
            Event::Header(header) => self.header = *header,
            Event::Software(software) if self.software.contains(&software) => {}
            Event::Software(software) => self.software.push(software),
            Event::Request(mut request) => {
                request.share_names(&mut self.names);
                self.requests.push(request);
            }
            Event::Reply { request, reply } => {
                if let Some(request) = self.requests.get_mut(request.0) {
                    request.reply = Some(reply);
                }
            }
            // The start of a Pod's container is learnt a moment after the fact.
            Event::Process(change) => {
                let after = self.processes.iter().rposition(|other| other.at <= change.at);
                self.processes.insert(after.map_or(0, |index| index + 1), change);
            }
            Event::Sample(sample) => self.samples.push(sample),
            Event::Log(line) => self.logs.push(line),
            Event::LogOverflow { at, operator } => self.log_overflows.push((operator, at)),
            Event::Lock(record) => self.locks.push(record),
            Event::Observation(observation) => self.observations.push(observation),
            Event::Served { resources } => self.served.extend(resources),
            Event::StepBegan(step) => self.steps.push(step),
            Event::StepEnded { at } => {
                if let Some(step) = self.steps.iter_mut().rev().find(|step| step.ended.is_none()) {
                    step.ended = Some(at);
                }
            }
            Event::FaultInjected(fault) => self.faults.push(fault),
            Event::FaultFired { at, fault, .. } => {
                if let Some(fault) = self.faults.get_mut(fault.0) {
                    fault.firings.push(at);
                }
            }
            Event::FaultCleared { at, fault } => {
                if let Some(fault) = self.faults.get_mut(fault.0) {
                    fault.cleared.get_or_insert(at);
                }
            }
            Event::Stall(interval) => self.stalls.push(interval),
            Event::Check(result) => self.checks.push(result),
            Event::End { .. } => self.finished = true,
        }
    }
}

impl FromIterator<Event> for History {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut history = Self::default();
        events.into_iter().for_each(|event| history.push(event));
        history
    }
}

/// For `skip_serializing_if`: a history leaves defaults out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
