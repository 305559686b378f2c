//! The judge: pure functions from a history to a verdict.
//!
//! A check is judged in three passes. Its own file in `kinds` measures the window, and says whether the limits were
//! kept. `evidence` then asks whether a broken operator, a typo or a blind harness could have left the same history, and
//! overrules the verdict if so; what it asks of each check is declared in `needs`. Last, `cause` adds what explains a
//! verdict that is no pass. `window` cuts the windows, `conclusion` sums up a run, and `retrial` judges a saved run again.

mod cause;
mod conclusion;
mod evidence;
mod judge;
mod judgement;
mod kinds;
mod lock;
mod needs;
mod prospects;
mod retrial;
mod sealing;
#[cfg(test)]
mod tests;
mod window;
mod wording;

pub use cause::exits;
pub use conclusion::{is_sound_so_far, results};
pub use judge::judge;
pub use judgement::{Judgement, Want};
pub use kinds::{Fate, List, assemble, is_noop, succeeds::ending};
pub use lock::LockHistory;
pub use needs::subjects;
pub use prospects::is_hopeless;
pub use retrial::Retrial;
pub use sealing::{outline, storable};
pub use window::{Cut, Moment, NotTaken, Windows};
pub use wording::{by_object, counted};

pub use crate::history::Frame;
