//! Results, and their forms: terminal, JSON, JUnit, Markdown and HTML.

mod github;
mod markdown;
mod results;
mod run;
mod tally;
mod terminal;
mod text;
mod verification;

pub use results::{ReportError, Results};
pub use run::RunResult;
pub use verification::{Outcome, Verification};
