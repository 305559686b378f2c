//! `init` and `probe` on projects that ship their own manifests, chart or bundle.

use std::fs;

use crate::support::{Ran, Sandbox, repository};

const RULES: &str =
    "[{apiGroups: [kubefault.test, ''], resources: [gardens, gardens/status, configmaps], verbs: ['*']}]";
const WORKLOAD: &str = "{
  replicas: 1, selector: {matchLabels: {app: gardener}},
  template: {
    metadata: {labels: {app: gardener}},
    spec: {serviceAccountName: gardener, containers: [{name: manager, image: gardener, args: [gardener]}]}}}";

fn garden_file(name: &str) -> String {
    fs::read_to_string(repository().join("suites/probe").join(name)).unwrap()
}

fn deployment_and_rights() -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: gardener}}, spec: {WORKLOAD}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: gardener}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: gardener}}, rules: {RULES}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: gardener}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gardener}}
subjects: [{{kind: ServiceAccount, namespace: default, name: gardener}}]
"
    )
}

/// The gardener, laid out as kubebuilder would.
fn kustomized() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("config/default/kustomization.yaml", "resources: [crd.yaml, manager.yaml, monitor.yaml]");
    sandbox.write("config/default/crd.yaml", garden_file("garden-crd.yaml"));
    sandbox.write("config/default/manager.yaml", deployment_and_rights());
    sandbox.write(
        "config/default/monitor.yaml",
        "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: gardener}}",
    );
    sandbox.write("config/samples/kustomization.yaml", "resources: [herbs.yaml]");
    sandbox.write("config/samples/herbs.yaml", garden_file("garden.yaml"));
    sandbox.write("config/samples/unnamed.yaml", garden_file("garden.yaml").replace("herbs", "weeds"));
    sandbox
}

fn add_bundle(sandbox: &Sandbox) {
    let csv = format!(
        "apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {{name: gardener.v1}}
spec: {{
  installModes: [{{type: AllNamespaces, supported: true}}],
  install: {{spec: {{
    permissions: [{{serviceAccountName: gardener, rules: {RULES}}}],
    deployments: [{{name: gardener, spec: {WORKLOAD}}}]}}}}}}"
    );
    sandbox.write("bundle/manifests/csv.yaml", csv);
    sandbox.write("bundle/manifests/crd.yaml", garden_file("garden-crd.yaml"));
    sandbox.write("bundle/metadata/annotations.yaml", "annotations: {}");
}

/// What `init` said, and what it wrote.
#[track_caller]
fn init(sandbox: &Sandbox) -> (Ran, String) {
    let ran = sandbox.kubefault(&["init", "--name=first", "--force", "--", "test-operator"]).exits(0);
    (ran, sandbox.read("scenarios/first.yaml"))
}

