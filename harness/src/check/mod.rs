//! Checks: pure functions from a history to a verdict.

mod backoff;
mod conclusion;
mod evidence;
mod judgement;
mod lease;
mod lists;
mod lock;
mod log;
mod noop;
mod object;
mod process;
mod quota;
mod requests;
mod state;
mod subset;
#[cfg(test)]
mod tests;
mod wording;

pub use conclusion::{is_sound_so_far, results};
pub use judgement::Judgement;
pub use lists::{Fate, List, assemble};
pub use lock::LockHistory;
pub use noop::is_noop;
pub use wording::by_object;

pub use crate::history::{Demand, Frame};
use crate::{
    history::{History, Watched},
    scenario::{Check, CountCheck, LeaseCheck},
};

/// Judges one check.
pub fn judge(check: &Check, history: &History, frame: &Frame) -> Judgement {
    let judgement = match check {
        Check::Requests(check) => requests::judge(check, history, frame),
        Check::NoopWrites(check) => noop::judge(check, history, frame),
        Check::Lists(check) => lists::judge(check, history, frame),
        Check::Backoff(check) => backoff::judge(check, history, frame),
        Check::Lease(check) => lease::judge(check, history, frame),
        Check::Quota(check) => quota::judge(check, history, frame),
        Check::Object(expected) => object::judge_present(expected, history, frame),
        Check::Absent(expected) => object::judge_absent(expected, history, frame),
        Check::Count(check) => object::judge_count(check, history, frame),
        Check::Process(check) => process::judge(check, history, frame),
        Check::Log(check) => log::judge(check, history, frame),
    };
    let unknown = |filter| evidence::unmentioned(&filter, history).or_else(|| evidence::unserved(&filter, history));
    match check.filter().and_then(unknown) {
        Some(reason) if !judgement.exceeded => judgement.overruled(reason),
        _ => evidence::allow_for_stalls(judgement, check.ceiling().is_some(), history, frame.window),
    }
}

/// Whether `check` names a resource that the history does not know to be served.
pub fn names_unserved(check: &Check, history: &History) -> bool {
    check.filter().is_some_and(|filter| evidence::unserved(&filter, history).is_some())
}

/// What the harness must watch for `check`.
pub fn subjects(check: &Check, namespace: &str) -> Vec<Watched> {
    match check {
        Check::Object(object) | Check::Absent(object) | Check::Count(CountCheck { object, .. }) => {
            vec![object::subject(object, namespace)]
        }
        Check::Quota(check) => quota::subjects(check),
        Check::Lease(LeaseCheck { lock, lock_kind: kind, .. }) => {
            vec![Watched::named(kind.api_version(), &format!("{kind:?}"), &lock.namespace, &lock.name)]
        }
        _ => Vec::new(),
    }
}
