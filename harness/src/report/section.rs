//! One scenario's part of a report, the same for a `run` and a `verify`.

use super::{Results, RunResult, results::by_name};
use crate::history::{Side, Verdict};

/// One scenario.
pub struct Section<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    /// The verdict or, of a `verify`, the outcome.
    pub word: String,
    /// Why it has that outcome; empty for a `run`.
    pub reason: &'a str,
    pub columns: Vec<Column<'a>>,
}

/// The runs of one side.
pub struct Column<'a> {
    pub side: Option<Side>,
    pub runs: Vec<&'a RunResult>,
}

impl<'a> Section<'a> {
    pub fn all(results: &'a Results) -> Vec<Self> {
        let plain = |(name, runs): (&'a str, Vec<&'a RunResult>)| {
            let verdict = Verdict::of_all(runs.iter().map(|run| run.verdict));
            Self { name, verdict, word: verdict.to_string(), reason: "", columns: vec![Column { side: None, runs }] }
        };
        let column = |(side, runs): (Side, &'a [RunResult])| Column { side: Some(side), runs: runs.iter().collect() };
        let verified = results.verifications.iter().map(|one| Self {
            name: &one.name,
            verdict: one.outcome.verdict(),
            word: one.outcome.to_string(),
            reason: &one.reason,
            columns: one.sides().map(column).into(),
        });
        let missing = results.stand_in.iter().map(|run| plain((&run.name, vec![run])));
        by_name(&results.runs).into_iter().map(plain).chain(verified).chain(missing).collect()
    }

    pub fn runs(&self) -> impl Iterator<Item = &'a RunResult> {
        self.columns.iter().flat_map(|column| column.runs.iter().copied())
    }
}

impl Column<'_> {
    pub fn title(&self) -> Option<&'static str> {
        self.side.map(|side| match side {
            Side::Before => "Before",
            Side::After => "After",
        })
    }
}
