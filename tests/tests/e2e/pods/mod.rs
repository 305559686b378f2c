//! Local programs as Pods, on a machine that allows sandboxes and on one that forbids them, never as root.

use std::{fs, path::Path, process::Stdio};

use crate::support::{AS_A_USER, Ran, Sandbox, eventually, repository};

/// Runs `kubefault WORDS` as a user who is not root.
fn as_a_user(sandbox: &Sandbox, words: &str) -> Ran {
    finish(sandbox, &format!("{AS_A_USER} {words}"))
}

/// The same, for a user who may make no more namespaces. The limit holds only inside the outer namespace.
fn without_namespaces(sandbox: &Sandbox, words: &str) -> Ran {
    let limited = format!("echo 1 >/proc/sys/user/max_user_namespaces; {AS_A_USER} {words}");
    finish(sandbox, &format!("exec unshare --map-root-user sh -ec '{limited}'"))
}

fn finish(sandbox: &Sandbox, script: &str) -> Ran {
    let ran = Ran::from(sandbox.shell(script).output().unwrap());
    sandbox.assert_clean();
    assert_eq!(working_in(sandbox), 0, "a program outlived the run");
    ran
}

/// How many processes have their working folder in `sandbox`. A local Pod does not inherit the usual mark, `TMPDIR`.
fn working_in(sandbox: &Sandbox) -> usize {
    let folders =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.path().join("cwd").read_link().ok());
    folders.filter(|folder| folder.starts_with(sandbox.path(""))).count()
}

fn with_files(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        fs::copy(repository().join("tests/tests/e2e/pods").join(name), sandbox.path(name)).unwrap();
    }
    sandbox
}

const SHIPPED: &str = r#"
cluster: {controllerManager: false}
operators:
  clerk: {manifests: operator.yaml, command: [./operator.sh], args: [--more], replicas: 2}
  issuer:
    command:
      - sh
      - -c
      - until grep -qs 'waits for the Secret late' out/shipped/logs/clerk-1.log; do sleep 0.1; done;
        kubectl -n shop create secret generic late --from-literal=certificate=came; exec sleep 1000
steps:
  - run: [sh, -c, 'kubectl config view -o "jsonpath={.clusters[0].cluster.server}" >apiserver']
  - start: issuer
  - {name: started, start: clerk}
  - run: [sh, -c, 'test "$(kubectl -n shop get pods -l app=clerk | grep -c "1/1 *Running")" = 2']
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {colour: blue, size: small}}
  - wait: {log: {operator: clerk/1, matches: 'updated: blue large'}}
  - since: started
    expect:
      recorded: {requests: {client: clerk/1, verb: list, resource: secrets, code: 403, min: 1}}
  - stop: clerk/0
  - wait: {count: {object: {apiVersion: v1, kind: Pod, metadata: {namespace: shop}}, equals: 1}}
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {poison: x}}
  - expect:
      ended-by-its-probe: {process: {operator: clerk/1, running: false}}
"#;

#[test]
fn each_replica_gets_what_its_manifests_ask_for_and_nothing_of_it_touches_the_machine() {
    let sandbox = with_files(&["operator.yaml", "operator.sh"]);
    sandbox.scenario("shipped", SHIPPED);
    as_a_user(&sandbox, "run shipped.yaml").exits(0).says("A local program ran as a Pod: its image");
    for replica in 0..2 {
        let log = sandbox.read(format!("out/shipped/logs/clerk-{replica}.log"));
        for line in [
            "words: serve --greeting=red-$(UNSET) --more\n",
            "variables: large 1024 [redacted] none\n",
            "files: red large clerk shop\n",
            "late: came\n",
            "its settings are read-only\n",
            "named as its Pod\n",
            "read its Pod\n",
            "User \"system:serviceaccount:shop:clerk\" cannot list resource \"secrets\"",
            "the apiserver's own port: The connection to the server",
        ] {
            assert!(log.contains(line), "no {line:?} in:\n{log}");
        }
    }
    let history = sandbox.read("out/shipped/history.jsonl");
    assert!(history.contains("after its liveness probe failed") && !history.contains("open-sesame"));
    assert!(["/clerk", "/clerk-size", "/etc/clerk", "/var/run/clerk"].iter().all(|path| !Path::new(path).exists()));
}

const PLAIN: &str = r#"
cluster: {controllerManager: false}
vars:
  serve: exec kubectl proxy --www=$(scratch) --www-prefix=/files/ --port
  fetch: kubectl --cache-dir=$(scratch)/cache get --raw /files/who --server
