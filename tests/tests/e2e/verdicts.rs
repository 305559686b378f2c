//! No check passes without evidence, on real clusters.

use std::fs;

use crate::support::{Ran, Sandbox, shared};

/// Holds a lock, lists, and prints. It exits once the file `NAME.exit` appears.
const WORKER: &str = r#"
me=$1
kubectl create configmap "$me"
kubectl create -f - <<END
{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "$me"}, "spec": {"holderIdentity": "$me"}}
END
echo at work
until [ -e "$me.exit" ]; do kubectl get configmaps >/dev/null 2>&1; sleep 0.5; done
echo 'fatal: out of luck'
exit 2
"#;

/// The checks on conduct, then those on state, then those on the process alone.
const CONDUCT: [&str; 5] = ["requests", "noops", "lists", "transitions", "leader"];
const STATE: [&str; 4] = ["object", "absent", "count", "quota"];
const PROCESS: [&str; 3] = ["restarts", "memory", "log"];

/// Starts the operator `name`, lets `mishap` befall it, judges one of each check, and takes the steps `afterwards`.
fn episode(name: &str, mishap: &str, afterwards: &str) -> String {
    let start = if name == "silent" {
        String::new()
    } else {
        format!("{{wait: {{log: {{operator: {name}, matches: at work}}}}, within: 5m}},")
    };
    let lock = format!("lock: default/{name}");
    let map = "apiVersion: v1, kind: ConfigMap, metadata";
    format!(
        "{{start: {name}}}, {start} {mishap}
  {{for: 1s, expect: {{
    {name}-requests: {{requests: {{client: {name}, verb: delete, max: 0}}}},
    {name}-noops: {{noopWrites: {{client: {name}}}}},
    {name}-lists: {{lists: {{client: {name}, resource: secrets, maxFailed: 0}}}},
    {name}-backoff: {{backoff: {{client: {name}, verb: delete}}}},
    {name}-transitions: {{lease: {{{lock}, maxTransitions: 0}}}},
    {name}-leader: {{lease: {{{lock}, onlyLeaderWrites: true}}}},
    {name}-object: {{object: {{{map}: {{name: kept}}}}}},
    {name}-absent: {{absent: {{{map}: {{name: junk}}}}}},
    {name}-count: {{count: {{object: {{{map}: {{name: kept}}}}, equals: 1}}}},
    {name}-quota: {{quota: {{name: default/q, resource: pods, used: 0}}}},
    {name}-restarts: {{process: {{operator: {name}, maxRestarts: 0}}}},
    {name}-memory: {{process: {{operator: {name}, maxMemory: 4Gi}}}},
    {name}-log: {{log: {{operator: {name}, lacks: panic}}}}}}}},
  {afterwards}
  "
    )
}

#[track_caller]
fn assert_passed(ran: &Ran, name: &str, passed: &[&[&str]]) {
    for check in CONDUCT.iter().chain(&STATE).chain(&PROCESS).chain(&["backoff"]) {
        let result = ran.check(&format!("{name}-{check}"));
        let wanted = if passed.concat().contains(check) { "pass" } else { "inconclusive" };
        assert_eq!(result["verdict"], wanted, "{result:#}");
    }
}

#[test]
fn no_check_passes_on_a_dead_silent_or_unreachable_subject() {
    let held = "{wait: {requests: {client: hung, min: 1}}, after: hang, within: 5m},";
    let episodes = [
        ("well", "", "{kill: well},"),
        ("silent", "", "{kill: silent},"),
        ("killed", "{kill: killed},", ""),
        ("paused", "{pause: paused},", "{kill: paused},"),
        ("refused", "{inject: {match: {client: refused}, refuse: true}, optional: true},", "{kill: refused},"),
        ("hung", &format!("{{name: hang, inject: {{match: {{client: hung}}, hang: true}}}}, {held}"), "{kill: hung},"),
        ("alone", "{pause: apiserver},", "{resume: apiserver}, {kill: alone},"),
        ("dead", "{run: touch dead.exit}, {wait: {log: {operator: dead, matches: fatal}}},", ""),
    ];
    let operators = episodes.iter().map(|(name, ..)| match *name {
        "silent" => "silent: {command: [sleep, 1000]}".into(),
        name => format!("{name}: {{command: [sh, worker.sh, {name}]}}"),
    });
    let operators = operators.collect::<Vec<_>>().join(", ");
    let steps: String = episodes.iter().map(|(name, mishap, afterwards)| episode(name, mishap, afterwards)).collect();
    let scenario = format!(
        "cluster: {{controllerManager: false}}
operators: {{{operators}}}
steps: [
  {{apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: kept}}}}}},
  {{apply: {{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{pods: '1'}}}}}}}},
  {{patchStatus: {{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, status: {{used: {{pods: '0'}}}}}}}},
  {steps}]"
    );
    let sandbox = Sandbox::new();
    sandbox.write("worker.sh", WORKER);
    let ran = sandbox.run_and_judge_again("mishaps", &scenario);
    assert_passed(&ran, "well", &[&CONDUCT, &STATE, &PROCESS]);
    assert_passed(&ran, "silent", &[&["restarts", "memory"]]);
    assert_passed(&ran, "killed", &[&STATE]);
    assert_passed(&ran, "paused", &[]);
    for name in ["refused", "hung", "alone"] {
        assert_passed(&ran, name, &[&PROCESS]);
    }
    for check in CONDUCT.iter().chain(&STATE).chain(&PROCESS) {
        assert_ne!(ran.check(&format!("dead-{check}"))["verdict"], "pass", "{check}");
    }
    ran.judged("dead-absent", "inconclusive", "fatal: out of luck");
}

