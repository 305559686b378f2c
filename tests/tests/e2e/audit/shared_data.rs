//! Real logs and scrapes, from `../shared/data`.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::pick;
use crate::support::{Ran, Sandbox, shared};

/// Finds events at any depth, also inside strings, and counts their IDs by user and verb.
const JQ_COUNTS: &str = r#"
    [.[] | .. | (., (strings | fromjson?)) | objects | select(has("auditID"))]
    | group_by(.auditID) | map(max_by(.stage) | [(.impersonatedUser // .user).username, .verb])
    | group_by(.) | map(.[0] + [length])"#;

fn audit(paths: &[&Path], flags: &[&str]) -> Value {
    let paths = paths.iter().map(|path| path.to_str().unwrap());
    let words: Vec<&str> = ["audit", "--json"].into_iter().chain(paths).chain(flags.iter().copied()).collect();
    Sandbox::new().kubefault(&words).exits(0).json()
}

fn sorted(rows: &Value) -> Vec<String> {
    let mut rows: Vec<String> = rows.as_array().unwrap().iter().map(Value::to_string).collect();
    rows.sort();
    rows
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_recorded_log_gives_its_true_counts_and_accuses_only_the_guilty() {
    let truth: Value = fs::read_to_string(shared("data/recorded/audit-a.truth.json")).unwrap().parse().unwrap();
    let result = audit(&[&shared("data/recorded/audit-a.log")], &["--by", "user,verb,group,resource,subresource"]);
    assert_eq!(result["requests"], truth["stages"]["RequestReceived"]);
    assert!((result["seconds"].as_f64().unwrap() - truth["span_seconds"].as_f64().unwrap()).abs() < 0.001);
    let completed = result["rows"].as_array().unwrap().iter().filter_map(|row| {
        let count = row["count"].as_u64().unwrap() - row["open"].as_u64().unwrap();
        (count > 0).then(|| json!([row["user"], row["verb"], row["group"], row["resource"], row["subresource"], count]))
    });
    assert_eq!(
        sorted(&completed.collect()),
        sorted(&pick(&truth["completed_requests"], &["user", "verb", "apiGroup", "resource", "subresource", "count"]))
    );

    // The lock's record has times in whole seconds, so a second renewal within one changes nothing.
    let (looping, network) = (&truth["hot_loop"]["user"], "system:serviceaccount:network-operator:default");
    assert_eq!(
        pick(&result["findings"], &["kind", "users", "resource", "count"]),
        json!([
            ["hot-loop", [looping], "configmaps", 131],
            ["noop-updates", [network], "rolebindings", truth["rolebinding_updates"]["noop"]],
            ["noop-updates", [looping], "configmaps", 50],
        ])
    );
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_public_log_gives_the_counts_that_jq_gives() {
    let yaml = BTreeMap::from([
        ("aggregated-create-eventlist.yaml", ("jane@acme.com", "create")),
        ("gke-logentry-1.yaml", ("system:serviceaccount:kube-system:replicaset-controller", "create")),
        ("gke-logentry-2.yaml", ("system:node:gke-sample-cluster-default-abcdefgh-abcd", "patch")),
        ("k3s-noop-update-eventlist.yaml", ("system:k3s-supervisor", "update")),
    ]);
    let files: Vec<_> = fs::read_dir(shared("data/audit")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() > yaml.len());
    for file in files {
        let expected = match yaml.get(file.file_name().unwrap().to_str().unwrap()) {
            Some((user, verb)) => json!([[user, verb, 1]]),
            None => Ran::from(Command::new("jq").args(["-s", JQ_COUNTS]).arg(&file).output().unwrap()).exits(0).json(),
        };
        let result = audit(&[&file], &["--by", "user,verb"]);
        assert_eq!(sorted(&pick(&result["rows"], &["user", "verb", "count"])), sorted(&expected), "{}", file.display());
        assert_eq!(result["skippedLines"], 0, "{}", file.display());
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_scrapes_give_their_true_counts() {
    let [first, second] = ["t0", "t30"].map(|time| shared(&format!("data/recorded/metrics-{time}.txt")));
    let result = audit(&[&first, &second], &["--interval", "30s", "--verb", "update", "--top", "2"]);
    assert_eq!(pick(&result["rows"], &["resource", "count"]), json!([["rolebindings", 59], ["configmaps", 49]]));

    for (version, has_clients) in [("1_14", true), ("1_34", false)] {
        let path = shared(&format!("data/metrics/apiserver-nri-{version}.prom"));
        let text = fs::read_to_string(&path).unwrap();
        let samples = text.lines().filter(|line| line.starts_with("apiserver_request_total{"));
        let total: f64 = samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
        let result = audit(&[&path], &[]);
        assert_eq!((result["requests"].as_f64(), result["rows"][0]["user"].is_string()), (Some(total), has_clients));
    }
}
