//! The trials that an operator's habits call for, each an ordinary scenario.
//!
//! A kind is one function from a [`Context`] to its trials. It writes each with a [`Script`], which knows the acts and the
//! healthy state after each, so a kind says only how it disturbs the operator and what else it expects.

mod api;
mod lease;
mod load;
mod script;
#[cfg(test)]
mod tests;
mod trial;
mod writes;

pub use self::trial::{Context, Meaning, Purpose, Skipped, Trial, Veto};
use self::{script::Script, trial::Planned};
use super::kind::Kind;

/// A healthy run, judged as the trials are. What fails here cannot be blamed on a fault.
pub fn control(context: &Context<'_>) -> Trial {
    Script::new(context, None, "control", "With no fault at all").finish()
}

/// The trials of one kind.
pub fn of(kind: Kind, context: &Context<'_>) -> Vec<Planned> {
    match kind {
        Kind::IdleWrites => vec![Ok(load::idle(context))],
        Kind::Outage => api::outages(context),
        Kind::Watch => api::watches(context),
        Kind::Backoff => api::errors(context),
        Kind::Discovery => api::hidden_groups(context),
        Kind::Lease => lease::depositions(context),
        Kind::Scale => load::crowds(context),
        Kind::Crash | Kind::LostReply => writes::interruptions(context, kind),
    }
}
