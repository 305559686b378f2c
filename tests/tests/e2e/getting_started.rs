//! `init`, `lint`, `schema`, `completions`, `exec` and `doctor`.

use crate::support::{Ran, Sandbox, repository};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: guestbooks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Guestbook, plural: guestbooks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";
const SAMPLE: &str = "{apiVersion: example.com/v1, kind: Guestbook, metadata: {name: sample}}";

#[test]
fn init_knows_kubebuilders_layout() {
    let sandbox = Sandbox::new();
    sandbox.write("go.mod", "module example.com/guestbook-operator\n");
    sandbox.write("cmd/main.go", r#"flag.StringVar(&a, "health-probe-bind-address") // ENABLE_WEBHOOKS"#);
    sandbox.write("config/crd/bases/guestbooks.yaml", CRD);
    sandbox.write("config/samples/sample.yaml", SAMPLE);
    sandbox.write("config/samples/kustomization.yaml", "resources: [sample.yaml]");
    sandbox.write("config/rbac/role.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: manager}}");
    sandbox.write(
        "dist/install.yaml",
        format!("{CRD}---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: m}}}}"),
    );
    sandbox.kubefault(&["init"]).exits(0).says("kubefault run scenarios");
    let written = sandbox.read("scenarios/guestbook-operator.yaml");
    for part in [
        "build: [go, -C, .., build, -o, bin/manager, ./cmd]",
        "command: [../bin/manager, --health-probe-bind-address=0]",
        "ENABLE_WEBHOOKS",
        "apply: [../config/crd/bases/guestbooks.yaml]",
        "apply: [../config/samples]",
    ] {
        assert!(written.contains(part), "no {part} in\n{written}");
    }
    sandbox.kubefault(&["init"]).exits(2).says("--force");
}

#[test]
fn init_knows_cargos_layout_and_its_scenario_lints() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = 'keeper'\nedition = '2024'\n[workspace]");
    sandbox.write("src/main.rs", "fn main() {}");
    sandbox.write("src/bin/crdgen.rs", "fn main() {}");
    sandbox.write("yaml/it's: $(odd).yaml", format!("{CRD}---\n{SAMPLE}"));
    sandbox.kubefault(&["init"]).exits(0).says("kubefault::scenarios!");
    assert!(sandbox.read("scenarios/keeper.yaml").contains("build: [cargo, build, --bin, keeper]"));
    sandbox.kubefault(&["lint", "scenarios"]).exits(0);
}

#[test]
fn init_asks_for_a_command_when_it_finds_no_operator() {
    let sandbox = Sandbox::new();
    sandbox.kubefault(&["init"]).exits(2).says("kubefault init -- ");
    sandbox.write("loop.sh", "");
    sandbox.kubefault(&["init", "--name=mine", "--", "sh", "loop.sh", "--flag=a b"]).exits(0);
    assert!(sandbox.read("scenarios/mine.yaml").contains(r#"command: [sh, ../loop.sh, "--flag=a b"]"#));
    sandbox.kubefault(&["lint", "scenarios"]).exits(0);
}

#[test]
fn lint_reports_every_bad_scenario_and_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.scenario("good", "steps: [sleep: 1s]");
    sandbox.scenario("first", "steps: [slep: 1s]");
    sandbox.scenario("second", "vars: {pause: 1s}\nverify: {before: {pause: soon}}\nsteps: [sleep: $(pause)]");
    sandbox.kubefault(&["lint", "."]).exits(2).says("first.yaml:4").says("second.yaml:6").says("2 of 3 scenarios");
    sandbox.kubefault(&["lint", repository().join("suites/scenarios").to_str().unwrap()]).exits(0);
}

#[test]
fn a_scenario_with_needs_is_linted_and_left_out_until_they_are_given() {
    let sandbox = Sandbox::new();
    let body = "needs: {checkout: A checkout of it}
cluster: {controllerManager: false}
operators: {op: {command: [cat, asset], workDir: $(checkout)}}
steps:
  - apply: $(checkout)/crd.yaml
  - start: op
  - expect: {reads: {log: {operator: op, matches: from the checkout}}}";
    sandbox.scenario("needy", body);
    sandbox.kubefault(&["lint", "."]).exits(0);
    sandbox.kubefault(&["run", "."]).exits(2).says("all that is under `needs`: needy");
    sandbox.kubefault(&["run", "needy.yaml"]).exits(2).says("--set checkout=...  A checkout of it");
    sandbox.kubefault(&["lint", ".", "--set=checkout=theirs"]).exits(2).says("crd.yaml");
    sandbox.write("theirs/crd.yaml", CRD);
    sandbox.write("theirs/asset", "from the checkout\n");
    sandbox.kubefault(&["run", ".", "--set=checkout=theirs"]).exits(0);

    sandbox.scenario("needy", &body.replace("start: op", "start: po"));
    sandbox.kubefault(&["lint", "needy.yaml"]).exits(2).says("`po`");
    sandbox.scenario("needy", &format!("vars: {{checkout: here}}\n{body}"));
    sandbox.kubefault(&["lint", "needy.yaml"]).exits(2).says("has a default");
}

#[test]
fn the_schema_and_completions_name_what_there_is() {
    let sandbox = Sandbox::new();
    let schema = sandbox.kubefault(&["schema"]).exits(0).says("onlyLeaderWrites").says("hideApi").json();
    assert_eq!(schema["additionalProperties"], false);
    sandbox.kubefault(&["completions", "bash"]).exits(0).says("--fail-fast");
}

#[test]
fn exec_gives_a_command_a_cluster_and_exits_as_it_does() {
    let script = r#"echo "$USE_EXISTING_CLUSTER"; kubectl get serviceaccount default -o name; sleep 1000 & exit 42"#;
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.kubefault(&["exec", "--", "sh", "-c", script]).exits(42).stdout,
        "true\nserviceaccount/default\n"
    );
    sandbox.kubefault(&["exec", "--", "no-such-program"]).exits(2);
}

