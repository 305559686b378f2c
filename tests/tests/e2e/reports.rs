//! Reports of saved runs, of shards and of runs that were cut short.

use std::{collections::BTreeSet, fs, path::PathBuf};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, eventually, repository};

const FILES: [&str; 4] = ["result.json", "summary.md", "junit.xml", "report.html"];

/// Text that would act as something else in one format or another.
pub const HOSTILE: &str = "::error::</script><script>alert(1)</script> \"q\" 'a' | `b` ##[error] \x1b[31m \0 end";

/// A build that fails ends the run before it costs a cluster.
const UNBUILDABLE: &str = "
operators: {op: {command: [op], build: ['false']}}
steps: [start: op, expect: {runs: {process: {operator: op, running: true}}}]
";

/// A `verify` as the first release saved it. It must stay as it is, and stay readable.
pub fn fixture() -> PathBuf {
    repository().join("tests/fixtures/format-1")
}

fn names(ran: &Ran) -> Vec<String> {
    let json = ran.json();
    json["scenarios"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_run_saved_in_format_1_is_still_reported() {
    let sandbox = Sandbox::new();
    let ran = sandbox.kubefault(&["report", fixture().to_str().unwrap(), "--out", "out", "--json"]).exits(0);
    let scenario = &ran.json()["scenarios"][0];
    assert_eq!(scenario["outcome"], "verified");
    assert_eq!(scenario["before"][0]["checks"][0]["name"], "quiet-writes");
    assert!(sandbox.read("out/summary.md").contains("```sh\nkubefault verify "));
    assert!(sandbox.read("out/report.html").contains(r#""label":"limit 1/s""#));
}

#[test]
fn what_is_no_saved_run_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/notes.txt", "");
    sandbox.write("damaged/history.jsonl", "{\"header\":{\"format\":1}}\nnonsense\n");
    sandbox.write("newer/history.jsonl", "{\"header\":{\"format\":2}}\n");
    for (folder, message) in [
        ("missing", "cannot read missing"),
        ("empty", "empty holds no history.jsonl"),
        ("damaged", "damaged/history.jsonl:2: not a line"),
        ("newer", "upgrade kubefault"),
    ] {
        sandbox.kubefault(&["report", fixture().to_str().unwrap(), folder, "--out", "out"]).exits(2).says(message);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn shards_are_stable_cover_each_scenario_once_and_merge() {
    let sandbox = Sandbox::new();
    let all = ["a", "b", "c", "d", "e", "f", "g"];
    for name in all {
        sandbox.scenario(name, UNBUILDABLE);
    }
    let backwards: Vec<String> = all.iter().rev().map(|name| format!("{name}.yaml")).collect();
    let mut covered = Vec::new();
    for (shard, out) in [("1/3", "one"), ("2/3", "two"), ("3/3", "three")] {
        let run = |paths: &[&str]| {
            let flags = ["run", "--json", "--shard", shard, "--out", out];
            BTreeSet::from_iter(names(&sandbox.kubefault(&[&flags, paths].concat()).exits(3)))
        };
        let part = run(&["."]);
        assert_eq!(part, run(&backwards.iter().map(String::as_str).collect::<Vec<_>>()));
        assert!((2..=3).contains(&part.len()), "{part:?}");
        covered.extend(part);
    }
    covered.sort();
    assert_eq!(covered, all);

    let merged = sandbox.kubefault(&["report", "three", "one", "two", "./one", "--json"]).exits(3);
    assert_eq!(names(&merged), all);
    assert_eq!(sandbox.read("kubefault-report/junit.xml").matches("<error").count(), all.len());
    assert_eq!(sandbox.read("kubefault-report/summary.md").matches("--shard").count(), 3);
}

#[test]
fn only_a_terminal_gets_live_lines_and_no_color_is_obeyed() {
    let sandbox = Sandbox::new();
    sandbox.scenario("a", UNBUILDABLE);
    let colour = |text: &str| text.contains("\x1b[1;33m") || text.contains("\x1b[36m") || text.contains("\x1b[0m");
    let on_terminal = |no_color| {
        let mut script = sandbox.shell("script -qec 'kubefault run a.yaml --repeat 2' /dev/null");
        Ran::from(script.env("TERM", "xterm").env("NO_COLOR", no_color).output().unwrap()).exits(3).stdout
    };
    let (coloured, plain) = (on_terminal(""), on_terminal("1"));
    assert!(colour(&coloured) && coloured.contains("of 2 runs done"), "{coloured:?}");
    assert!(!colour(&plain) && plain.contains("of 2 runs done"), "{plain:?}");

    let piped = sandbox.kubefault(&["run", "a.yaml"]).exits(3).says("- a: fetching and building\n");
    assert!(!piped.to_string().contains(['\x1b', '\r']), "{piped}");
}

/// Sends `signal` to a run that has passed one check and is in its next step.
fn cut_short(signal: Signal) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new();
    sandbox.scenario(
        "long",
        "
cluster: {controllerManager: false}
steps:
  - expect: {first: {object: {apiVersion: v1, kind: Namespace, metadata: {name: default}}}}
  - sleep: 10m
",
    );
    let run = sandbox.command(&["run", "long.yaml"]).spawn().unwrap();
    eventually("the second step", || (sandbox.events("long", "stepBegan").len() == 2).then_some(()));
    kill(Pid::from_raw(run.id().try_into().unwrap()), signal).unwrap();
    let ran = Ran::from(run.wait_with_output().unwrap());
    eventually("its cluster to end", || sandbox.processes().is_empty().then_some(()));
    (sandbox, ran)
}

#[track_caller]
fn assert_incomplete(sandbox: &Sandbox) {
    let [json, summary, junit, page] = FILES.map(|name| sandbox.read(format!("out/{name}")));
    let run = serde_json::from_str::<Value>(&json).unwrap()["scenarios"][0].take();
    assert_eq!([&run["verdict"], &run["complete"]], [&json!("inconclusive"), &json!(false)]);
    assert_eq!(run["checks"][0]["verdict"], "pass");
    assert!(summary.starts_with("## long: inconclusive (incomplete)"), "{summary}");
    assert!(junit.contains(r#"failures="0" errors="1""#), "{junit}");
    assert!(page.contains(r#""complete":false"#) && page.contains("sleep 600 s"));
}

#[test]
fn a_killed_run_is_reported_as_incomplete() {
    let (sandbox, _) = cut_short(Signal::SIGKILL);
    let report = Ran::from(sandbox.command(&["report", "out"]).output().unwrap());
    report.exits(3).says("cut short").says("during `sleep 600 s`");
    assert_incomplete(&sandbox);
}

#[test]
fn an_interrupted_run_reports_itself_as_incomplete() {
    let (sandbox, ran) = cut_short(Signal::SIGTERM);
    ran.exits(3);
    assert_incomplete(&sandbox);
}

#[test]
fn hostile_names_and_log_lines_stay_text() {
    let sandbox = Sandbox::new();
    let line = sandbox.write("line", format!("{HOSTILE}\nready\n"));
    let scenario = json!({
        "apiVersion": "kubefault/v1", "kind": "Scenario", "name": HOSTILE, "description": HOSTILE,
        "cluster": {"controllerManager": false},
        "operators": {"op": {"command": ["tail", "-f", line]}},
        "steps": [
            {"name": "started", "start": "op"},
            {"wait": {"log": {"operator": "op", "matches": "ready"}}},
            {"since": "started", "expect": {HOSTILE: {"log": {"operator": "op", "lacks": "alert"}}}},
        ],
    });
    sandbox.write("hostile.yaml", format!("{scenario:#}"));
    let mut command = sandbox.command(&["run", "hostile.yaml", "--repeat", "2"]);
    let ran = Ran::from(command.env("GITHUB_STEP_SUMMARY", sandbox.path("job.md")).output().unwrap());
    let ran = ran.exits(1).says("passed 0 of 2");

    let [json, summary, junit, page] = FILES.map(|name| sandbox.read(format!("out/{name}")));
    for text in [&ran.stdout, &ran.stderr, &json, &summary, &junit, &page] {
        assert!(text.contains("alert(1)") && !text.contains(['\x1b', '\0']), "{text}");
    }
    for line in ran.stdout.lines().chain(ran.stderr.lines()) {
        let is_ours = line.starts_with("::error file=hostile.yaml,line=");
        assert!(!line.contains("##[") && (is_ours || !line.trim_start().starts_with("::")), "{line}");
    }
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["scenarios"][0]["name"], HOSTILE);
    assert!(summary.contains(r#"\<script\>alert(1)\</script\> "q" 'a' \| \`b\`"#) && !summary.contains("<script>"));
    assert!(!junit.contains("<script>") && !page.contains("<script>alert"));
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), FILES.len() + 1);
}
