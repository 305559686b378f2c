//! The trials that an operator's habits call for, each an ordinary scenario.

mod api;
mod lease;
mod load;
mod script;
mod writes;

use std::collections::HashMap;

use serde_json::{Map, Value};

use self::script::Script;
use super::{Kind, Settings, habits::Habits, subject::Subject};

/// What trials are made from.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub subject: &'a Subject,
    pub habits: &'a Habits,
    pub settings: &'a Settings,
}

/// A scenario that disturbs the operator in one way.
#[derive(Clone, Debug)]
pub struct Trial {
    /// `None` for the control, which disturbs nothing.
    pub kind: Option<Kind>,
    pub name: String,
    /// What was done, as the start of a sentence.
    pub situation: String,
    /// What the failure of each check means, where it is not a difference in state.
    pub complaints: HashMap<String, &'static str>,
    /// Keys to change in the operator.
    pub operator: Value,
    pub vars: Map<String, Value>,
    pub steps: Vec<Value>,
    /// The number of steps up to and with the first disturbance.
    pub disturbed_from: usize,
    pub veto: Veto,
}

/// What the history may show that makes a failure no finding.
#[derive(Clone, Debug)]
pub enum Veto {
    None,
    /// The gaps between the requests that this filter selects grew, though they are still short.
    BackedOff(Value),
    /// The operator wrote to the objects that were meant to be unrelated.
    Related,
    /// It ended by itself in a trial that does not restart it.
    Exited,
}

/// A trial that does not apply to this operator.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub kind: Kind,
    pub name: String,
    pub reason: String,
}

impl Skipped {
    fn all(kind: Kind, reason: impl Into<String>) -> Vec<Planned> {
        vec![Err(Self { kind, name: kind.to_string(), reason: reason.into() })]
    }
}

pub type Planned = Result<Trial, Skipped>;

const UNANSWERED: &str = "The operator answers no part of the workload with a write, so there is nothing to miss.";

impl Context<'_> {
    /// A healthy run, judged as the trials are. What fails here cannot be blamed on a fault.
    pub fn control(&self) -> Trial {
        Script::new(self, None, "control", "With no fault at all").finish()
    }

    pub fn trials(&self, kind: Kind) -> Vec<Planned> {
        match kind {
            Kind::IdleWrites => vec![Ok(load::idle(self))],
            Kind::Outage => api::outages(self),
            Kind::Watch => api::watches(self),
            Kind::Backoff => api::errors(self),
            Kind::Discovery => api::hidden_groups(self),
            Kind::Lease => lease::depositions(self),
            Kind::Scale => load::crowds(self),
            Kind::Crash | Kind::LostReply => writes::interruptions(self, kind),
        }
    }
}
