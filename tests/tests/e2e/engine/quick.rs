//! The most of kind that one cluster can show, for every change.

use super::{Image, MANIFESTS, on_kind};
use crate::support::Sandbox;

const SCENARIO: &str = r#"
operators:
  custodian: {manifests: deploy.yaml, replicas: 2, args: [--lease=8s/7s/500ms]}
  patient: {manifests: patient.yaml, args: [--lease=10m/9m/500ms, --lock-kind=config-map]}
steps:
  - start: custodian/0
  - wait: {lease: {lock: default/custodian, heldBy: custodian/0}}
  - start: custodian/1
  - inject: {match: {client: custodian, verb: patch}, status: 500, times: 2}
  - name: work
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, labels: {kubefault.test/guarded: "true"}}}
  - wait: {log: {operator: custodian/0, matches: signed guarded}}
  - sleep: 2s
  - since: work
    expect:
      writes: {requests: {client: custodian, verb: patch, resource: configmaps, min: 3, max: 3}}
      measured: {process: {operator: custodian, maxMemory: 200MiB, maxRestarts: 0}}
  - kill: custodian/leader
  - within: 1m
    expect:
      take-over: {lease: {lock: default/custodian, heldBy: custodian/1}}
  - name: asked
    stop: custodian/1
  - since: asked
    within: 10s
    expect:
      graceful: {log: {operator: custodian/1, matches: stopping on SIGTERM}}

  - start: patient
  - wait: {lease: {lock: default/custodian, lockKind: ConfigMap, heldBy: patient}}
  - name: outage
    stop: apiserver
  - wait: {log: {operator: patient, matches: Connect}}
    since: outage
  - start: apiserver
  - within: 1m
    expect:
      recovers: {requests: {client: patient, verb: update, code: 200, min: 1}}
      stays-down: {process: {operator: custodian, running: false}}
"#;

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn pods_from_manifests_are_counted_faulted_and_killed_and_ride_out_an_outage() {
    let (sandbox, image) = (Sandbox::new(), Image::build("quick", &[]));
    let manifests = MANIFESTS.replace("IMAGE", &image.0);
    sandbox.write("deploy.yaml", &manifests);
    let patient = manifests.replace("name: custodian", "name: patient").replace("Name: custodian", "Name: patient");
    sandbox.write("patient.yaml", patient.replace("watch, patch", "watch, patch, create, update"));
    let ran = on_kind(&sandbox, "quick", SCENARIO).exits(0);
    assert!(ran.check("measured")["measured"]["memory"].as_u64().unwrap() > 1 << 20, "{ran}");
    let audit = sandbox.read("out/quick/audit.log");
    let mut patches = audit.lines().filter(|line| line.contains(r#""verb":"patch""#) && line.contains("guarded"));
    assert!(patches.any(|line| line.contains("system:serviceaccount:default:custodian")));
}
