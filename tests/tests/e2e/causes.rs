//! A failure says why, in the terminal and in every report.

use crate::support::Sandbox;

#[test]
fn a_failure_gives_its_cause_everywhere() {
    let scenario = r#"
cluster: {controllerManager: false}
operators:
  op: {command: [sh, op.sh]}
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: busy}}
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}, {name: tls, port: 443}]}}
  - {name: began, start: op}
  - {wait: {log: {operator: op, matches: done}}, within: 5m}
  - since: began
    expect:
      quiet: {requests: {verb: patch, max: 1}}
      made: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: wanted}}}
      port: {object: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: tls, port: 8443}]}}}
  - run: touch go
  - {name: doomed, wait: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: never}}}, within: 1h}
"#;
    let script = r#"
for n in 1 2; do kubectl patch configmap busy --patch "{\"data\": {\"seenAt\": \"$n\"}}"; done
kubectl create configmap Wanted 2>/dev/null
echo done
until [ -e go ]; do sleep 0.1; done
echo 'panic: assignment to nil map'
seq 100
exit 2
"#;
    let causes = [
        "ConfigMap default/busy (2)",
        "data.seenAt (2)",
        "got 422",
        "a lowercase RFC 1123 subdomain",
        "had 443 in spec.ports",
        "gone for good",
        "panic: assignment to nil map",
    ];
    let sandbox = Sandbox::new();
    sandbox.write("op.sh", script);
    sandbox.scenario("why", scenario);
    let ran = sandbox.kubefault(&["run", "why.yaml"]).exits(1);
    let reports =
        ["result.json", "junit.xml", "summary.md", "report.html"].map(|name| sandbox.read(format!("out/{name}")));
    for text in reports.iter().chain([&ran.stdout]).map(|text| text.replace('\\', "")) {
        causes.iter().for_each(|cause| assert!(text.contains(cause), "no {cause:?} in {text:.5000}"));
    }
}
