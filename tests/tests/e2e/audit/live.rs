//! The apiserver's own log of a run gets the verdicts that the run's checks gave.

use std::{fs, path::Path, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Sandbox, repository};

/// Verifies a shipped scenario, and judges the log of each side by each of its checks on requests.
fn verdicts_agree(scenario: &str, expected: Value) {
    let sandbox = Sandbox::new();
    let file = repository().join(format!("suites/scenarios/openshift/{scenario}.yaml"));
    let result = sandbox.kubefault(&["verify", "--json", "--runs", "1", file.to_str().unwrap()]).exits(0).json();
    let mut verdicts = json!({});
    for side in ["before", "after"] {
        let run = &result["scenarios"][0][side][0];
        let folder = sandbox.path(run["artifacts"].as_str().unwrap());
        for check in run["checks"].as_array().unwrap() {
            if let Some(verdict) = judge_again(&sandbox, &folder, check) {
                assert_eq!(verdict, check["verdict"], "{side}: {check}");
                verdicts[side][check["name"].as_str().unwrap()] = verdict;
            }
        }
    }
    assert_eq!(verdicts, expected);
}

/// The verdict of the same check over the same window, if a budget can hold it.
fn judge_again(sandbox: &Sandbox, folder: &Path, check: &Value) -> Option<Value> {
    let kind = ["requests", "noopWrites"].into_iter().find(|kind| check["spec"].get(kind).is_some())?;
    let mut spec = check["spec"].clone();
    spec[kind]["client"] = format!("kubefault:{}", spec[kind]["client"].as_str().unwrap()).into();
    sandbox.write(
        "budget.json",
        json!({"apiVersion": "kubefault/v1", "kind": "Budget", "expect": {"it": spec}}).to_string(),
    );

    let header: Value =
        fs::read_to_string(folder.join("history.jsonl")).unwrap().lines().next().unwrap().parse().unwrap();
    let started: Timestamp = header["header"]["started"].as_str().unwrap().parse().unwrap();
    let [since, until] =
        ["from", "to"].map(|end| (started + Duration::from_micros(check["window"][end].as_u64().unwrap())).to_string());
    let log = folder.join("audit.log");
    let flags = ["--budget", "budget.json", "--since", &since, "--until", &until, "--json"];
    Some(sandbox.kubefault(&[&["audit", log.to_str().unwrap()], &flags[..]].concat()).json()["verdict"].take())
}

#[test]
fn on_the_write_rate_of_locks() {
    verdicts_agree(
        "lease-write-rate",
        json!({
            "before": {"quiet-writes": "fail", "quiet-reads": "fail", "still-renews": "pass"},
            "after": {"quiet-writes": "pass", "quiet-reads": "pass", "still-renews": "pass"},
        }),
    );
}

#[test]
fn on_noop_updates() {
    verdicts_agree(
        "noop-rolebindings",
        json!({"before": {"no-noop-writes": "fail"}, "after": {"no-noop-writes": "pass"}}),
    );
}
