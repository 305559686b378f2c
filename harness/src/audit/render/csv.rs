//! The table as CSV, as in RFC 4180.

use serde_json::{Map, Value};

use super::records::{compared, record};
use crate::{
    audit::{
        Audited,
        compare::Change,
        table::{Counts, Row},
    },
    history::Name,
    report::for_log,
};

pub fn render(audited: &Audited, most: usize) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let header = line(flatten(blank(audited)).map(|(name, _)| name).collect());
    let rows = audited.records(most).map(|record| line(flatten(record).map(|(_, value)| cell(&value)).collect()));
    [header].into_iter().chain(rows).collect()
}

/// A record with every column, since a table with no rows still has a header.
fn blank(audited: &Audited) -> Map<String, Value> {
    let counts = Counts::default();
    match audited {
        Audited::One(summary) => record(summary, &Row { cells: vec![Name::default(); summary.table.by.len()], counts }),
        Audited::Two(both) => {
            let cells = &vec![Name::default(); both[0].table.by.len()];
            compared(both, &Change { cells, before: counts, after: counts, rate: None })
        }
    }
}

/// `before: {count}` becomes `before.count`.
fn flatten(record: Map<String, Value>) -> impl Iterator<Item = (String, Value)> {
    record.into_iter().flat_map(|(name, value)| match value {
        Value::Object(inner) => inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect(),
        value => vec![(name, value)],
    })
}

fn cell(value: &Value) -> String {
    let Value::String(text) = value else { return if value.is_null() { String::new() } else { value.to_string() } };
    let mut text = for_log(text);
    // Any client chooses its own agent, and a spreadsheet would run these as formulas.
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.trim_start().starts_with("::") {
        text.insert(0, '\'');
    }
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
