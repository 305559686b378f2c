//! Webhooks and aggregated APIs that local Pods serve, and the stand-ins for their certificates' issuers.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, repository};

const HOOKS: &str = "
operators:
  hooks:
    manifests: shipped.yaml
    command: [python3, server.py]
    env: {WHO: hooks-$(replica)}
    replicas: 2
";

/// A sandbox with these files of `tests/fixtures/webhooks`.
pub fn with_fixtures(names: [&str; 2]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        sandbox.write(name, fs::read(repository().join("tests/fixtures/webhooks").join(name)).unwrap());
    }
    sandbox
}

/// The server, what it ships, and a Thing for kubectl.
pub fn with_server() -> Sandbox {
    let sandbox = with_fixtures(["server.py", "shipped.yaml"]);
    let trial = json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "trial"}});
    sandbox.write("trial.json", trial.to_string());
    sandbox
}

/// Steps that make a Thing, and check that the replica `by` admitted it and that it can be read in another version.
fn admitted(name: &str, by: &str) -> String {
    format!(
        "
  - apply: {{apiVersion: example.com/v1, kind: Thing, metadata: {{name: {name}}}}}
  - expect:
      {name}:
        object:
          {{apiVersion: example.com/v2, kind: Thing, metadata: {{name: {name}, labels: {{seen-by: {by}}}}}, convertedTo: example.com/v2}}"
    )
}

/// Replicas take turns being the only one, and at last none is ready. `between` comes before the second turn.
pub fn replicas_come_and_go(between: &str) -> String {
    let first = admitted("first", "hooks-0");
    let second = admitted("second", "hooks-1");
    format!(
        "{HOOKS}
steps:
  - start: hooks/0{first}
  - run: kubectl get --raw /apis/metrics.example.com/v1
  - start: hooks/1
  - kill: hooks/0{between}{second}
  - apply: {{apiVersion: example.com/v1, kind: Thing, metadata: {{name: retire}}}}
  - wait:
      object:
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {{name: v1.metrics.example.com}}
        status: {{conditions: [{{type: Available, status: 'False'}}]}}
  - run: [sh, -c, 'while kubectl create --dry-run=server --validate=false -f trial.json; do :; done']
    within: 30s
  - name: none-ready
    apply: {{apiVersion: example.com/v1, kind: Thing, metadata: {{name: third}}}}
"
    )
}

/// Asserts what [`replicas_come_and_go`] must show.
#[track_caller]
pub fn assert_followed_the_replicas(sandbox: &Sandbox, run: &str, ran: Ran) -> Ran {
    let ran = ran.judged("first", "pass", "").judged("second", "pass", "");
    let calls = sandbox.events(run, "serviceCall").into_iter().filter(|call| call["service"] == "hooks");
    let mut outcomes: Vec<Value> = calls.map(|call| call["outcome"].clone()).collect();
    outcomes.dedup();
    for index in 0..2 {
        assert!(outcomes.contains(&json!({"reached": {"name": "hooks", "index": index}})), "{outcomes:?}");
    }
    assert_eq!(outcomes.last().unwrap(), "noReadyReplica");
    let stand_ins = &ran.json()["scenarios"][0]["standIns"];
    assert!(stand_ins["certManager"].is_string() && stand_ins["serviceCa"].is_string(), "{stand_ins}");
    ran.judged("none-ready", "inconclusive", "Nothing answered for the webhook behind the Service system/hooks")
}

