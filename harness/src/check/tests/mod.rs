//! Checks against made-up histories.

mod lease;
mod requests;
mod states;

use serde_json::Value;

use super::{Demand, Frame, Judgement, judge};
use crate::{history::*, scenario::decode};

fn at(seconds: f64) -> Time {
    Time((seconds * 1e6) as u64)
}

/// An accepted request of `op/0` for the ConfigMap `ns/name`.
fn request(seconds: f64, verb: Verb, name: &str) -> Request {
    Request {
        at: at(seconds),
        client: "op".into(),
        verb,
        resource: "configmaps".into(),
        namespace: "ns".into(),
        name: name.into(),
        reply: Some(Reply { at: at(seconds), code: 200, ..Reply::default() }),
        ..Request::default()
    }
}

fn process(seconds: f64, index: u16, change: Change) -> Event {
    Event::Process(ProcessEvent { at: at(seconds), replica: Replica::new("op", index), change })
}

fn exited() -> Change {
    Change::Exited { status: "exit code 1".into() }
}

fn history(requests: impl IntoIterator<Item = Request>, others: impl IntoIterator<Item = Event>) -> History {
    let served = vec![ServedResource { group: "".into(), resource: "configmaps".into(), subresource: "".into() }];
    let start = [Event::Served { resources: served }, process(0.0, 0, Change::Started)];
    start.into_iter().chain(requests.into_iter().map(Event::Request)).chain(others).collect()
}

/// Judges the window from 10 s to 20 s.
fn judged_as(demand: Demand, check: Value, history: &History) -> Judgement {
    let frame = Frame { demand, ..Frame::over(Interval { from: at(10.0), to: at(20.0) }) };
    judge(&decode(&check).unwrap(), history, &frame)
}

fn judged(check: Value, history: &History) -> Judgement {
    judged_as(Demand::Throughout, check, history)
}

#[track_caller]
fn assert_is(judgement: Judgement, verdict: Verdict, words: &str) {
    assert!(judgement.verdict == verdict && judgement.message.contains(words), "{judgement:?}");
}
