//! The rows of a table as JSON objects, which CSV flattens.

use serde_json::{Map, Value, json};

use crate::{
    audit::{
        Audited, Key, Summary,
        compare::{self, Change},
        summary::Origin,
        table::{Counts, Row},
    },
    history::Name,
};

impl Audited {
    /// The rows as JSON and CSV have them.
    pub(super) fn records(&self, most: usize) -> Box<dyn Iterator<Item = Map<String, Value>> + '_> {
        match self {
            Self::One(summary) => Box::new(summary.table.rows.iter().take(most).map(|row| record(summary, row))),
            Self::Two(both) => {
                let changes = compare::changes(&both[0], &both[1]).into_iter().take(most);
                Box::new(changes.map(|change| compared(both, &change)))
            }
        }
    }
}

pub fn record(summary: &Summary, row: &Row) -> Map<String, Value> {
    let mut record = cells(&summary.table.by, &row.cells);
    record.extend(counts(summary, row.counts));
    record
}

pub fn compared([before, after]: &[Summary; 2], change: &Change<'_>) -> Map<String, Value> {
    let mut record = cells(&before.table.by, change.cells);
    record.insert("before".into(), counts(before, change.before).into());
    record.insert("after".into(), counts(after, change.after).into());
    record.insert("rateChange".into(), change.rate.into());
    record
}

fn cells(by: &[Key], cells: &[Name]) -> Map<String, Value> {
    let value = |key, cell: &Name| if key == Key::Code { json!(cell.parse::<u16>().ok()) } else { json!(cell) };
    by.iter().zip(cells).map(|(key, cell)| (key.to_string(), value(*key, cell))).collect()
}

fn counts(summary: &Summary, counts: Counts) -> Map<String, Value> {
    let usual = [
        ("count", json!(counts.requests)),
        ("rate", json!(summary.rate(counts.requests))),
        ("noop", json!(counts.noop())),
    ];
    let own = match summary.origin {
        Origin::Logs { .. } => [("noopUnknown", counts.undecided), ("open", counts.open)],
        Origin::Scrapes => [("aborted", counts.aborted), ("terminated", counts.terminated)],
    };
    usual
        .into_iter()
        .chain(own.map(|(name, count)| (name, json!(count))))
        .map(|(name, value)| (name.into(), value))
        .collect()
}