#[test]
fn calls_reach_a_ready_replica_through_an_outage_and_fail_when_none_is_left() {
    let sandbox = with_server();
    let later = "
  - restart: apiserver
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: later, annotations: {service.alpha.openshift.io/inject-cabundle: 'true'}}}
  - delete: {apiVersion: v1, kind: Secret, metadata: {namespace: system, name: root}}
  - wait: {object: {apiVersion: v1, kind: Secret, metadata: {namespace: system, name: root}}}
  - run: [sh, -c, 'until kubectl get configmap later -o yaml | grep -q service-ca.crt; do sleep 0.1; done']
    within: 30s";
    let ran = sandbox.run("turns", &replicas_come_and_go(later));
    let ran = assert_followed_the_replicas(&sandbox, "turns", ran);
    ran.judged("none-ready", "inconclusive", "the call to the Service system/hooks:443 found no ready replica");
    assert!(sandbox.read("out/report.html").contains(r#""group":"Webhooks","title":"system/hooks:443""#));
}

#[test]
fn loopback_is_still_reached_and_a_long_temporary_path_is_no_obstacle() {
    let sandbox = with_server();
    let body = format!(
        "{HOOKS}
  plain:
    command: [python3, server.py, '$(port.plain):.']
    env: {{WHO: plain}}
cluster: {{controllerManager: false}}
steps:
  - start: hooks
  - run: [sh, -c, 'for file in crt key; do kubectl get -n system secret serving -o \"jsonpath={{.data.tls\\.$file}}\" | base64 -d > tls.$file; done']
  - start: plain
  - wait: {{log: {{operator: plain, matches: serving}}}}
  - apply:
      - {{apiVersion: v1, kind: Service, metadata: {{name: outside}}, spec: {{type: ExternalName, externalName: localhost}}}}
      - apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {{name: v1.outside.example.com}}
        spec:
          group: outside.example.com
          version: v1
          groupPriorityMinimum: 100
          versionPriority: 100
          insecureSkipTLSVerify: true
          service: {{namespace: default, name: outside, port: $(port.plain)}}
      - apiVersion: admissionregistration.k8s.io/v1
        kind: MutatingWebhookConfiguration
        metadata: {{name: by-url, annotations: {{cert-manager.io/inject-ca-from: system/serving}}}}
        webhooks:
          - name: by-url.example.com
            rules: [{{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [configmaps]}}]
            clientConfig: {{url: 'https://localhost:$(port.plain)/'}}
            sideEffects: None
            admissionReviewVersions: [v1]
      - apiVersion: cert-manager.io/v1
        kind: Issuer
        metadata: {{name: public}}
        spec: {{acme: {{}}}}
  - run: [sh, -c, 'until kubectl create configmap trial --dry-run=server -o yaml | grep -q \"seen-by: plain\"; do sleep 0.1; done']
    within: 30s
  - expect:
      external:
        object:
          apiVersion: apiregistration.k8s.io/v1
          kind: APIService
          metadata: {{name: v1.outside.example.com}}
          status: {{conditions: [{{type: Available, status: 'True'}}]}}
      issued:
        object:
          apiVersion: cert-manager.io/v1
          kind: Certificate
          metadata: {{namespace: system, name: serving}}
          status: {{conditions: [{{type: Ready, status: 'True'}}]}}
      not-played:
        object:
          apiVersion: cert-manager.io/v1
          kind: Issuer
          metadata: {{name: public}}
          status: {{conditions: [{{type: Ready, status: 'False'}}]}}
"
    );
    let deep = sandbox.path("deep".repeat(30));
    fs::create_dir(&deep).unwrap();
    let mut run = sandbox.command(&["run", sandbox.scenario("loopback", &body).to_str().unwrap()]);
    Ran::from(run.env("TMPDIR", &deep).output().unwrap()).exits(0).says("cert-manager did not run");
    assert_eq!(fs::read_dir(deep).unwrap().count(), 0);
}

#[test]
fn what_the_cluster_lacks_is_named_with_its_remedy_and_a_plain_command_gets_no_stand_in() {
    let sandbox = with_server();
    let monitors = "---
{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}}
---
{apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {name: a}}
";
    sandbox.write("shipped.yaml", sandbox.read("shipped.yaml") + monitors);
    let lacking = sandbox.scenario("lacking", &format!("{HOOKS}steps:\n  - {{name: lacking, start: hooks}}\n  - expect: {{up: {{process: {{operator: hooks, running: true}}}}}}"));
    let plain = "
cluster: {controllerManager: false}
operators: {plain: {command: [kubectl, get, secrets, --watch]}}
steps:
  - start: plain
  - wait: {requests: {client: plain, verb: watch, min: 1}}
  - apply:
      - apiVersion: v1
        kind: Service
        metadata: {name: asks, annotations: {service.beta.openshift.io/serving-cert-secret-name: asks}}
        spec: {ports: [{port: 443}]}
  - for: 1s
    expect: {unissued: {absent: {apiVersion: v1, kind: Secret, metadata: {name: asks}}}}
  - name: no-definition
    apply: {apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: a}, spec: {selfSigned: {}}}
";
    let plain = sandbox.scenario("plain", plain);
    sandbox
        .kubefault(&["run", "--json", lacking.to_str().unwrap(), plain.to_str().unwrap()])
        .judged("lacking", "inconclusive", "`omit: [ServiceMonitor, PrometheusRule]`")
        .judged("unissued", "pass", "")
        .judged("no-definition", "inconclusive", "`apply` its CustomResourceDefinition first");
    assert_eq!(sandbox.events("plain", "standIn"), [] as [Value; 0]);
}

#[test]
#[ignore = "waits a minute"]
fn nightly_a_start_says_what_its_webhook_lacks() {
    let sandbox = with_server();
    sandbox.write("shipped.yaml", sandbox.read("shipped.yaml").replace("hooks.system.svc", "other.system.svc"));
    let said = "MutatingWebhookConfiguration things calls the Service system/hooks:443, but the replica's certificate \
                is not for hooks.system.svc";
    sandbox.run("misnamed", &replicas_come_and_go("")).judged("start", "inconclusive", said);
}
