//! Results, and their forms: terminal, JSON, JUnit, Markdown and HTML.
//!
//! A [`RunResult`] is read off one history, a [`Verification`] off the runs of two builds, and [`Results`] gather those
//! of a whole command. Each form is a function of the results. `saved` finds the results in folders again, and holds
//! them against the [`BatchPlan`] that was saved with them, so that a part never passes for the whole.

mod files;
mod github;
mod html;
mod junit;
mod markdown;
mod missing;
mod plan;
mod results;
mod run;
mod saved;
mod section;
mod skipped;
mod tally;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod verification;

pub use files::{Reports, WriteError, remove, withdraw, write_whole};
pub use html::of_histories as html;
pub use junit::of_histories as junit;
pub use missing::Missing;
pub use plan::{BatchPlan, Launcher, Leftover, Part, PlanFile, PlannedRun, Whole, lane, lanes};
pub use results::Results;
pub use run::RunResult;
pub use saved::{Saved, Verdicts, read_saved};
pub use terminal::Terminal;
pub use text::for_log;
pub use verification::{Outcome, Verification};