#[test]
fn a_kept_cluster_serves_until_it_is_cleaned() {
    let sandbox = Sandbox::new();
    let kept = sandbox.command(&["exec", "--keep", "--", "kubectl", "create", "configmap", "kept"]).output().unwrap();
    let kept = Ran::from(kept).exits(0).says("kubefault clean");
    let kubeconfig = kept.stderr.split("KUBECONFIG=").nth(1).unwrap().split('`').next().unwrap();
    let kubectl = Ran::from(sandbox.command(&["tools", "path", "kubectl"]).output().unwrap()).stdout;
    let mut get = std::process::Command::new(kubectl.trim());
    get.args(["--kubeconfig", kubeconfig, "get", "configmap", "kept", "--cache-dir"]).arg(sandbox.path("cache"));
    Ran::from(get.output().unwrap()).exits(0);
    // With an engine, `clean` would also remove the kind clusters that the user of this machine has kept.
    Ran::from(sandbox.command(&["clean"]).env("PATH", "").output().unwrap()).exits(0).says("removed");
    sandbox.assert_clean();
}

#[test]
fn doctor_starts_a_cluster_or_says_what_is_in_the_way() {
    let sandbox = Sandbox::new();
    let doctor = || {
        let mut command = sandbox.command(&["doctor"]);
        command.env("PATH", "");
        command
    };
    Ran::from(doctor().output().unwrap()).exits(0).says("apiserver 1.34.3").says("no container engine");
    sandbox.assert_clean();
    Ran::from(doctor().env("TMPDIR", sandbox.path("missing")).output().unwrap()).exits(3).says("set TMPDIR");
}

#[test]
fn exec_with_no_controller_manager_admits_pods_as_envtest_does() {
    Sandbox::new()
        .kubefault(&["exec", "--no-controller-manager", "--", "kubectl", "run", "one", "--image=any"])
        .exits(0);
}

#[test]
fn lint_and_schema_know_budgets_and_baselines() {
    let sandbox = Sandbox::new();
    let budget = "apiVersion: kubefault/v1\nkind: Budget\nexpect:\n  few: {requests: {max: 1}}\n";
    let baseline = "apiVersion: kubefault/v1\nkind: Baseline\naccepted:\n  - trial: restart\n";
    sandbox.write("files/budget.yaml", budget);
    sandbox.write("files/baseline.yaml", baseline);
    sandbox.kubefault(&["lint", "files"]).exits(0).says("No mistakes in 1 budget, 1 baseline.");
    sandbox.write("files/budget.yaml", budget.replace("max", "maks"));
    sandbox.write("files/baseline.yaml", baseline.replace("trial", "trail"));
    sandbox.kubefault(&["lint", "files"]).exits(2).says("budget.yaml:4").says("did you mean `trial`?");
    sandbox.kubefault(&["lint", "files/budget.yaml"]).exits(2).says("budget.yaml:4");
    for (kind, key) in [("budget", "expect"), ("baseline", "accepted")] {
        assert!(sandbox.kubefault(&["schema", kind]).exits(0).json()["properties"][key].is_object());
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_no_reason_to_free_space() {
    let sandbox = Sandbox::new();
    sandbox.scenario("s", "steps: [expect: {no-pods: {absent: {apiVersion: v1, kind: Pod}}}]");
    let ran = sandbox.kubefault(&["run", "s.yaml", "--out=/proc/out"]).says("choose another folder");
    assert!(!ran.stderr.contains("space"), "{ran}");
}