operators:
  cloud:
    command: [sh, -c, '$(serve) $(port.cloud)']
    files: {who: the cloud}
  pod:
    command: [sh, -c, 'echo "heard $($(fetch) http://127.0.0.1:$(port.cloud))"; kubectl get ns; $(serve) $(port.own-$(replica))']
    files: {who: replica $(replica)}
    pod: true
    replicas: 2
  caller:
    command: [sh, -c, 'while :; do kubectl get --raw /livez; echo; sleep 0.2; done']
    pod: true
  child:
    command: [sh, -c, 'echo "child of $PARENT: $0"; kubectl get --raw /api/v1/namespaces/kube-system; exec sleep 1000']
    args: [$$(PARENT)]
    workload: child
steps:
  - run: [test, -s, $(tls)/ca.crt, -a, -s, $(tls)/tls.crt, -a, -s, $(tls)/tls.key]
  - start: cloud
  - wait: {log: {operator: cloud, matches: Starting to serve}}
  - start: pod
  - wait: {log: {operator: pod/1, matches: Starting to serve}}
  - run: [sh, -c, 'test "$(kubectl --kubeconfig=/dev/null get --raw /files/who -s http://127.0.0.1:$(port.own-1))" = "replica 1"']
  - wait: {log: {operator: pod/0, matches: heard the cloud}}
  - apply:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: child}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects: [{kind: ServiceAccount, namespace: kube-public, name: default}]
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: kube-public, name: child}
        spec:
          selector: {matchLabels: {app: child}}
          template:
            metadata: {labels: {app: child}}
            spec: {containers: [{name: main, image: none, env: [{name: PARENT, value: a-step}]}]}
  - start: child
  - wait: {log: {operator: child, matches: 'child of a-step: a-step'}}
  - {name: closed, inject: {match: {client: caller}, refuse: true}}
  - start: caller
  - wait: {log: {operator: caller, matches: '127.0.0.1:443 was refused'}}
  - clear: closed
  - expect:
      open-again: {log: {operator: caller, matches: ^ok$}}
  - stop: apiserver
  - {name: in-the-outage, restart: caller}
  - {wait: {log: {operator: caller, matches: was refused}}, after: in-the-outage}
"#;

#[test]
fn a_plain_command_and_a_created_workload_get_a_pod_with_the_scenarios_ports_and_a_listener_that_closes() {
    let sandbox = Sandbox::new();
    sandbox.scenario("plain", PLAIN);
    as_a_user(&sandbox, "run plain.yaml").exits(0);
}

/// Only the leader opens the port that it is probed at.
const ELECTED: &str = r#"
cluster: {controllerManager: false}
operators:
  op:
    replicas: 2
    command: [sh, -c, 'test-operator custodian >/tmp/log 2>&1 & until grep -q acquired /tmp/log; do sleep 0.1; done; kubectl proxy --address=0.0.0.0']
    manifests:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: op}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects: [{kind: ServiceAccount, namespace: default, name: default}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: op}
        spec: {containers: [{name: main, image: none, readinessProbe: {tcpSocket: {port: 8001}}}]}
steps:
  - start: op
  - run: [sh, -c, 'test "$(kubectl get pods | grep -o "[01]/1" | sort | xargs)" = "0/1 1/1"']
  - expect:
      led: {lease: {lock: default/custodian, heldBy: op}}
"#;

#[test]
fn a_start_waits_for_the_leader_and_not_for_a_standby_that_is_ready_only_once_it_leads() {
    let sandbox = Sandbox::new();
    sandbox.scenario("elected", ELECTED);
    as_a_user(&sandbox, "run elected.yaml").exits(0);
}

const DOOMED: &str = r#"
cluster: {controllerManager: false}
operators:
  op:
    restart: always
    command: [sh, -c, 'if mkdir lived; then until [ -e go ]; do sleep 0.05; done; sleep 0.5; exit 1; fi; touch ready; exec sleep 600']
    manifests:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: op}
        spec: {containers: [{name: op, image: op, readinessProbe: {exec: {command: [test, -e, ready]}}}]}
steps:
  - {name: fault, inject: {status: 503}, optional: true}
  - start: op
  - clear: fault
  - run: touch go
  - start: op
  - run: test -e ready
  - expect: {back: {process: {operator: op, running: true}}}
"#;

#[test]
fn a_start_waits_for_the_next_life_of_a_replica_that_an_earlier_fault_has_doomed() {
    Sandbox::new().run("doomed", DOOMED).exits(0);
}

