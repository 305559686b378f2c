//! Audit logs and metrics of any cluster: counts, findings and budgets.
//!
//! `input` cuts files into records, `parse` finds the events in them, and `store` sorts those; `load` runs the three on
//! every core. `log` then replays each request once, for `table`, `findings` and `budget`.

mod audited;
mod budget;
mod clock;
mod compare;
mod error;
mod figures;
mod findings;
mod input;
mod load;
mod log;
mod metrics;
mod parse;
mod query;
mod recent;
mod render;
mod settle;
mod skipped;
mod store;
mod summary;
mod table;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use audited::Audited;
pub use clock::Bound;
pub use error::AuditError;
use input::Layout;
pub use query::Query;
pub use render::Form;
use summary::Summary;
pub use table::Key;

/// Answers `query` from the logs, or the scrapes, at `paths`. `-` is the standard input.
pub fn audit(paths: &[PathBuf], query: &Query) -> Result<Summary, AuditError> {
    let inputs = input::find(paths)?;
    match inputs.first().filter(|input| input.folder.is_none()).map(input::Input::open).transpose()? {
        Some(first) if first.layout == Layout::Metrics => metrics::summarise(first, &inputs[1..], query),
        _ if query.interval.is_some() => {
            Err(AuditError::Usage("--interval goes with two scrapes of /metrics; a log has its own times".into()))
        }
        first => query.answer(&load::load(&inputs, first, load::ROOM)?),
    }
}
