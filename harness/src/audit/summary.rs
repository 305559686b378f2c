//! The answer to a query.

use std::time::Duration;

use super::{clock::Stretch, figures::per_second, findings::Finding, skipped::Skipped, table::Rows};
use crate::history::History;

/// What a summary was made from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Logs { files: usize, extent: Option<Stretch> },
    Scrapes,
}

/// What logs or scrapes show.
#[derive(Debug)]
pub struct Summary {
    pub(super) origin: Origin,
    /// The time that rates are over; zero if it is not known.
    pub(super) length: Duration,
    pub(super) table: Rows,
    pub(super) clients: Option<Rows>,
    pub(super) findings: Option<Vec<Finding>>,
    pub(super) skipped: Skipped,
    /// What the reader must know to trust the figures.
    pub(super) notes: Vec<String>,
    /// The requests that were kept, and the verdicts of the budget.
    pub(super) history: Option<History>,
}

impl Summary {
    pub(super) fn requests(&self) -> u64 {
        self.table.rows.iter().map(|row| row.counts.requests).sum()
    }

    /// `count` a second, if the time is known.
    pub(super) fn rate(&self, count: u64) -> Option<f64> {
        per_second(count, self.length)
    }

    /// Skipped lines and notes, a line each.
    pub(super) fn warnings(&self) -> Vec<String> {
        let Skipped { count, first, .. } = &self.skipped;
        let places = first.iter().map(|place| format!("{}:{}: skipped: {}", place.file, place.line, place.reason));
        let more = (*count > first.len() as u64).then(|| format!("{count} lines were skipped in all"));
        places.chain(more).chain(self.notes.iter().cloned()).collect()
    }
}
