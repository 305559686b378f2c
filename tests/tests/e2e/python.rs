//! Tests that need kopf, or Python's jsonschema: run them with `ci/python` in `PATH`.

use std::{fs, process::Command};

use crate::{
    docs::blocks,
    support::{Ran, Sandbox, repository},
    webhooks::with_fixtures,
};

const BUG: &str = "    patch.status[\"length\"] = length\n";

fn kopf_example() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in ["greeter.py", "deploy/crd.yaml", "deploy/sample.yaml"] {
        sandbox.write(file, fs::read(repository().join("docs/examples/kopf").join(file)).unwrap());
    }
    sandbox
}

#[test]
#[ignore = "needs kopf"]
fn a_kopf_operator_gets_from_init_to_a_failing_check_and_a_passing_one() {
    let sandbox = kopf_example();
    sandbox.kubefault(&["init", "--name=kopf"]).exits(0);
    let stricter =
        sandbox.read("scenarios/kopf.yaml").replace("  - sleep: 5s\n", &blocks("docs/getting-started.md", "yaml")[0]);
    sandbox.write("scenarios/kopf.yaml", stricter);
    let ran = sandbox.kubefault(&["run", "--json", "scenarios"]).exits(1);
    ran.judged("measured", "pass", "matched").judged("no-noop-writes", "fail", "default/hello");

    sandbox
        .write("greeter.py", sandbox.read("greeter.py").replace(BUG, &blocks("docs/getting-started.md", "python")[0]));
    sandbox.kubefault(&["run", "scenarios"]).exits(0);
}

#[test]
#[ignore = "needs kopf"]
fn a_probe_finds_the_kopf_operators_idle_writes() {
    let probe = "probe --json --only=idle-writes --apply deploy/crd.yaml --workload deploy/sample.yaml -- kopf run -A greeter.py";
    let json = kopf_example().kubefault(&probe.split(' ').collect::<Vec<_>>()).exits(1).json();
    assert!(json["findings"][0]["checks"].as_array().unwrap().contains(&"no-ops/greetings".into()), "{json:#}");
}

#[test]
#[ignore = "needs kopf"]
fn a_kopf_operators_admission_webhook_answers_as_it_ships() {
    let body = "
operators:
  guard: {manifests: guard.yaml, command: [kopf, run, --all-namespaces, guard.py]}
steps:
  - start: guard
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned, labels: {guarded: 'true', owner: me}}}
  - expect: {admitted: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned}}}}
  - name: refused
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: stray, labels: {guarded: 'true'}}}
";
    let ran = with_fixtures(["guard.py", "guard.yaml"]).run("guarded", body);
    ran.judged("admitted", "pass", "").judged("refused", "inconclusive", "denied the request: it needs an owner");
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn the_schema_accepts_every_shipped_scenario_and_refuses_a_misspelt_key() {
    let script = "
import json, pathlib, sys, jsonschema, yaml
validator = jsonschema.Draft7Validator(json.load(open('schema.json')))
validator.check_schema(validator.schema)
scenarios = [yaml.safe_load(path.read_text()) for path in pathlib.Path(sys.argv[1]).glob('*/*.yaml')]
for scenario in scenarios:
    validator.validate(scenario)
    assert not validator.is_valid({**scenario, 'steps': [{'slep': '1s'}]})
assert len(scenarios) > 10
";
    let sandbox = Sandbox::new();
    sandbox.write("schema.json", sandbox.kubefault(&["schema"]).exits(0).stdout);
    let mut python = Command::new("python3");
    python.args(["-c", script]).arg(repository().join("suites/scenarios")).current_dir(sandbox.path(""));
    Ran::from(python.output().unwrap()).exits(0);
}