/// `version` says which OpenAPI is read.
fn what_could_never_match_is_no_pass(version: &str) {
    let scenario = r#"
steps:
  - apply:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: things.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Thing, plural: things}
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    status: {type: object, properties: {phase: {type: string, enum: [Ready, Broken]}}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: "1"}}}
      - {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {k: open-sesame}}
  # It needs a schema and then the namespaces, which no check beside it reads on its behalf.
  - for: 100ms
    expect:
      sound: {absent: {apiVersion: v1, kind: Service, metadata: {namespace: kube-public}, spec: {ports: [{targetPort: 1}]}}}
  - for: 100ms
    expect:
      misspelt: {absent: {apiVersion: v1, kind: ConfigMap, date: {state: broken}}}
      deep: {count: {equals: 0, object: {apiVersion: v1, kind: Pod, spec: {containers: [{imag: x}]}}}}
      mistyped: {absent: {apiVersion: v1, kind: Pod, spec: {priority: "1"}}}
      unquoted: {absent: {apiVersion: v1, kind: ConfigMap, data: {pods: 1}}}
      quantity: {absent: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: true}}}}
      write-only: {absent: {apiVersion: v1, kind: Secret, stringData: {k: open-sesame}}}
      not-a-failure: {object: {apiVersion: v1, kind: Namespace, metadata: {name: shop}, status: {phse: Active}}}
      null-field: {object: {apiVersion: v1, kind: Namespace, metadata: {name: shop, finalisers: null}}}
      custom: {absent: {apiVersion: example.com/v1, kind: Thing, status: {phaze: Broken}}}
      custom-value: {absent: {apiVersion: example.com/v1, kind: Thing, status: {phase: broken}}}
      custom-metadata: {absent: {apiVersion: example.com/v1, kind: Thing, metadata: {label: {a: b}}}}
      nowhere: {absent: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shpo}}}
      cluster-wide: {absent: {apiVersion: v1, kind: Namespace, metadata: {namespace: default, name: shop}}}
      sound-custom: {absent: {apiVersion: example.com/v1, kind: Thing, spec: {any: 1}, status: {phase: Broken}}}
      sound-quantity: {object: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 1}}}}
      sound-secret: {object: {apiVersion: v1, kind: Secret, metadata: {name: key}, data: {k: b3Blbi1zZXNhbWU=}}}
"#;
    let sandbox = Sandbox::new();
    let cluster = format!("cluster: {{controllerManager: false, version: '{version}'}}");
    let mut ran = sandbox.run_and_judge_again("typos", &format!("{cluster}{scenario}")).exits(3);
    for (name, words) in [
        ("misspelt", "never a field `date`; did you mean `data`?"),
        ("deep", "`spec.containers[0].imag`"),
        ("mistyped", "`spec.priority` is a whole number, never text"),
        ("unquoted", "put it in quotes"),
        ("quantity", "is a quantity, never a boolean"),
        ("write-only", "never a field `stringData`"),
        ("not-a-failure", "did you mean `phase`?"),
        ("null-field", "did you mean `finalizers`?"),
        ("custom", "did you mean `phase`?"),
        ("custom-value", "one of: Ready, Broken"),
        ("custom-metadata", "did you mean `labels`?"),
        ("nowhere", "`shpo` never existed"),
        ("cluster-wide", "has no namespace"),
    ] {
        ran = ran.judged(name, "inconclusive", words);
    }
    for name in ["sound", "sound-custom", "sound-quantity", "sound-secret"] {
        ran = ran.judged(name, "pass", "");
    }
    let history = sandbox.read("out/typos/history.jsonl");
    assert!(!history.contains("open-sesame") && !history.contains("b3Blbi1zZXNhbWU"));
}

#[test]
fn what_could_never_match_is_no_pass_by_openapi_3() {
    what_could_never_match_is_no_pass("1.34");
}

#[test]
fn what_could_never_match_is_no_pass_by_openapi_2() {
    what_could_never_match_is_no_pass("1.23.6");
}

