//! `kubefault audit`, from the command line.

mod live;
mod shared_data;

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, repository};

const OPERATOR: &str = "system:serviceaccount:ca:operator";

/// A request of the operator's to its lock, whose version is new each second.
fn line(second: usize, verb: &str, code: u16) -> String {
    let time = format!("2026-01-01T00:{:02}:{:02}.000000Z", second / 60, second % 60);
    let event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": format!("{verb}-{second}"),
        "stage": "ResponseComplete", "verb": verb, "user": {"username": OPERATOR}, "responseStatus": {"code": code},
        "objectRef": {"resource": "configmaps", "namespace": "ca", "name": "lock", "resourceVersion": format!("1{second}")},
        "requestReceivedTimestamp": time, "stageTimestamp": time,
    });
    format!("{event}\n")
}

/// Two minutes with an update every `period` seconds.
fn log(period: usize) -> String {
    (0..=120).step_by(period).map(|second| line(second, "update", 200)).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("hot.log", log(1));
    sandbox.write("calm.log", log(10));
    sandbox
}

fn audit(sandbox: &Sandbox, words: &str) -> Ran {
    sandbox.kubefault(&["audit"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
}

/// These fields of each item of a list.
fn pick(list: &Value, fields: &[&str]) -> Value {
    let picked = |item: &Value| fields.iter().map(|field| item[field].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(picked).collect()
}

#[test]
fn with_no_flags_it_says_what_looks_wrong() {
    let sandbox = sandbox();
    audit(&sandbox, "hot.log")
        .exits(0)
        .says("Busiest clients")
        .says(&format!("hot-loop: {OPERATOR} wrote the same configmaps 121 times: ca/lock"))
        .says("1.00/s from 2026-01-01T00:00:00Z to 2026-01-01T00:02:00Z");
    audit(&sandbox, "calm.log").exits(0).says("Nothing looks wrong.");
}

#[test]
fn a_table_comes_as_json_as_csv_and_with_a_timeline() {
    let sandbox = sandbox();
    sandbox.write("cut.log", log(1) + "{\"kind\":\"Ev");
    let ran = audit(&sandbox, "cut.log --by object,code --verb write --since 1m --json --out report")
        .exits(0)
        .says("warning: cut.log:122: skipped: damaged or cut off");
    let result = ran.json();
    assert_eq!(pick(&json!([result]), &["format", "requests", "seconds", "skippedLines"]), json!([[1, 61, 60.0, 1]]));
    assert_eq!(pick(&result["rows"], &["object", "code", "count", "noop"]), json!([["ca/lock", 200, 61, null]]));
    assert_eq!(sandbox.read("report/result.json"), ran.stdout);
    assert!(sandbox.read("report/report.html").contains(OPERATOR));

    let stdin = File::open(sandbox.path("calm.log")).unwrap();
    let piped = Ran::from(sandbox.command(&["audit", "--by", "verb", "--csv"]).stdin(stdin).output().unwrap());
    assert_eq!(piped.exits(0).stdout, "verb,count,rate,noop,noopUnknown,open\nupdate,13,0.108333,,1,0\n");
}

#[test]
fn a_budget_of_format_1_gives_verdicts_exit_codes_and_junit() {
    let sandbox = sandbox();
    let fixture = repository().join("tests/fixtures/budget-1.yaml");
    sandbox.write("budget.yaml", std::fs::read(fixture).unwrap());
    sandbox.write("retries.log", [1, 2, 4, 8, 16, 32].map(|second| line(second, "get", 503)).concat());

    audit(&sandbox, "calm.log retries.log --budget budget.yaml").exits(0).says("PASS service-ca");
    let failed = audit(&sandbox, "hot.log retries.log --budget budget.yaml --out report --json").exits(1).json();
    assert_eq!(
        pick(&failed["checks"], &["name", "verdict"]),
        json!([["quiet-writes", "fail"], ["no-noop-writes", "pass"], ["backs-off", "pass"]])
    );
    let junit = sandbox.read("report/junit.xml");
    assert!(junit.contains("quiet-writes") && junit.contains("failures=\"1\""), "{junit}");

    sandbox.write("other.log", log(10).replace("ca:operator", "ca:other"));
    audit(&sandbox, "other.log --budget budget.yaml").exits(3).says("The log never mentions the user");
    audit(&sandbox, "--before hot.log retries.log --after calm.log retries.log --budget budget.yaml")
        .exits(0)
        .says("VERIFIED");
    audit(&sandbox, "--before hot.log retries.log --after hot.log retries.log --budget budget.yaml")
        .exits(1)
        .says("NOT-FIXED");
}

#[test]
fn two_logs_are_compared() {
    let sandbox = sandbox();
    audit(&sandbox, "--before hot.log --after calm.log").exits(0).says("-89%").says("gone hot-loop");
    audit(&sandbox, "--before hot.log --after calm.log --by verb --csv")
        .exits(0)
        .says("verb,before.count,before.rate,");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let sandbox = sandbox();
    sandbox.write("newer.yaml", "apiVersion: kubefault/v2\nkind: Budget\n");
    for (words, cause) in [
        ("missing.log", "cannot read missing.log"),
        ("newer.yaml", "give a budget with --budget"),
        ("-", "stdin holds no audit event: it seems to be empty"),
        ("hot.log --budget newer.yaml", "newer.yaml:1: apiVersion: unknown name `kubefault/v2`"),
        ("hot.log --budget newer.yaml --verb get", "cannot be used with"),
        ("hot.log --by usr", "did you mean `user`?"),
        ("hot.log --verb put", "--verb: unknown verb `put`; did you mean `update`?"),
        ("hot.log --since yesterday", "write a time like"),
        ("hot.log --interval 30s", "--interval goes with two scrapes"),
        ("--before hot.log", "--after"),
    ] {
        audit(&sandbox, words).exits(2).says(cause);
    }
}
