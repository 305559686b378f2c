//! What a trial is: the steps of a scenario and, beside them, what the probe must know to read its results. The name of a
//! check is for people and for baselines, and only finds its [`Purpose`].

use std::collections::HashMap;

use crate::{
    probe::{
        habits::Habits,
        kind::Kind,
        settings::Settings,
        subject::{Subject, Variation},
    },
    scenario::build::Step,
};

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
    pub variation: Variation,
    pub steps: Vec<Step>,
    /// Every check of the steps, by its name.
    pub purposes: HashMap<String, Purpose>,
    /// The first step that disturbs the operator.
    pub disturbance: Option<Disturbance>,
    pub veto: Veto,
}

/// What a check stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose {
    /// The index of its step.
    pub step: usize,
    pub meaning: Meaning,
}

/// What the failure of a check says of the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The cluster is not as a healthy run leaves it.
    State,
    /// It behaved badly on the way, as in "it kept writing".
    Conduct(&'static str),
}

impl Meaning {
    /// The clause that a finding has for it.
    pub fn complaint(self) -> &'static str {
        match self {
            Self::State => "it did not bring about the state of a healthy run",
            Self::Conduct(complaint) => complaint,
        }
    }
}

/// A step that disturbs the operator.
#[derive(Clone, Copy, Debug)]
pub struct Disturbance {
    /// Its index.
    pub step: usize,
    /// Whether it injects a fault, which disturbs nothing unless it fires.
    pub is_fault: bool,
}

/// What the history may show that overrules the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Veto {
    None,
    /// The gaps between the requests that a failed check counted grew, though they are still short.
    BackedOff,
    /// The operator wrote to the objects that were meant to be unrelated.
    Related,
    /// It ended by itself in a trial that does not restart it.
    Exited,
    /// An optional fault never fired, so the trial is skipped for this reason.
    Unfired(&'static str),
}

/// A trial that does not apply to this operator.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub kind: Kind,
    pub name: String,
    pub reason: String,
}

impl Skipped {
    /// In place of all the trials of `kind`.
    pub fn all(kind: Kind, reason: impl Into<String>) -> Vec<Planned> {
        vec![Err(Self { kind, name: kind.to_string(), reason: reason.into() })]
    }
}

/// A trial, or why there is none.
pub type Planned = Result<Trial, Skipped>;