#[test]
fn a_check_is_judged_on_everything_or_is_no_pass() {
    let scenario = r#"
cluster: {controllerManager: false}
operators:
  op: {command: [sh, op.sh], replicas: 2}
steps:
  - apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: cm-a}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: cm-b}}]
  - {inject: {match: {verb: delete}, status: 500}, optional: true}
  - {name: began, start: op/0}
  - {wait: {log: {operator: op, matches: no newline}}, within: 5m}
  - since: began
    expect:
      named: {requests: {verb: patch, name: [cm-a, cm-b], perObject: true, min: 1}}
      pattern: {requests: {verb: patch, resource: configmaps, name: cm-*, perObject: true, min: 1}}
      only-a: {requests: {verb: patch, resource: configmaps, name: cm-a*, perObject: true, min: 1}}
      generated: {requests: {verb: create, resource: configmaps, perObject: true, max: 1}}
      all-run: {process: {operator: op, running: true}}
      late-word: {log: {operator: op, lacks: PANIC}}
      unfinished: {log: {operator: op, lacks: no newline}}
      cut: {log: {operator: op, lacks: LOST}}
  - repeat: {times: 0, steps: [expect: {never-judged: {absent: {apiVersion: v1, kind: Pod}}}]}
"#;
    let script = r#"
kubectl annotate configmap cm-a seen=yes
for _ in 1 2; do echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "made-"}}' | kubectl create -f -; done
printf '%20000s PANIC\n%2000000s LOST\n' x x
printf 'no newline'
sleep 1000
"#;
    let sandbox = Sandbox::new();
    sandbox.write("op.sh", script);
    let ran = sandbox.run_and_judge_again("partial", scenario).exits(1);
    assert!(!ran.stdout.contains("never fired"), "{ran}");
    ran.judged("named", "fail", "cm-b")
        .judged("pattern", "fail", "default/cm-b")
        .judged("only-a", "pass", "")
        .judged("generated", "pass", "ConfigMap default/made-")
        .judged("all-run", "fail", "op/1 had not been started")
        .judged("late-word", "fail", "x PANIC")
        .judged("unfinished", "fail", "no newline")
        .judged("cut", "inconclusive", "too long")
        .judged("never-judged", "inconclusive", "no rounds");
}

#[test]
fn a_fix_that_exits_at_once_is_not_verified() {
    let scenario = r#"
vars: {script: 'true'}
verify: {before: {script: 'kubectl create configmap junk; echo made; sleep 1000'}, fails: [no-junk]}
cluster: {controllerManager: false}
operators:
  op: {command: [sh, -c, 'kubectl get configmaps; $(script); echo made']}
steps:
  - start: op
  - {wait: {log: {operator: op, matches: made}}, within: 5m}
  - {for: 1s, expect: {no-junk: {absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: junk}}}}}
"#;
    let sandbox = Sandbox::new();
    sandbox.scenario("quitter", scenario);
    sandbox.kubefault(&["verify", "quitter.yaml"]).exits(3).says("op/0 exited by itself");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_cases_get_their_right_verdicts() {
    let sandbox = Sandbox::with_case("cases/verdicts");
    sandbox.kubefault(&["run", "unquoted-value.yaml"]).exits(2).says("metadata.labels.stale");
    fs::remove_file(sandbox.path("unquoted-value.yaml")).unwrap();
    let ran = sandbox.kubefault(&["run", "--json", ".", shared("cases/verdicts/skipped-file").to_str().unwrap()]);
    let json = ran.json();
    let runs = json["scenarios"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> =
        runs.map(|run| (run["name"].as_str().unwrap(), run["verdict"].as_str().unwrap())).collect();
    verdicts.sort();
    let right = [
        ("ceiling-after-crash", "inconclusive"),
        ("ceiling-in-outage", "inconclusive"),
        ("ceiling-when-refused", "inconclusive"),
        ("dead-operator", "inconclusive"),
        ("long-log-line", "fail"),
        ("mentions-budget", "fail"),
        ("misspelt-field", "inconclusive"),
        ("per-object-floor", "fail"),
        ("plain", "pass"),
        ("unstarted-replica", "fail"),
        ("zero-rounds", "inconclusive"),
    ];
    assert_eq!(verdicts, right, "{ran}");
    assert_eq!(ran.stdout.matches("proves nothing").count(), 6, "{ran}");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_case_of_an_optional_fault_is_verified() {
    let sandbox = Sandbox::with_case("cases/reports/deposed-leader");
    let delay = "delay: 2s, times: 1}\n";
    sandbox.write(
        "optional.yaml",
        sandbox.read("unfired-fault.yaml").replace(delay, &format!("{delay}    optional: true\n")),
    );
    sandbox.kubefault(&["verify", "optional.yaml"]).exits(0).says("VERIFIED");
}
