//! Finding bugs with no scenario written.
//!
//! A [`Subject`] is an operator, or several that work as one, with its set-up and its workload, which is cut into *acts*.
//! Three healthy *reference runs* take the acts, and what they agree on is the operator's *habits*: what it reads and
//! writes, and the state after each act. Each [`Kind`](kind::Kind) turns the habits into *trials*: ordinary scenarios, made
//! with the builders, that disturb the operator once and expect the healthy state. A trial that fails, or whose history has
//! a *sign* of harm, is saved up to the check that shows it. It is a *finding* if that file fails on a new cluster.

mod attempt;
mod baseline;
mod campaign;
mod excuses;
mod kind;
mod learning;
mod offence;
mod results;
mod settings;
mod setup;
mod shipped;
mod signs;
mod subject;
mod survey;
mod trials;
mod workload;

pub use self::{
    baseline::Baseline,
    learning::reference::LearnError,
    results::{Bug, Listed, Probed, Status, TrialResult},
    settings::{Choice, Settings},
    setup::{Form, Setup},
    subject::Subject,
};
