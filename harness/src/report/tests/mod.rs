//! Reports of made-up histories.

mod outcomes;
mod page;
mod text;

use std::path::Path;

use serde_json::Value;

use super::{Results, RunResult};
use crate::history::*;

fn at(seconds: f64) -> Time {
    Time((seconds * 1e6) as u64)
}

/// A check over the window from 10 s to 20 s.
fn check(name: &str, verdict: Verdict) -> CheckResult {
    let window = Some(Interval { from: at(10.0), to: at(20.0) });
    CheckResult { verdict, window, ..CheckResult::inconclusive(name, "It was seen.") }
}

fn finished(header: Header, events: impl IntoIterator<Item = Event>) -> History {
    [Event::Header(header.into())]
        .into_iter()
        .chain(events)
        .chain([Event::End { at: at(30.0), reason: EndReason::Completed }])
        .collect()
}

fn results(histories: &[History]) -> Results {
    Results::gather(histories.iter().map(|history| RunResult::from_history(history, Path::new("out"))).collect())
}

/// What the scripts of `page` read.
fn data_of(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}