#[test]
fn inits_scenario_passes_as_shipped_and_fails_if_no_controller_runs() {
    let sandbox = kustomized();
    let (_, written) = init(&sandbox);
    assert!(written.contains("manifests: ../config/default") && !written.contains("nodes"), "{written}");
    let brief = written.replace("sleep: 5s", "sleep: 1s").replace("for: 10s", "for: 2s");
    sandbox.write("scenarios/first.yaml", &brief);
    // It is up and it talks to the cluster, which is all that the other checks ask for.
    let idler = "command: [sh, -c, 'while kubectl get gardens; do sleep 0.5; done']";
    let idle = brief.replace("name: first", "name: idle").replace("command: [test-operator]", idler);
    sandbox.write("scenarios/idle.yaml", idle.replace("within: 30s", "within: 2s"));

    let ran = sandbox.kubefault(&["run", "--json", "scenarios"]).exits(1);
    let json = ran.json();
    let not_passed = |name: &str| -> Vec<&str> {
        let run = json["scenarios"].as_array().unwrap().iter().find(|run| run["name"] == name).unwrap();
        let checks = run["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] != "pass");
        checks.map(|check| check["name"].as_str().unwrap()).collect()
    };
    assert!(not_passed("first").is_empty(), "{ran}");
    assert_eq!(not_passed("idle"), ["acts-on/Garden/herbs"], "{ran}");
}

#[test]
fn init_takes_the_first_package_that_can_start_and_follows_its_roles_and_replicas() {
    let sandbox = kustomized();
    add_bundle(&sandbox);
    let busier = deployment_and_rights().replace("configmaps]", "pods]").replace("replicas: 1", "replicas: 2");
    sandbox.write("config/default/manager.yaml", &busier);
    let (_, written) = init(&sandbox);
    for part in ["manifests: ../config/default", "cluster: {nodes: 3}", "replicas: 2", "omit: [ServiceMonitor]"] {
        assert!(written.contains(part), "no {part} in\n{written}");
    }

    let mounting = "volumes: [{name: cert, secret: {secretName: from-olm}}], containers:";
    sandbox.write("config/default/manager.yaml", busier.replace("containers:", mounting));
    let (ran, written) = init(&sandbox);
    ran.says("mounts the Secret from-olm");
    assert!(written.contains("bundle: ../bundle") && !written.contains("nodes"), "{written}");

    sandbox.write("deploy/chart/Chart.yaml", "{apiVersion: v2, name: gardener, version: 1.0.0}");
    sandbox.write("deploy/chart/templates/all.yaml", deployment_and_rights());
    let (_, written) = init(&sandbox);
    assert!(written.contains("helm: {chart: ../deploy/chart}"), "{written}");
    assert!(written.contains("apply: [../config/default/crd.yaml]"), "the chart has no CRD:\n{written}");
    sandbox.kubefault(&["lint", "scenarios"]).exits(0);
}

#[test]
fn init_takes_valid_crds_at_any_depth_and_tells_groups_apart() {
    let sandbox = Sandbox::new();
    let definition = garden_file("garden-crd.yaml");
    sandbox.write("a/b/c/d/e/f/crd.yaml", &definition);
    sandbox.write("stub.yaml", definition.replace("schema:", "# schema:"));
    for folder in ["vendor/x", "pkg/testdata"] {
        sandbox.write(&format!("{folder}/crd.yaml"), definition.replace("kubefault.test", "other.test"));
    }
    sandbox.write("theirs.yaml", garden_file("garden.yaml").replace("kubefault.test", "other.test"));
    sandbox.write("examples/ours.yaml", garden_file("garden.yaml"));
    let (_, written) = init(&sandbox);
    let applied: Vec<&str> = written.lines().filter_map(|line| Some(line.split_once("apply: ")?.1)).collect();
    assert_eq!(applied, ["[../a/b/c/d/e/f/crd.yaml]", "[../examples/ours.yaml]"]);
}

#[test]
fn init_names_the_empty_field_of_an_untouched_sample() {
    let sandbox = kustomized();
    let strict = "spec:\n              required: [plants]\n              type: object";
    sandbox.write(
        "config/default/crd.yaml",
        garden_file("garden-crd.yaml").replace("spec:\n              type: object", strict),
    );
    let untouched = garden_file("garden.yaml").replace("{plants: 2}", "\n  # TODO(user): Add fields here");
    sandbox.write("config/samples/herbs.yaml", untouched);
    init(&sandbox).0.says("`spec` of Garden herbs is empty, and needs `spec.plants`; fill it in");

    fs::remove_file(sandbox.path("config/samples/kustomization.yaml")).unwrap();
    let (ran, written) = init(&sandbox);
    ran.says("config/samples/unnamed.yaml is used instead");
    assert!(written.contains("apply: [../config/samples/unnamed.yaml]"), "{written}");
}

#[test]
fn a_probe_refuses_flags_that_do_not_go_together() {
    let sandbox = kustomized();
    sandbox.kubefault(&["probe", "--manifests=config/default", "--pod", "--", "true"]).exits(2).says("cannot be used");
    sandbox.kubefault(&["probe", "--pod", "--omit=Job", "--", "true"]).exits(2).says("--manifests");
    sandbox.kubefault(&["probe", "--bundle=missing", "--", "true"]).exits(2).says("missing");
}

#[test]
#[ignore = "starts 3 clusters"]
fn nightly_a_kustomized_project_gets_every_kind_of_trial_with_no_further_flag() {
    let line = "probe --json --list --manifests=config/default --workload=config/samples -- test-operator";
    let ran =
        kustomized().kubefault(&Vec::from_iter(line.split(' '))).exits(0).says("lacks their kinds: ServiceMonitor");
    let json = ran.json();
    for kind in ["update", "teardown", "recreate", "stale"] {
        let mut trials = json["trials"].as_array().unwrap().iter();
        assert!(trials.any(|trial| trial["kind"] == kind && trial["skipped"] == false), "no {kind} in {json:#}");
    }
}

#[test]
#[ignore = "starts 8 clusters"]
fn nightly_a_bundles_finding_is_a_scenario_that_fails_until_the_fix() {
    let sandbox = kustomized();
    add_bundle(&sandbox);
    let line = "probe --json --only=idle-writes --bundle=bundle --workload=config/samples -- sh -c";
    let script = r#"exec test-operator "$0" --bug=idle-writes"#;
    let json = sandbox.kubefault(&line.split(' ').chain([script]).collect::<Vec<_>>()).exits(1).json();
    let finding = sandbox.path(json["findings"][0]["scenario"].as_str().unwrap());
    let elsewhere = Sandbox::new();
    elsewhere.kubefault(&["verify", finding.to_str().unwrap(), "--after", "command=[test-operator]"]).exits(0);
}

#[test]
#[ignore = "starts 6 clusters"]
fn nightly_of_two_operators_that_are_probed_as_one_the_first_has_a_finding() {
    let sandbox = kustomized();
    let body = "
operators:
  gardener: {command: [test-operator, gardener, --bug=idle-writes]}
  accounts:
    tool: kube-controller-manager
    args: [--kubeconfig=$(kubeconfig), --secure-port=0, --leader-elect=false, --controllers=serviceaccount]
cluster: {controllerManager: false}
steps: [apply: config/default/crd.yaml, start: gardener, start: accounts, apply: config/samples]";
    sandbox.scenario("both", body);
    let ran =
        sandbox.kubefault(&["probe", "--json", "--only=idle-writes", "--operator=accounts,gardener", "both.yaml"]);
    let json = ran.exits(1).json();
    assert!(json["findings"][0]["checks"].as_array().unwrap().contains(&"no-ops/gardens".into()), "{json:#}");
}
