//! What proves nothing is never a pass.

use crate::support::Sandbox;

#[test]
fn no_check_passes_on_an_empty_record() {
    let scenario = r#"
cluster: {controllerManager: false}
operators:
  silent: {command: [sleep, 1000]}
  crashing: {command: [sh, -c, 'kubectl get namespaces && until [ -e crash ]; do sleep 0.1; done; echo bye; exit 7']}
  healthy: {command: [sh, -c, 'kubectl get namespaces && sleep 1000']}
steps:
  - {name: began, start: silent}
  - start: crashing
  - start: healthy
  - wait: {requests: {client: crashing, resource: namespaces, code: 200, min: 1}}
    within: 5m
  - wait: {requests: {client: healthy, resource: namespaces, code: 200, min: 1}}
    within: 5m
  - run: touch crash
  - wait: {process: {operator: crashing, running: false}}
  - since: began
    expect:
      silent: {requests: {client: silent, verb: write, max: 0}}
      crashed: {requests: {client: crashing, verb: write, max: 0}}
      misspelt: {requests: {client: healthy, resource: confgmaps, max: 0}}
      too-short: {requests: {client: healthy, verb: write, maxRate: 1/h}}
  - name: never
    wait: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: never}}}
    within: 300ms
  - run: touch went-on
"#;
    let sandbox = Sandbox::new();
    let ran = sandbox.run("empty", scenario).exits(3);
    assert_eq!(ran.json()["verdict"], "inconclusive");
    ran.judged("silent", "inconclusive", "silent never sent a request")
        .judged("crashed", "inconclusive", "crashing/0 exited by itself")
        .judged("misspelt", "inconclusive", "did you mean `configmaps`")
        .judged("too-short", "inconclusive", "too short to measure")
        .judged("never", "inconclusive", "timed out after 0.3 s. At the end, there was no ConfigMap never.")
        .judged("never", "inconclusive", "bye");
    assert!(!sandbox.path("went-on").exists());
}

#[test]
fn a_component_that_will_not_start_shows_its_command_and_log() {
    let ran = Sandbox::new().run("broken", "cluster: {apiserverArgs: [--no-such-flag]}\nsteps: [sleep: 1s]").exits(3);
    ran.judged("set-up", "inconclusive", "kube-apiserver --etcd-servers=").judged(
        "set-up",
        "inconclusive",
        "unknown flag: --no-such-flag",
    );
}

#[test]
fn a_build_that_fails_runs_once_and_shows_its_output() {
    let sandbox = Sandbox::new();
    let operator = "{command: [./made], build: [sh, -c, 'echo x >> builds; echo no compiler >&2; exit 1']}";
    sandbox.scenario("unbuilt", &format!("operators: {{keeper: {operator}}}\nsteps: [start: keeper]"));
    let ran = sandbox.kubefault(&["run", "--json", "--repeat=3", "unbuilt.yaml"]).exits(3);
    ran.judged("set-up", "inconclusive", "no compiler");
    assert_eq!(sandbox.read("builds"), "x\n");
}

#[test]
#[ignore = "records 256 MiB"]
fn nightly_an_object_that_changes_without_end_is_watched_only_so_far() {
    let sandbox = Sandbox::new();
    let map = "apiVersion: v1, kind: ConfigMap, metadata: {name: big";
    sandbox.write("big.yaml", format!("{{{map}}}, data: {{padding: {}}}}}", "x".repeat(1_000_000)));
    let body = format!(
        "cluster: {{controllerManager: false}}
steps:
  - apply: big.yaml
  - repeat: {{times: 280, steps: [patch: {{{map}, labels: {{round: r$(i)}}}}}}]}}
  - within: 1s
    expect: {{there: {{object: {{{map}}}}}}}}}"
    );
    sandbox.run("endless", &body).exits(3).judged("there", "inconclusive", "earlier versions have filled the 256 MiB");
}
