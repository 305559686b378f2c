use std::time::Duration;

use serde_json::json;

use super::{Verdict::*, *};

fn seen(seconds: f64, subject: Watched, seen: Seen) -> Event {
    Event::Observation(Observation { at: at(seconds), subject: subject.into(), seen })
}

fn object(kind: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "data": {"k": value}})
}

fn observed(kind: &str, changes: Vec<(f64, Seen)>) -> History {
    history(
        greeting(),
        changes.into_iter().map(|(seconds, news)| seen(seconds, Watched::named("v1", kind, "default", "a"), news)),
    )
}

#[test]
fn each_demand_reads_a_flapping_object_its_own_way() {
    let is = |value| Seen::Changed(ObservedObject(object("ConfigMap", value)));
    let check = || json!({"object": object("ConfigMap", "good")});
    let verdicts = |changes| {
        let history = observed("ConfigMap", changes);
        [Demand::Throughout, Demand::Eventually, Demand::Settled]
            .map(|demand| judged_as(demand, check(), &history).verdict)
    };
    assert_eq!(verdicts(vec![(1.0, is("good"))]), [Pass; 3]);
    assert_eq!(verdicts(vec![(1.0, is("bad")), (15.0, is("good"))]), [Fail, Pass, Pass]);
    assert_eq!(verdicts(vec![(1.0, is("good")), (12.0, is("bad")), (15.0, is("good"))]), [Fail, Pass, Fail]);
    assert_eq!(verdicts(vec![(1.0, is("good")), (5.0, is("bad")), (21.0, is("good"))]), [Fail; 3]);
    assert_eq!(verdicts(vec![(1.0, is("good")), (5.0, Seen::Blind("down".into()))]), [Inconclusive; 3]);
    assert_is(
        judged(check(), &observed("ConfigMap", vec![(1.0, is("bad"))])),
        Fail,
        r#"had "bad" in data.k, not "good""#,
    );
}

#[test]
fn absence_of_an_unserved_kind_proves_nothing() {
    let check = || json!({"absent": {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}}});
    assert_is(judged(check(), &observed("Thing", vec![(1.0, Seen::Unserved)])), Inconclusive, "never served Thing");
    assert_is(judged(check(), &observed("Thing", vec![(1.0, Seen::Listed(vec![]))])), Pass, "no Thing a");
    assert_is(
        judged(check(), &observed("Thing", vec![(1.0, Seen::Listed(vec![ObservedObject(object("Thing", ""))]))])),
        Fail,
        "existed",
    );
}

#[test]
fn a_secrets_values_stay_out_of_messages() {
    let history = observed("Secret", vec![(1.0, Seen::Changed(ObservedObject(object("Secret", "actual-value"))))]);
    let judgement = judged(json!({"object": object("Secret", "wanted-value")}), &history);
    assert!(judgement.verdict == Fail && !judgement.message.contains("-value"), "{judgement:?}");
}

#[test]
fn a_failed_quota_shows_used_beside_the_true_count() {
    let quota = json!({"spec": {"hard": {"pods": "10"}}, "status": {"used": {"pods": "2000m"}}});
    let count = |seconds, count| {
        seen(seconds, Watched::Counted { namespace: "ns".into(), resource: "pods".into() }, Seen::Count(count))
    };
    let reported = seen(2.0, Watched::named("v1", "ResourceQuota", "ns", "q"), Seen::Changed(ObservedObject(quota)));
    let history = history(greeting(), [count(1.0, 2), reported, count(5.0, 0)]);
    let check = |used| json!({"quota": {"name": "ns/q", "resource": "pods", "used": used}});
    assert_is(judged_as(Demand::Eventually, check("actual"), &history), Fail, "2000m/2 at 2.0 s, 2000m/0 at 5.0 s");
    assert_is(judged(check("2"), &history), Pass, "");
}

#[test]
fn processes_are_judged_on_exits_and_samples() {
    let sample = |seconds, memory, cpu| {
        Event::Sample(Sample { at: at(seconds), replica: Replica::new("op", 0), memory, cpu: Duration::from_secs(cpu) })
    };
    let check = |key: &str, value: Value| json!({"process": {"operator": "op", key: value}});
    let steady = history([], [sample(10.0, 2048, 3), sample(20.0, 1024, 8)]);
    assert_is(judged(check("maxMemory", json!("1Ki")), &steady), Fail, "2 KiB");
    assert_is(judged(check("maxCpu", json!("400m")), &steady), Fail, "0.50 cores");
    assert_is(judged(check("maxCpu", json!(0.5)), &steady), Pass, "");
    assert_is(judged(check("running", json!(true)), &steady), Pass, "");

    let restarted = history([], [process(12.0, 0, exited()), process(13.0, 0, Change::Restarted)]);
    assert_is(judged(check("running", json!(true)), &restarted), Fail, "exit code 1");
    assert_is(judged(check("maxRestarts", json!(0)), &restarted), Fail, "1 restart");
    assert_is(judged(check("maxRestarts", json!(1)), &restarted), Pass, "");
    assert_is(judged(check("maxMemory", json!("1Gi")), &restarted), Inconclusive, "not sampled");
    assert_is(
        judged(check("maxRestarts", json!(1)), &history([], [process(12.0, 0, exited())])),
        Inconclusive,
        "stayed down",
    );
}

#[test]
fn a_crash_counts_before_its_restart_has_come() {
    let check = json!({"process": {"operator": "op", "maxRestarts": 0}});
    let killed =
        |restarts| history([], [process(19.9, 0, Change::Stopped { status: "signal SIGKILL".into(), restarts })]);
    assert_is(judged(check.clone(), &killed(true)), Fail, "1 restart");
    assert_is(judged(check, &killed(false)), Pass, "");
}

#[test]
fn a_leaked_secret_is_caught_but_not_repeated() {
    let line = LogLine {
        extent: Extent::Whole,
        at: at(11.0),
        replica: Replica::new("op", 0),
        text: "key [redacted]".into(),
        unredacted: Some("key hunter2".into()),
    };
    let check = |key: &str, pattern: &str| json!({"log": {"operator": "op", key: pattern}});
    let logged = history([], [Event::Log(line)]);
    assert_is(judged(check("lacks", "hunter"), &logged), Fail, "key [redacted]");
    assert_is(judged(check("matches", "^panic"), &logged), Fail, "printed 1 line");
    assert_is(judged(check("lacks", "^panic"), &logged), Pass, "");
    let flooded = history([], [Event::LogOverflow { at: at(5.0), operator: "op".into() }]);
    assert_is(judged(check("lacks", "^panic"), &flooded), Inconclusive, "more than a history keeps");
}

#[test]
fn a_count_is_of_the_objects_that_match_and_names_a_stuck_one() {
    let map = |name: &str, value: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}});
    let mut stuck = map("b", "wanted");
    (stuck["metadata"]["deletionTimestamp"], stuck["metadata"]["finalizers"]) = (json!("now"), json!(["hold"]));
    let partial = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"k": "wanted"}});
    let check = |equals: u64| json!({"count": {"object": partial, "equals": equals}});
    let subject = subjects(&decode(&check(0)).unwrap(), "default").remove(0);
    let listed = Seen::Listed([map("a", "wanted"), stuck, map("c", "other")].map(ObservedObject).into());
    let history = history(greeting(), [seen(1.0, subject, listed)]);
    assert_is(judged(check(2), &history), Pass, "was 2");
    assert_is(judged(check(3), &history), Fail, "was 2, not 3");
    assert_is(judged(check(1), &history), Fail, r#"a, b (deleted, but held by the finalizers ["hold"])"#);
}
