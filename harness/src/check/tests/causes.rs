//! A verdict that is no pass says why.

use std::sync::Arc;

use serde_json::json;

use super::{Verdict::*, *};
use crate::check::is_hopeless;

fn answered(seconds: f64, verb: Verb, code: u16, detail: Detail) -> Request {
    let reply = Reply { at: at(seconds), code, detail: Some(Arc::new(detail)), ..Reply::default() };
    Request { reply: Some(reply), ..request(seconds, verb, "a") }
}

#[test]
fn a_refusal_is_given_with_the_servers_message_until_it_is_overcome() {
    let check = || json!({"requests": {"verb": "delete", "min": 1}});
    let forbidden =
        || answered(5.0, Verb::Create, 403, Detail { message: "quota exceeded".into(), ..Detail::default() });
    let missing = answered(6.0, Verb::Get, 404, Detail::default());
    let refused = judged(check(), &history([forbidden(), missing], []));
    assert!(!refused.message.contains("404"), "{refused:?}");
    assert_is(refused, Fail, "op/0 tried to create configmaps ns/a, and got 403: quota exceeded");
    let overcome = judged(check(), &history([forbidden(), request(7.0, Verb::Create, "a")], []));
    assert!(!overcome.message.contains("403"), "{overcome:?}");
}

#[test]
fn a_hot_loop_names_its_kind_and_its_field() {
    let detail = || Detail { kind: "ConfigMap".into(), changed: vec!["data.seenAt".into()], ..Detail::default() };
    let writes = [11.0, 12.0].map(|seconds| answered(seconds, Verb::Update, 200, detail()));
    let judgement = judged(json!({"requests": {"max": 1}}), &history(writes, []));
    assert_is(judgement, Fail, "Most: ConfigMap ns/a (2). Changed: data.seenAt (2).");
}

#[test]
fn an_exit_is_given_with_the_error_above_its_stack() {
    let stack = (0..50).map(|n| line(12.0, &format!("\tmain.go:{n} errors.New"), Extent::Whole));
    let said = [line(11.0, "starting", Extent::Whole), line(11.5, "panic: nil map", Extent::Whole)];
    let history = history([], said.into_iter().chain(stack).chain([process(12.0, 0, exited())]));
    let judgement = judged(json!({"process": {"operator": "op", "running": true}}), &history);
    assert!(!judgement.message.contains("starting") && !judgement.message.contains("main.go:9"), "{judgement:?}");
    assert_is(judgement, Fail, "The end of its log:\n  panic: nil map\n  \tmain.go:47");
}

#[test]
fn waiting_is_hopeless_only_when_nobody_is_left_to_act() {
    let object = json!({"object": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let hopeless = |check: &Value, requests: Vec<Request>, change: Change| {
        is_hopeless(&decode(check).unwrap(), &history(requests, [process(5.0, 0, change)]))
    };
    for check in [
        json!({"requests": {"min": 1}}),
        json!({"log": {"operator": "op", "matches": "x"}}),
        json!({"lease": {"lock": "ns/lock", "heldBy": "op"}}),
        object.clone(),
    ] {
        assert!(hopeless(&check, vec![], exited()), "{check}");
        assert!(!hopeless(&check, vec![], Change::Paused), "{check}");
        assert!(!hopeless(&check, vec![], Change::Stopped { status: String::new(), restarts: true }), "{check}");
    }
    assert!(!hopeless(&object, vec![], killed()), "the cluster may be what the scenario waits for");
    let done = Change::Exited { status: "exit code 0".into() };
    assert!(!hopeless(&object, vec![request(1.0, Verb::Create, "a")], done));
}

#[test]
fn calls_that_found_no_replica_are_named_unless_they_are_old_and_overcome() {
    let call = |seconds, outcome| {
        Event::ServiceCall(ServiceCall {
            at: at(seconds),
            namespace: "ns".into(),
            service: "hook".into(),
            port: 443,
            outcome,
        })
    };
    let lost = |seconds| call(seconds, CallOutcome::NoReadyReplica);
    let reached = |seconds| call(seconds, CallOutcome::Reached(Replica::new("op", 0)));
    let explained = |calls: Vec<Event>| {
        judged(json!({"requests": {"verb": "delete", "min": 1}}), &history([request(5.0, Verb::Get, "a")], calls))
    };
    let said = "2 calls to the Service ns/hook:443 found no ready replica, last at 12.0 s.";
    assert_is(explained(vec![lost(2.0), reached(3.0), lost(11.0), lost(12.0), reached(13.0), lost(25.0)]), Fail, said);
    assert_is(explained(vec![lost(2.0)]), Fail, "1 call to the Service");
    assert!(!explained(vec![lost(2.0), reached(3.0)]).message.contains("Service"));
}
