//! A request counts once, for the right user, over the right time.

use proptest::prelude::*;

use super::*;
use crate::{
    audit::{input, load},
    scenario::decode,
};

fn gets(from: f64, count: u32) -> String {
    lines(&every(1.0, count, |_, at| event(from + at, "a", "get", "pods/a")))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::testing::seeded() })]

    #[test]
    fn a_request_counts_once_whatever_its_stages_and_files(
        // For each request, its time, and the stage and the file of each of its lines.
        requests in prop::collection::vec((0..20_u32, prop::collection::vec((0..3_usize, 0..3_usize), 1..6)), 1..40),
    ) {
        let mut files = [String::new(), String::new(), String::new()];
        for (at, copies) in &requests {
            let request = event((*at).into(), "a", "watch", "pods");
            for (stage, file) in copies {
                let stage = ["RequestReceived", "ResponseStarted", "ResponseComplete"][*stage];
                files[*file] += &lines(&[request.clone().with("stage", stage)]);
            }
        }
        let open = requests.iter().filter(|(_, copies)| copies.iter().all(|(stage, _)| *stage < 2)).count();
        prop_assert_eq!(pick(&ask(&files, &by(&[Key::User]))["rows"], &["count", "open"]), json!([[requests.len(), open]]));
    }
}

#[test]
fn a_log_that_spills_to_disk_gives_the_same_result() {
    // Each object's updates are spread over three files, and only their order shows the no-ops.
    let update = |index: u32, at| {
        let name = format!("{}{}", "n".repeat(index as usize % 7 * 150), index % 7);
        event(at, "a", "update", "pods/a")
            .with("objectRef.name", name)
            .with("objectRef.resourceVersion", index / 14 + 1)
    };
    let events = every(0.01, 14 * 400, update);
    let (_folder, paths) =
        write(&[0, 1, 2].map(|file| lines(&events[file..].iter().step_by(3).cloned().collect::<Vec<_>>())));
    for room in [0, load::ROOM] {
        let log = load::load(&input::find(&paths).unwrap(), None, room).unwrap();
        let result = json_of(&Audited::One(Box::new(by(&[Key::User]).answer(&log).unwrap())));
        assert_eq!(pick(&result["rows"], &["count", "noop", "noopUnknown"]), json!([[5600, 2800, 7]]));
    }
}

#[test]
fn an_aggregated_apiservers_copy_counts_once_but_a_reused_id_counts_again() {
    let first = event(1.0, "a", "get", "routes/a");
    let again =
        |at| first.clone().with("requestReceivedTimestamp", timestamp(at)).with("stageTimestamp", timestamp(at));
    assert_eq!(ask(&[lines(&[first.clone(), again(1.0005)])], &Query::default())["requests"], 1);
    assert_eq!(ask(&[lines(&[first.clone(), again(5.0)])], &Query::default())["requests"], 2);
}

#[test]
fn an_impersonated_request_goes_to_the_user_it_ran_as() {
    let received = event(0.0, "admin", "get", "pods/a");
    let complete = received.clone().with("impersonatedUser.username", "bob");
    let result = ask(&[lines(&[received.with("stage", "RequestReceived"), complete])], &by(&[Key::User]));
    assert_eq!(pick(&result["rows"], &["user", "count"]), json!([["bob", 1]]));
}

#[test]
fn rates_use_the_time_that_the_logs_cover() {
    let seconds = |files: &[String]| ask(files, &Query::default())["seconds"].as_f64().unwrap().round();
    assert_eq!(seconds(&[gets(0.0, 101), gets(0.0, 101), gets(50.0, 51)]), 100.0, "three apiservers at once");
    assert_eq!(seconds(&[gets(0.0, 50), gets(55.0, 46)]), 100.0, "a rotation");
    assert_eq!(seconds(&[gets(0.0, 51), gets(9000.0, 51)]), 100.0, "hours with no log");
    let old_watch = event(-500.0, "a", "watch", "pods").with("stageTimestamp", timestamp(3.0));
    let result = ask(&[gets(0.0, 101) + &lines(&[old_watch])], &by(&[Key::User]));
    assert_eq!(
        (&result["seconds"], pick(&result["rows"], &["count", "rate"])),
        (&json!(100.001), json!([[102, 1.01999]]))
    );
}

#[test]
fn since_and_until_cut_both_the_requests_and_the_time() {
    let between = |since: &str, until: &str| {
        let result = try_ask(
            &[gets(0.0, 101)],
            &Query { since: since.parse().ok(), until: until.parse().ok(), ..Query::default() },
        )?;
        Ok::<_, AuditError>((result["requests"].as_u64().unwrap(), result["seconds"].as_f64().unwrap().round()))
    };
    assert_eq!(between("2026-01-01T01:00:10+01:00", "2026-01-01 00:00:30").unwrap(), (21, 20.0));
    assert_eq!(between("+10s", "1m").unwrap(), (31, 30.0));
    assert_eq!(between("2027-01-01", "").unwrap(), (0, 0.0));
    assert!(between("+20s", "+10s").unwrap_err().to_string().contains("is after --until"));
}

#[test]
fn filters_select_as_in_scenarios_and_an_empty_table_says_why() {
    let log = [lines(&[
        event(0.0, "scheduler", "update", "pods/a/status"),
        event(1.0, "system:node:a", "patch", "pods/a").with("responseStatus.code", 503),
        event(2.0, "system:node:a", "get", "pods/a"),
    ])];
    let filtered = |filter| ask(&log, &Query { filter: decode(&filter).unwrap(), ..Query::default() });
    assert_eq!(filtered(json!({"verb": "write"}))["requests"], 2);
    assert_eq!(filtered(json!({"client": "system:*", "code": "5*", "namespace": "ns"}))["requests"], 1);
    assert_eq!(
        filtered(json!({"resource": "pod"}))["notes"][0],
        "The log never mentions the resource `pod`; did you mean `pods`?"
    );
}

#[test]
fn a_clients_text_stays_text() {
    let (_folder, paths) = write(&[lines(&[event(0.0, "=1+1,\"x\"\n::error::\x1b[2J", "get", "pods/a")])]);
    let audited = Audited::One(Box::new(audit(&paths, &by(&[Key::User])).unwrap()));
    assert_eq!(
        audited.render(Form::Csv, None, None),
        "user,count,rate,noop,noopUnknown,open\n\"'=1+1,\"\"x\"\"\\n::error::\\x1b[2J\",1,,0,0,0\n"
    );
    assert!(audited.render(Form::Table, None, None).ends_with("0  =1+1,\"x\"\\n::error::\\x1b[2J\n"));
}
