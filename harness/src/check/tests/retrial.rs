//! Judging saved events again.

use serde_json::json;

use super::{Verdict::*, *};
use crate::check::{Retrial, results, storable};

fn frame(demand: Demand) -> Frame {
    Frame { demand, ..Frame::over(Interval { from: at(10.0), to: at(20.0) }) }
}

fn mark(name: &str, check: Option<Value>, demand: Demand) -> Event {
    Event::Window(WindowMark { name: name.into(), check, frame: frame(demand) }.into())
}

fn passed(name: &str) -> Event {
    let window = Some(frame(Demand::Throughout).window);
    Event::Check(CheckResult { verdict: Pass, window, ..CheckResult::inconclusive(name, "") })
}

/// The verdicts after a trip through JSON, and how many were kept as recorded.
fn retried(format: u32, events: Vec<Event>) -> (Vec<Verdict>, usize) {
    let header = Event::Header(Header { format, ..Header::default() }.into());
    let mut retrial = Retrial::default();
    for event in [header].into_iter().chain(events).chain([Event::End { at: at(30.0), reason: EndReason::Completed }]) {
        retrial.push(serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap());
    }
    let (history, kept) = retrial.finish();
    (results(&history).iter().map(|result| result.verdict).collect(), kept)
}

#[test]
fn a_recorded_verdict_counts_for_nothing() {
    let check = |limit: &str, count: u64| Some(json!({"requests": {limit: count}}));
    let one_request = || Event::Request(request(11.0, Verb::Get, "a"));
    let judged = |check| mark("c", check, Demand::Throughout);
    assert_eq!(retried(2, vec![one_request(), judged(check("max", 0)), passed("c")]), (vec![Fail], 0));
    assert_eq!(retried(2, vec![one_request(), judged(check("max", 1))]), (vec![Pass], 0));
    assert_eq!(retried(2, vec![judged(check("min", 1)), one_request(), passed("c")]), (vec![Fail], 0));
    assert_eq!(retried(2, vec![passed("c")]), (vec![Inconclusive], 0));
    assert_eq!(retried(2, vec![mark("", check("min", 1), Demand::Awaited)]), (vec![Inconclusive], 0));
}

#[test]
fn what_cannot_be_judged_again_is_kept_and_counted() {
    assert_eq!(retried(1, vec![passed("c")]), (vec![Pass], 1));
    assert_eq!(retried(2, vec![mark("c", None, Demand::Throughout), passed("c")]), (vec![Pass], 1));
}

#[test]
fn a_secret_is_compared_without_being_stored() {
    let secret =
        |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": value}});
    for (wanted, verdict) in [("c2VjcmV0", Pass), ("b3RoZXI=", Fail)] {
        let written = json!({"object": secret(wanted)});
        let stored = storable(&decode(&written).unwrap(), &written, &History::default(), &frame(Demand::Throughout));
        assert!(!stored.as_ref().unwrap().to_string().contains(wanted));
        let subject = Watched::named("v1", "Secret", "default", "s").into();
        let seen = Event::Observation(Observation {
            at: at(1.0),
            subject,
            seen: Seen::Changed(ObservedObject(secret("c2VjcmV0"))),
        });
        assert_eq!(retried(2, vec![seen, mark("c", stored, Demand::Throughout)]), (vec![verdict], 0));
    }
}

#[test]
fn an_unfired_fault_and_a_skipped_check_spoil_a_run() {
    let fault = |optional| Event::FaultInjected(FaultRecord { optional, ..FaultRecord::default() });
    let with = |event| retried(2, vec![event, mark("c", None, Demand::Throughout), passed("c")]).0;
    assert_eq!(with(fault(false)), [Pass, Inconclusive]);
    assert_eq!(with(fault(true)), [Pass]);
    assert_eq!(with(Event::Skipped { check: "d".into(), line: None }), [Pass, Inconclusive]);
}
