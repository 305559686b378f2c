//! Summaries as a table, as JSON and as CSV.

mod csv;
mod json;
mod records;
mod terminal;

use super::Audited;
use crate::report::Results;

/// What to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// For people: only the head of each table, with the findings.
    Overview,
    Table,
    Json,
    Csv,
}

impl Audited {
    /// The text for stdout, with no more than `top` rows. JSON also gets the `verdicts` of a budget.
    pub fn render(&self, form: Form, top: Option<usize>, verdicts: Option<&Results>) -> String {
        let most = top.unwrap_or(if form == Form::Overview { terminal::OVERVIEW_ROWS } else { usize::MAX });
        match form {
            Form::Overview | Form::Table => terminal::render(self, most),
            Form::Json => json::render(self, most, verdicts),
            Form::Csv => csv::render(self, most),
        }
    }
}
