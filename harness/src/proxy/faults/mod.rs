//! API faults: which request meets which, and the replies that they make up.

pub mod discovery;
mod rules;
pub mod status;

pub use rules::{Decision, Rules, WatchOrder, WatchTicket};
