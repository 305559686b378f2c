//! Results, and their forms: terminal, JSON, JUnit, Markdown and HTML.

mod github;
mod html;
mod junit;
mod markdown;
mod results;
mod run;
mod saved;
mod section;
mod tally;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod verification;

pub use html::of_histories as html;
pub use junit::of_histories as junit;
pub use results::{ReportError, Results};
pub use run::RunResult;
pub use saved::read_saved;
pub use terminal::Terminal;
pub use text::for_log;
pub use verification::{Outcome, Verification};
