//! Two summaries side by side.

use std::collections::BTreeMap;

use super::{Summary, findings::Finding, table::Counts};
use crate::history::Name;

/// One row in both logs.
pub struct Change<'a> {
    pub cells: &'a [Name],
    pub before: Counts,
    pub after: Counts,
    /// In requests a second, if both logs cover some time.
    pub rate: Option<f64>,
}

/// The rows of either table, with the greatest change first. Rates are compared, since logs differ in length.
pub fn changes<'a>(before: &'a Summary, after: &'a Summary) -> Vec<Change<'a>> {
    let mut rows: BTreeMap<&[Name], [Counts; 2]> = BTreeMap::new();
    for (side, summary) in [before, after].into_iter().enumerate() {
        summary.table.rows.iter().for_each(|row| rows.entry(&row.cells).or_default()[side] = row.counts);
    }
    let change = |(cells, [was, is]): (&'a [Name], [Counts; 2])| {
        let rate =
            after.rate(is.requests).zip(before.rate(was.requests)).map(|(is, was)| ((is - was) * 1e9).round() / 1e9);
        Change { cells, before: was, after: is, rate }
    };
    let size = |change: &Change<'_>| {
        change.rate.map_or(change.after.requests.abs_diff(change.before.requests) as f64, f64::abs)
    };
    let mut changes: Vec<Change<'_>> = rows.into_iter().map(change).collect();
    changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    changes
}

/// Each finding of either log, under `gone`, `remains` or `new`.
pub fn fates<'a>(before: &'a Summary, after: &'a Summary) -> Vec<(&'static str, &'a Finding)> {
    let findings = |summary: &'a Summary| summary.findings.iter().flatten();
    let has = |summary, one: &Finding| {
        findings(summary).any(|other| {
            other.symptom == one.symptom && other.resource == one.resource && !other.users.is_disjoint(&one.users)
        })
    };
    let gone = findings(before).filter(|finding| !has(after, finding)).map(|finding| ("gone", finding));
    gone.chain(findings(after).map(|finding| (if has(before, finding) { "remains" } else { "new" }, finding))).collect()
}
