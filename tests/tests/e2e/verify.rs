//! The outcomes of `verify`, and the example in its page of the docs.

use std::fs;

use serde_json::Value;

use crate::support::{Ran, Sandbox, repository};

/// Verifies an operator that prints what its build's shell command prints. `bug` is the failure that is expected.
fn verify(sandbox: &Sandbox, before: &str, after: &str, flags: &[&str]) -> Ran {
    sandbox.scenario(
        "fix",
        r#"
vars: {build: "true"}
verify: {fails: [no-bug]}
cluster: {controllerManager: false}
operators:
  op: {command: [sh, -c, "$(build); echo ready; exec sleep 600"]}
steps:
  - {name: started, start: op}
  - wait: {log: {operator: op, matches: ready}}
  - since: started
    expect:
      no-bug: {log: {operator: op, lacks: bug}}
      no-panic: {log: {operator: op, lacks: panic}}
"#,
    );
    let (before, after) = (format!("build={before}"), format!("build={after}"));
    let args = ["verify", "fix.yaml", "--json", "--before", &before, "--after", &after];
    let mut command = sandbox.command(&[&args, flags].concat());
    Ran::from(command.env("GITHUB_STEP_SUMMARY", sandbox.path("job.md")).output().unwrap())
}

/// Asserts that every form of the report gives `outcome`, and returns the scenario's JSON.
#[track_caller]
fn assert_outcome(sandbox: &Sandbox, ran: &Ran, outcome: &str) -> Value {
    let scenario = ran.json()["scenarios"][0].take();
    assert_eq!(scenario["outcome"], outcome, "{ran}");
    assert_eq!(sandbox.read("out/result.json"), ran.stdout);
    assert!(sandbox.read("out/summary.md").starts_with(&format!("## fix: {outcome}\n")));
    assert_eq!(sandbox.read("job.md").trim_end(), sandbox.read("out/summary.md").trim_end());
    assert!(sandbox.read("out/report.html").contains(&format!(r#""word":"{outcome}""#)));
    let junit = sandbox.read("out/junit.xml");
    assert_eq!(junit.contains("<failure") || junit.contains("<error"), outcome != "verified", "{junit}");
    assert_eq!(ran.stderr.contains("\n::error file=fix.yaml,line="), outcome != "verified", "{ran}");
    scenario
}

#[test]
fn verified() {
    let sandbox = Sandbox::new();
    let ran = verify(&sandbox, "echo bug", "echo fine", &[]).exits(0);
    assert_outcome(&sandbox, &ran, "verified");
    let summary = sandbox.read("out/summary.md");
    for evidence in ["| build | echo bug | echo fine |", "sha256:", "1. start op\n", "kubefault verify fix.yaml"] {
        assert!(summary.contains(evidence), "{evidence} is not in {summary}");
    }
}

#[test]
fn not_reproduced() {
    let sandbox = Sandbox::new();
    let ran = verify(&sandbox, "echo fine", "echo better", &[]).exits(1);
    assert_outcome(&sandbox, &ran, "not-reproduced");
}

#[test]
fn not_fixed() {
    let sandbox = Sandbox::new();
    let ran = verify(&sandbox, "echo bug", "echo still a bug", &[]).exits(1);
    assert_outcome(&sandbox, &ran, "not-fixed");
    assert!(ran.stderr.contains("::error file=fix.yaml,line=14,title=fix (after)%3A no-bug::"), "{ran}");
}

#[test]
fn flaky() {
    let sandbox = Sandbox::new();
    let only_once = format!("mkdir {} && echo bug", sandbox.path("once").display());
    let ran = verify(&sandbox, &only_once, "echo fine", &["--runs", "2"]).exits(1);
    let scenario = assert_outcome(&sandbox, &ran, "flaky");
    assert_eq!(scenario["reason"], "The bad build showed the bug in 1 of 2 runs.");
    assert!(sandbox.read("out/summary.md").contains("passed 1 of 2 (50%)"));
}

#[test]
fn inconclusive() {
    let sandbox = Sandbox::new();
    let ran = verify(&sandbox, "echo panic", "echo fine", &[]).exits(3);
    let scenario = assert_outcome(&sandbox, &ran, "inconclusive");
    assert_eq!(scenario["reason"], "The bad build failed no-panic, but `verify.fails` names no-bug.");
}

#[test]
fn the_docs_example_does_what_the_docs_say() {
    let page = fs::read_to_string(repository().join("docs/verify.md")).unwrap();
    let blocks = |language| page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language));
    let sandbox = Sandbox::new();
    sandbox.write("renewals.yaml", blocks("yaml\n").next().unwrap());

    let ran = Ran::from(sandbox.shell(&blocks("sh\n").collect::<String>()).output().unwrap()).exits(0);

    // Figures differ from run to run, and plurals with them.
    let words = |text: &str| text.split(|one: char| one.is_ascii_digit() || ".s".contains(one)).collect::<String>();
    for line in blocks("text\n").flat_map(str::lines) {
        assert!(words(&ran.stdout).contains(&words(line)), "{line} is not in {ran}");
    }
    assert!(sandbox.read("proof/summary.md").starts_with("## renewals: verified"));
}
