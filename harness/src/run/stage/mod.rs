//! The live part of a run: its cluster, proxy and operators, and the steps that act on them.
//!
//! `state` has all that a [`Stage`] holds, and each other file adds the methods for one job. The stage acts and records.
//! It asks `check` for every verdict, and keeps nothing that bears on one out of the history.

mod attempts;
mod boot;
mod components;
mod deploy;
mod error;
mod faults;
mod follower;
mod forward;
mod guests;
mod judging;
mod observer;
mod operators;
mod paging;
mod readiness;
mod reading;
mod rendering;
mod serving;
mod source;
mod stalls;
mod state;
mod steps;
mod survey;
mod tracker;

pub use boot::{Fate, Prepared, Provisions};
pub use error::StepError;
pub use guests::Guest;
pub(super) use rendering::render;
pub use state::Stage;
