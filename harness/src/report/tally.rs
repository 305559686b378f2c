//! One check's results over several runs.

use indexmap::{IndexMap, IndexSet};

use super::RunResult;
use crate::{
    check::counted,
    history::{CheckResult, Verdict},
};

/// The names of the checks in `runs`, in the order of their first result.
pub fn check_names<'a>(runs: impl IntoIterator<Item = &'a RunResult>) -> IndexSet<&'a str> {
    runs.into_iter().flat_map(|run| &run.checks).map(|check| &*check.name).collect()
}

/// Every result of one name.
pub struct Tally<'a> {
    /// The first of those with the worst verdict.
    pub worst: &'a CheckResult,
    results: Vec<&'a CheckResult>,
    /// Runs that have no such result.
    missing: usize,
}

impl<'a> Tally<'a> {
    /// `None` if no run reached the check.
    pub fn of(name: &str, runs: impl IntoIterator<Item = &'a RunResult>) -> Option<Self> {
        let (mut results, mut missing) = (Vec::new(), 0);
        for run in runs {
            let known = results.len();
            results.extend(run.checks.iter().filter(|check| check.name == name));
            missing += usize::from(results.len() == known);
        }
        let worst = *results.iter().rev().max_by_key(|check| check.verdict)?;
        Some(Self { worst, results, missing })
    }

    /// `passed 2 of 3 (67%)`, unless there is only one result.
    pub fn pass_rate(&self) -> Option<String> {
        let (all, missing) = (self.results.len(), self.missing);
        let passed = self.results.iter().filter(|check| check.verdict == Verdict::Pass).count();
        let absent = if missing == 0 { String::new() } else { format!(", absent from {}", counted(missing, "run")) };
        (all + missing > 1).then(|| format!("passed {passed} of {all} ({}%){absent}", passed * 100 / all))
    }

    /// Each figure, as `rate 1.6` or `rate 1.5 to 1.7 (median 1.6)`.
    pub fn figures(&self) -> Vec<String> {
        let mut by_name: IndexMap<&str, Vec<f64>> = IndexMap::new();
        for (name, figure) in self.results.iter().flat_map(|check| &check.measured) {
            by_name.entry(name).or_default().extend(figure.as_f64());
        }
        let spread = |(name, mut values): (&str, Vec<f64>)| {
            values.sort_by(f64::total_cmp);
            let (low, high) = (values.first()?, values.last()?);
            // The lower of the middle two, so that it is a figure that was measured.
            let median = values[(values.len() - 1) / 2];
            Some(match values.len() {
                _ if low == high => format!("{name} {low}"),
                2 => format!("{name} {low} to {high}"),
                _ => format!("{name} {low} to {high} (median {median})"),
            })
        };
        by_name.into_iter().filter_map(spread).collect()
    }

    /// The pass rate and the figures in one line, unless there is only one result.
    pub fn spread(&self) -> Option<String> {
        Some([self.pass_rate()?].into_iter().chain(self.figures()).collect::<Vec<_>>().join("; "))
    }
}
