//! Each symptom is found, and its innocent neighbour is not.

use super::*;

fn survey() -> Query {
    Query { survey: true, ..Query::default() }
}

fn found(events: &[Value]) -> Value {
    pick(&ask(&[lines(events)], &survey())["findings"], &["kind", "users", "count"])
}

fn failing(code: u16, gap: f64, user: impl Fn(u32) -> String) -> Vec<Value> {
    every(gap, 40, |index, at| event(at, &user(index), "list", "pods").with("responseStatus.code", code))
}

#[test]
fn a_hot_loop_has_who_what_how_many_how_fast_and_when_amid_quiet_hours() {
    let write = |at| event(at, "op", "update", "configmaps/lock");
    let quiet = every(30.0, 300, |_, at| write(at));
    let burst = every(0.25, 100, |_, at| write(3001.0 + at));
    let reads = every(0.125, 200, |_, at| event(3001.0 + at, "op", "get", "configmaps/lock"));
    let result = ask(&[lines(&[quiet, burst, reads].concat())], &survey());
    let message =
        "op wrote the same configmaps 101 times: ns/lock; 3.88/s from 2026-01-01T00:50:00Z to 2026-01-01T00:50:25Z.";
    assert_eq!(pick(&result["findings"], &["kind", "message"]), json!([["hot-loop", message]]));
}

#[test]
fn only_one_object_makes_a_loop() {
    assert_eq!(found(&every(0.1, 200, |_, at| event(at, "op", "get", "pods/a"))), json!([["hot-loop", ["op"], 200]]));
    assert_eq!(found(&every(0.1, 200, |index, at| event(at, "op", "update", &format!("pods/{index}")))), json!([]));
    assert_eq!(found(&every(10.0, 200, |_, at| event(at, "op", "update", "configmaps/lock"))), json!([]));
}

#[test]
fn noops_are_found_however_slow() {
    let resync = |at| event(at, "op", "update", "rolebindings/a").with("objectRef.resourceVersion", "7");
    assert_eq!(found(&every(420.0, 211, |_, at| resync(at))), json!([["noop-updates", ["op"], 210]]));
}

#[test]
fn a_fight_needs_two_clients_taking_turns_at_the_same_part() {
    let turns = |objects: [&'static str; 2]| {
        every(5.0, 22, |index, at| event(at, ["a", "b"][index as usize % 2], "patch", objects[index as usize % 2]))
    };
    assert_eq!(found(&turns(["pods/x", "pods/x"])), json!([["fight", ["a", "b"], 20]]));
    assert_eq!(found(&turns(["pods/x", "pods/x/status"])), json!([]));
    assert_eq!(found(&every(5.0, 22, |index, at| event(at, &format!("node-{index}"), "patch", "pods/x"))), json!([]));
}

#[test]
fn lease_churn_is_fast_renewal_or_many_holders() {
    let renew = |at| event(at, "op", "update", "leases/lock");
    assert_eq!(found(&every(2.0, 300, |_, at| renew(at))), json!([]));
    assert_eq!(found(&every(0.5, 300, |_, at| renew(at))), json!([["lease-churn", ["op"], 300]]));
    let from_pods =
        |term: u32| every(2.0, 300, |index, at| renew(at).with("sourceIPs", json!([(index / term % 2).to_string()])));
    assert_eq!(found(&from_pods(30)), json!([["lease-churn", ["op"], 9]]));
    assert_eq!(found(&from_pods(150)), json!([]), "one hand-over is a rollout");
}

#[test]
fn lists_are_found_when_they_repeat_and_are_large_or_slow() {
    let list = |at, query: &str| {
        event(at, "op", "list", "pods")
            .with("objectRef.namespace", "")
            .with("requestURI", format!("/api/v1/pods?{query}"))
    };
    let lists = |query| found(&every(10.0, 12, |_, at| list(at, query)));
    assert_eq!(lists("limit=500&resourceVersion=0"), json!([["large-lists", ["op"], 12]]));
    assert_eq!([lists("limit=500"), lists("timeout=1s&labelSelector=a")], [json!([]), json!([])]);
    let slow = every(70.0, 4, |_, at| list(at, "limit=500").with("stageTimestamp", timestamp(at + 60.0)));
    assert_eq!(found(&slow), json!([["slow-lists", ["op"], 4]]));
}

#[test]
fn a_storm_is_one_clients_or_the_clusters() {
    for code in [409, 429, 503] {
        assert_eq!(found(&failing(code, 0.5, |_| "op".into())), json!([["error-storm", ["op"], 40]]));
        assert_eq!(found(&failing(code, 30.0, |_| "op".into())), json!([]));
    }
    assert_eq!(
        found(&failing(429, 0.5, |index| (index % 5).to_string())),
        json!([["error-storm", ["0", "1", "2", "3", "4"], 40]])
    );
    let not_ready =
        |event: Value| event.with("objectRef", Value::Null).with("verb", "get").with("requestURI", "/readyz");
    assert_eq!(found(&failing(500, 0.1, |_| "probe".into()).into_iter().map(not_ready).collect::<Vec<_>>()), json!([]));
}

#[test]
fn a_comparison_goes_by_rate_and_says_what_became_of_each_finding() {
    let writes = |gap, count| lines(&every(gap, count, |_, at| event(at, "op", "update", "configmaps/lock")));
    let (_folder, paths) = write(&[writes(1.0, 101), writes(10.0, 101)]);
    let [before, after] = [0, 1].map(|side| audit(&paths[side..=side], &survey()).unwrap());
    let audited = Audited::compare(before, after).unwrap();
    assert_eq!(pick(&json_of(&audited)["findings"], &["kind", "fate"]), json!([["hot-loop", "gone"]]));
    let table = audited.render(Form::Overview, None, None);
    assert!(table.contains("101    101      1.01    0.101    -90%"), "{table}");
}