#[test]
fn sigkill_leaves_nothing_of_a_sandbox() {
    let sandbox = Sandbox::new();
    let program = "setsid sleep 1001 & sleep 1002 & touch forked; wait";
    let operators = format!("operators: {{op: {{pod: true, command: [sh, -c, '{program}']}}}}");
    sandbox.scenario(
        "long",
        &format!("cluster: {{controllerManager: false}}\n{operators}\nsteps: [start: op, sleep: 10m]"),
    );
    let mut harness = sandbox.shell(&format!("{AS_A_USER} run long.yaml")).stdout(Stdio::null()).spawn().unwrap();
    eventually("the program to fork", || sandbox.path("forked").exists().then_some(()));
    harness.kill().unwrap();
    harness.wait().unwrap();
    eventually("the guards to do their work", || (working_in(&sandbox) == 0).then_some(()));
    eventually("the cluster to end", || sandbox.processes().is_empty().then_some(()));
    sandbox.run("next", "cluster: {apiserverArgs: [--version]}\nsteps: [sleep: 1s]").exits(3);
}

const UNCONFINED: &str = r#"
cluster: {controllerManager: false}
operators:
  op:
    command: [sh, -c, 'cat "$TMPDIR/certs/colour" "${0#*=}/colour"; kubectl get pods; exit 7']
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: "red "}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: op}
        spec:
          volumes: [{name: settings, configMap: {name: settings}}]
          containers:
            - name: main
              image: none
              args: [--settings=/etc/op]
              readinessProbe: {tcpSocket: {port: $(port.health)}}
              volumeMounts: [{name: settings, mountPath: /tmp/certs}, {name: settings, mountPath: /etc/op}]
steps: [start: op]
"#;

#[test]
fn where_namespaces_are_forbidden_what_can_be_done_is_done_and_the_rest_is_refused_before_a_cluster_starts() {
    let sandbox = with_files(&["operator.yaml", "operator.sh"]);
    sandbox.scenario("unconfined", UNCONFINED);
    let ran = without_namespaces(&sandbox, "run unconfined.yaml").exits(3).says("It ended with exit code 7");
    ran.says("red red").says("op/0 was forbidden to list pods").says("with no sandbox");
    for (operator, need) in [
        ("{command: [sh], pod: true, replicas: 2}", "more than one replica"),
        ("{command: [sh], pod: true, network: isolated}", "`network: isolated`"),
        ("{command: [sh], manifests: operator.yaml}", "a volume at /etc/clerk"),
    ] {
        sandbox.scenario("refused", &format!("operators: {{op: {operator}}}\nsteps: [start: op]"));
        let ran = without_namespaces(&sandbox, "run refused.yaml").exits(2);
        ran.says(&format!("{need} takes a sandbox, and this machine forbids")).says("user.max_user_namespaces");
    }
}

#[test]
#[ignore = "starts two clusters"]
fn nightly_doctor_says_whether_there_are_sandboxes() {
    let sandbox = Sandbox::new();
    as_a_user(&sandbox, "doctor").exits(0).says("ok       sandbox");
    without_namespaces(&sandbox, "doctor").exits(0).says("absent   sandbox").says("user.max_user_namespaces");
}

#[test]
#[ignore = "fetches Kubernetes 1.20"]
fn nightly_the_pod_exists_on_an_old_cluster_that_makes_no_tokens() {
    let sandbox = Sandbox::new();
    let scenario = r#"
cluster: {version: 1.20.3, controllerManager: false}
operators:
  plain: {command: [sh, -c, 'kubectl --kubeconfig=$(kubeconfig) get namespaces; exec sleep 1000'], pod: true}
steps:
  - start: plain
  - {within: 5s, expect: {there: {count: {object: {apiVersion: v1, kind: Pod}, equals: 1}}}}
"#;
    sandbox.scenario("old", scenario);
    sandbox.kubefault(&["run", "old.yaml"]).exits(0);
}

#[test]
#[ignore = "waits out the time that a Secret has to appear"]
fn nightly_a_secret_that_never_comes_is_named() {
    let sandbox = with_files(&["operator.yaml", "operator.sh"]);
    sandbox.scenario(
        "lacking",
        "operators: {op: {manifests: operator.yaml, command: [./operator.sh]}}\nsteps: [start: op]",
    );
    as_a_user(&sandbox, "run lacking.yaml").exits(3).says("it waits for the Secret late, which does not exist");
}

#[test]
#[ignore = "needs traefik: run it with `ci/traefik` in PATH"]
fn traefik_works_through_its_in_cluster_client() {
    as_a_user(&with_files(&["traefik.yaml"]), "run traefik.yaml").exits(0);
}
