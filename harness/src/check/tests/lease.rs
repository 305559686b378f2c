use serde_json::json;

use super::{Verdict::*, *};

/// Replica `index` writes the lock in its own name; the harness's watch sees it a moment earlier.
pub fn claim(seconds: f64, index: u16) -> [Event; 2] {
    let record = |seconds, writer| LockRecord {
        at: at(seconds),
        kind: LockKind::Lease,
        lock: "ns/lock".into(),
        version: 0,
        holder: format!("id-{index}").as_str().into(),
        renewed: 0,
        writer,
    };
    let version = at(seconds).0;
    [record(seconds - 0.001, None), record(seconds, Some(Replica::new("op", index)))]
        .map(|record| Event::Lock(LockRecord { version, renewed: version as i64, ..record }))
}

fn lease(mut fields: Value) -> Value {
    fields["lock"] = "ns/lock".into();
    json!({"lease": fields})
}

/// op/0 leads until 12 s, and op/1 from 16 s.
fn hand_over(requests: Vec<Request>, others: Vec<Event>) -> History {
    history(
        requests,
        [(5.0, 0), (12.0, 0), (16.0, 1), (19.0, 1)]
            .into_iter()
            .flat_map(|(seconds, index)| claim(seconds, index))
            .chain([process(2.0, 1, Change::Started)])
            .chain(others),
    )
}

#[test]
fn a_hand_over_gives_its_times() {
    let history = hand_over(vec![], vec![]);
    assert_is(judged(lease(json!({"maxTransitions": 0})), &history), Fail, "op/0 to op/1 at 16.0 s");
    assert_is(judged(lease(json!({"maxRenewGap": "3s"})), &history), Fail, "4 s, from 12.0 s to 16.0 s");
    assert_is(judged(lease(json!({"maxTransitions": 1, "maxRenewGap": "5s", "heldBy": "op"})), &history), Pass, "");
    assert_is(judged(lease(json!({"heldBy": "op/0"})), &history), Fail, "held by op/1, not op/0");
    assert_is(judged_as(Demand::Eventually, lease(json!({"heldBy": "op/1"})), &history), Pass, "After 6 s");
}

#[test]
fn a_dead_or_restarted_holder_does_not_lead() {
    let stopped = process(8.0, 0, Change::Stopped { status: "signal SIGKILL".into(), restarts: false });
    for (changes, words) in
        [(vec![stopped.clone()], "had ended"), (vec![stopped, process(9.0, 0, Change::Started)], "before its restart")]
    {
        let history = history([], claim(5.0, 0).into_iter().chain(changes));
        assert_is(judged_as(Demand::Eventually, lease(json!({"heldBy": "op"})), &history), Fail, words);
    }
}

#[test]
fn ceilings_need_a_lock_and_a_living_holder() {
    assert_is(judged(lease(json!({"maxTransitions": 0})), &history([], [])), Inconclusive, "Nobody ever held");
    let crashed = history([], claim(5.0, 0).into_iter().chain([process(15.0, 0, exited())]));
    assert_is(judged(lease(json!({"maxTransitions": 0})), &crashed), Inconclusive, "exited by itself");
}

#[test]
fn a_deposed_leader_may_exit_but_not_write() {
    let check = lease(json!({"onlyLeaderWrites": true}));
    let work = |seconds| request(seconds, Verb::Update, "work");
    let event = Request { resource: "events".into(), ..request(17.0, Verb::Create, "e") };
    assert_is(judged(check.clone(), &hand_over(vec![work(11.0), event], vec![process(18.0, 0, exited())])), Pass, "");
    assert_is(
        judged(check.clone(), &hand_over(vec![work(17.0)], vec![])),
        Fail,
        "op/0 sent update configmaps ns/work at 17.0 s",
    );
    assert_is(judged(check, &hand_over(vec![], vec![])), Inconclusive, "No contender");
}

#[test]
fn a_standby_may_write_to_what_is_not_named() {
    let only = |resource: &str| lease(json!({"onlyLeaderWritesTo": resource}));
    let certificate = Request { resource: "secrets".into(), ..request(17.0, Verb::Update, "tls") };
    let history = hand_over(vec![request(11.0, Verb::Update, "work"), certificate], vec![]);
    assert_is(judged(only("configmaps"), &history), Pass, "");
    assert_is(judged(only("secrets"), &history), Fail, "update secrets");
    assert_is(judged(only("secret"), &history), Inconclusive, "No contender ever wrote to secret.");
}
