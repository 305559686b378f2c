//! Finding bugs with no scenario written.
//!
//! A [`Subject`] is an operator, or several that work as one, its set-up and its workload, which is cut into *acts*. Three healthy *reference runs* take
//! the acts, and what they agree on is the operator's *habits*: what it reads and writes, and the state after each act.
//! Each [`Kind`] turns the habits into *trials*: ordinary scenarios, made with the builders, that disturb the operator once
//! and expect the healthy state. A trial that fails is saved up to the step that failed, and it is a *finding* if that file
//! fails again on a new cluster.

mod attempt;
mod baseline;
mod campaign;
mod filler;
mod habits;
mod kind;
mod locks;
mod reference;
mod results;
mod settings;
mod setup;
mod state;
mod subject;
mod trials;
mod workload;

pub use self::{
    baseline::Baseline,
    kind::Kind,
    results::{Probed, Status},
    settings::Settings,
    setup::{Form, Setup},
    subject::Subject,
};
