//! Operators that run in Pods.

use super::{Image, MANIFESTS, assert_passed_but_for_silences, on_kind};
use crate::support::{Sandbox, repository};

const FROM_A_CHART: &str = r#"
cluster: {kindConfig: CONFIG}
operators:
  custodian:
    helm: {chart: chart, namespace: operators, valuesFiles: [values.yaml], values: {lease: 8s/7s/500ms}}
    replicas: 2
    restart: always
steps:
  - start: custodian/0
  - wait: {lease: {lock: operators/custodian, heldBy: custodian/0}}
  - start: custodian/1
  - inject: {match: {client: custodian, verb: patch}, crash: true, times: 1}
  - name: work
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, labels: {kubefault.test/guarded: "true"}}}
  - wait: {log: {operator: custodian, matches: signed guarded}}
    within: 1m
  - wait: {process: {operator: custodian, running: true}}
    after: work
  - since: work
    expect:
      writes: {requests: {client: custodian, verb: patch, resource: configmaps, min: 2, max: 2}}
      restarted: {process: {operator: custodian, maxRestarts: 1}}
      opened:
        count:
          equals: 2
          object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: operators, labels: {kubefault/opens-proxy: ""}}}
      no-delete-hook: {absent: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: operators, name: farewell}}}
  - name: killed
    kill: custodian/leader
  - wait: {log: {operator: custodian, matches: signed guarded}}
    after: killed
    within: 1m
  - pause: custodian/leader
  - sleep: 500ms
  - for: 2s
    expect:
      frozen: {requests: {client: custodian, max: 0}}
  - resume: custodian/leader
  - restart: custodian
  - wait: {lease: {lock: operators/custodian, heldBy: custodian}}
    within: 1m

  - stop: apiserver
  - kill: custodian
  - start: apiserver
  - for: 5s
    expect:
      kept-down: {requests: {client: custodian, verb: write, max: 0}}
"#;

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn pods_from_a_chart_are_counted_crashed_and_killed_on_several_nodes() {
    let (sandbox, image) = (Sandbox::new(), Image::build("chart", &[]));
    let template = MANIFESTS
        .replace("IMAGE", "{{ .Values.image }}")
        .replace("[custodian]", "[custodian, '--lease={{ .Values.lease }}']")
        .replace("namespace: default", "namespace: '{{ .Release.Namespace }}'");
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: farewell, annotations: {helm.sh/hook: pre-delete}}}";
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: custodian, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", template);
    sandbox.write("chart/templates/hook.yaml", hook);
    sandbox.write("values.yaml", format!("{{image: '{}', lease: overridden}}", image.0));
    let config = repository().join("kind-configs/multi-node.yaml");
    let ran = on_kind(&sandbox, "chart", &FROM_A_CHART.replace("CONFIG", config.to_str().unwrap()));
    assert_passed_but_for_silences(&ran, &["frozen", "kept-down"]);
    assert_eq!(ran.check("restarted")["measured"]["restarts"], 1);
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn a_pod_that_cannot_start_is_explained() {
    let (sandbox, image) = (Sandbox::new(), Image::build("broken", &[]));
    let manifests = MANIFESTS.replace("IMAGE", &image.0);
    sandbox.write("base/all.yaml", &manifests);
    sandbox.write("base/kustomization.yaml", "resources: [all.yaml]");
    sandbox.write("no-rights.yaml", manifests.replace("resources: [leases]", "resources: [others]"));
    for (config, operator, explanation) in [
        // The node's own loopback has no registry.
        (
            "audit",
            "manifests: base, images: {kubefault.test/operator: 'localhost:1/absent:1'}",
            "manager has ErrImagePull",
        ),
        ("large-csv", "manifests: base, args: [--misspelt], restart: always", "unexpected argument '--misspelt'"),
        ("audit", "manifests: no-rights.yaml", "forbidden to get leases; check its RBAC"),
    ] {
        let config = repository().join(format!("kind-configs/{config}.yaml"));
        let body =
            format!("cluster: {{kindConfig: {config:?}}}\noperators: {{op: {{{operator}}}}}\nsteps: [start: op]");
        on_kind(&sandbox, "broken", &body).exits(3).judged("start", "inconclusive", explanation);
        assert!(sandbox.path("out/broken/logs/kind").is_dir() && !sandbox.read("out/broken/audit.log").is_empty());
    }
}
