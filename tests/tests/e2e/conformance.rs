//! One scenario that every provider with a control plane of its own has to pass.

use crate::support::Sandbox;

const SCENARIO: &str = r#"
cluster: {scheduler: true, apiserverArgs: [--service-node-port-range=31000-31010]}
operators:
  custodian: {command: [test-operator, custodian, --lease=10m/9m/500ms], serviceAccount: default/custodian}
steps:
  - name: owner
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
  - apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: dependent
          ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: $(steps.owner.metadata.uid)}]
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: custodian}}
  - run: [sh, -c, 'kubectl get service web -o jsonpath={..nodePort} | grep ^310']
  - name: deleted
    delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
  - since: deleted
    within: 1m
    expect:
      collected: {absent: {apiVersion: v1, kind: ConfigMap, metadata: {name: dependent}}}
      seen-collecting: {requests: {client: controller-manager, verb: delete, name: dependent, min: 1}}

  - start: custodian
  - expect:
      own-rights: {requests: {client: custodian, resource: leases, code: 403, min: 1}}
  - run: [kubectl, create, clusterrolebinding, custodian, --clusterrole=cluster-admin, --serviceaccount=default:custodian]
  - wait: {lease: {lock: default/custodian, heldBy: custodian}}

  - name: stopping
    stop: apiserver
  - run: [sh, -c, '! kubectl get --raw /readyz']
  - name: starting
    start: apiserver
  - expect:
      after-stop: &renews {requests: {client: custodian, verb: update, resource: leases, code: 200, min: 1}}
  - kill: apiserver
  - start: apiserver
  - expect: {after-kill: *renews}
  - pause: apiserver
  - run: [sh, -c, '! kubectl get --raw /readyz --request-timeout=1s']
  - resume: apiserver
  - expect: {after-pause: *renews}
  - kill: etcd
  - run: [sh, -c, '! kubectl get configmaps --request-timeout=1s']
  - start: etcd
  - within: 1m
    expect:
      after-etcd: *renews
      data-survives: {object: {apiVersion: v1, kind: Service, metadata: {name: web}}}

  - restart: scheduler
  - stop: controller-manager
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: late}}
  - for: 1s
    expect:
      nobody-works: {absent: &account {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: late, name: default}}}
      scheduler-runs: {process: {operator: scheduler, running: true}}
  - start: controller-manager
  - within: 1m
    expect:
      works-again: {object: *account}
  - since: owner
    expect:
      measured: {process: {operator: apiserver, maxMemory: 4GiB}}
"#;

fn conforms(provider: &str) {
    let sandbox = Sandbox::new();
    sandbox.scenario("conformance", SCENARIO);
    let ran = sandbox.kubefault(&["run", "--json", "--provider", provider, "conformance.yaml"]).exits(0);
    assert!(ran.check("measured")["measured"]["memory"].as_u64().unwrap() > 50 << 20, "{ran}");
    assert!(sandbox.read("out/conformance/audit.log").contains("system:serviceaccount:default:custodian"));
    assert!(sandbox.read("out/conformance/logs/apiserver.log").contains("Serving securely"));
    let changes = sandbox.events("conformance", "process");
    let ends = changes.iter().filter(|event| event["replica"]["name"] == "apiserver");
    let ends: Vec<_> = ends.filter_map(|event| event["change"]["stopped"]["status"].as_str()).collect();
    assert!(matches!(ends[..], [_, "signal SIGKILL"]), "{ends:?}");
}

#[test]
fn local_conforms() {
    conforms("local");
}

#[test]
fn what_a_provider_lacks_is_refused_with_the_provider_that_has_it() {
    let sandbox = Sandbox::new();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}";
    let in_pods = format!("operators: {{op: {{manifests: {pod}}}}}\nsteps: [start: op]");
    for (provider, body, remedy) in [
        ("local", &*in_pods, "use --provider kind"),
        ("existing", &in_pods, "use --provider kind"),
        ("existing", "steps: [stop: apiserver]", "local or kind"),
        ("existing", "steps: [inject: {match: {client: controller-manager}, status: 500}]", "local or kind"),
        ("existing", "cluster: {apiserverArgs: [--v=2]}\nsteps: [sleep: 1s]", "local or kind"),
        ("existing", "cluster: {controllerManager: false}\nsteps: [sleep: 1s]", "local or kind"),
        ("existing", "steps: [sleep: 1s]", "give --kubeconfig FILE or --context NAME"),
        ("kind", "cluster: {kindConfig: needy.yaml}\nsteps: [sleep: 1s]", "kind: Cluster"),
        ("kind", &in_pods.replace("kind: Pod", "kind: Job"), "no Deployment"),
        ("kind", "operators: {op: {helm: {chart: nowhere}}}\nsteps: [start: op]", "there is no nowhere"),
    ] {
        sandbox.scenario("needy", body);
        sandbox.kubefault(&["run", "--provider", provider, "needy.yaml"]).exits(2).says(remedy);
    }
}

#[test]
fn a_machine_with_no_engine_is_told_what_to_install() {
    let sandbox = Sandbox::new();
    sandbox.scenario("idle", "steps: [sleep: 1s]");
    let mut command = sandbox.command(&["run", "--json", "--provider=kind", "idle.yaml"]);
    command.env("PATH", sandbox.path("tmp")).env_remove("KIND_EXPERIMENTAL_PROVIDER");
    let ran = crate::support::Ran::from(command.output().unwrap());
    ran.exits(3).judged("set-up", "inconclusive", "docker or podman is not in PATH; install it");
}

mod engine {
    #[test]
    #[ignore = "needs a container engine; see ci/kind"]
    fn kind_conforms() {
        super::conforms("kind");
        crate::engine::assert_no_containers();
    }
}
