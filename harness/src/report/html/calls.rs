//! Lanes for the apiserver's calls to webhooks and APIs.

use indexmap::IndexMap;

use super::chart::{Chart, Detail, Group, Lane, Span, Tone};
use crate::{
    check::counted,
    history::{CallOutcome, History, Interval, ServiceCall},
};

/// A lane for each port of a Service, with a tick for each call, and a span for each series that ended alike.
pub fn services(history: &History, detail: Detail) -> Vec<Lane> {
    let mut by_address: IndexMap<String, Vec<&ServiceCall>> = IndexMap::new();
    for call in &history.calls {
        by_address.entry(call.address()).or_default().push(call);
    }
    let span = |series: &[&ServiceCall]| {
        let first = series.first()?;
        let during = Interval { from: first.at, to: series.last()?.at };
        let tone = if matches!(first.outcome, CallOutcome::Reached(_)) { Tone::First } else { Tone::Fail };
        Some(Span::new(during, tone, &first.outcome.to_string()).noting(&counted(series.len(), "call")))
    };
    let lane = |(address, calls): (&String, &Vec<&ServiceCall>)| {
        let spans = calls.chunk_by(|one, next| one.outcome == next.outcome).filter_map(span).collect();
        Lane::new(Group::Webhooks, address, Chart::ticked(spans, "called", calls.iter().map(|call| call.at), detail))
    };
    by_address.iter().take(detail.lanes()).map(lane).collect()
}
