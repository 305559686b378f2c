//! One run: start it, take steps, finish it.
//!
//! A [`Job`] says what to run, and a [`Run`] carries it out. The command line, `cargo test`, sessions, `exec` and the
//! probe all go through those three calls, so a run begins and ends in one way. The `stage` is its live part: the
//! cluster, the proxy and the operators. It only records; every verdict comes from `check`.

mod facilities;
mod foresight;
mod job;
mod life;
mod preflight;
mod progress;
mod read_ahead;
mod reuse;
mod scrub;
mod secrets;
mod stage;
mod values;

pub use facilities::Facilities;
pub use job::{Haste, Job};
pub use life::{Halted, Run, TakeError};
pub use preflight::preflight;
pub use progress::{OnProgress, Phase, Progress};
pub use reuse::Reuse;
pub use stage::{Guest, Stage};
pub use values::Values;
