//! The `existing` provider, on a cluster that the test made.

use std::process::{Child, Command};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Ran, Sandbox, eventually};

const THEIRS: &str = "
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {owner: them}}
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: theirs}}
  - expect: {there: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}}}
";

const GUEST: &str = "
operators:
  custodian: {command: [test-operator, custodian], serviceAccount: $(namespace)/custodian}
steps:
  - apply:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: custodian}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: guest}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects: [{kind: ServiceAccount, name: custodian, namespace: $(namespace)}]
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {plural: widgets, kind: Widget}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
      - {apiVersion: example.com/v1, kind: Widget, metadata: {name: stubborn, finalizers: [example.com/never]}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, labels: {kubefault.test/guarded: 'true'}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: guest}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: theirs}, data: {owner: them}}
  - populate: {count: 3, template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: many-$(i)}}}
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: guest}, data: {changed: 'yes'}}
  - inject: {match: {client: custodian, verb: patch}, status: 500, times: 1}
  - start: custodian
  - expect:
      signs: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}, data: {signed: 'true'}}}
";

/// A kept `local` cluster, which stands for somebody's own.
struct Host {
    sandbox: Sandbox,
    kubeconfig: String,
    kubectl: String,
}

impl Host {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        sandbox.scenario("host", THEIRS);
        Ran::from(sandbox.command(&["run", "--keep", "host.yaml"]).output().unwrap()).exits(0);
        let kubeconfig = sandbox.temporary_files()[0].join("kubeconfig").to_str().unwrap().into();
        let kubectl = Sandbox::new().kubefault(&["tools", "path", "kubectl"]).exits(0).stdout.trim().into();
        Self { sandbox, kubeconfig, kubectl }
    }

    /// The name and version of each object that a guest could touch.
    fn inventory(&self) -> String {
        let kinds = "namespaces,customresourcedefinitions,clusterrolebindings,configmaps,clusterroles";
        let mut kubectl = Command::new(&self.kubectl);
        kubectl.args([
            "--kubeconfig",
            &self.kubeconfig,
            "get",
            kinds,
            "--output=custom-columns=:.metadata.name,:.metadata.resourceVersion",
        ]);
        let listed =
            Ran::from(kubectl.env("KUBECACHEDIR", self.sandbox.path("kubectl")).output().unwrap()).exits(0).stdout;
        // The controller-manager is still filling in the built-in roles and the namespaces' authority.
        let settled =
            |line: &&str| !["admin ", "edit ", "view ", "kube-root-ca"].iter().any(|name| line.starts_with(name));
        listed
            .lines()
            .filter(settled)
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect()
    }

    fn visit(&self, guest: &Sandbox, body: &str) -> Child {
        guest.scenario("guest", body);
        let args = ["run", "--json", "--provider=existing", "--kubeconfig", &self.kubeconfig, "guest.yaml"];
        guest.command(&args).spawn().unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.sandbox.command(&["clean"]).output();
    }
}

fn finish(run: Child) -> Ran {
    run.wait_with_output().unwrap().into()
}

#[test]
fn a_guest_removes_what_it_made_and_touches_nothing_else() {
    let (host, guest) = (Host::start(), Sandbox::new());
    let before = host.inventory();
    assert!(before.contains("theirs"));

    let trespass =
        "  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: theirs}, data: {owner: us}}";
    let ran = finish(host.visit(&guest, &format!("{GUEST}{trespass}"))).exits(3);
    ran.judged("signs", "pass", "").judged("apply", "inconclusive", "changes only what it made");
    assert_eq!(host.inventory(), before);

    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: theirs}}";
    finish(host.visit(&guest, &format!("steps: [delete: {role}]"))).exits(3).judged(
        "delete",
        "inconclusive",
        "what it made",
    );
    finish(host.visit(&guest, "cluster: {version: '1.21'}\nsteps: [sleep: 1s]")).exits(3).says("needs Kubernetes 1.21");
    assert_eq!(host.inventory(), before);

    let lingering = format!("steps: [apply: {}, sleep: 10m]", role.replace("theirs", "lingering"));
    let clean = || Ran::from(guest.command(&["clean", "--kubeconfig", &host.kubeconfig]).output().unwrap()).exits(0);
    for (signal, then) in [(Signal::SIGINT, "nothing to remove"), (Signal::SIGKILL, "removed the namespace kubefault-")]
    {
        let run = host.visit(&guest, &lingering);
        eventually("the guest's role", || host.inventory().contains("lingering").then_some(()));
        clean().says("nothing to remove");
        kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
        finish(run);
        clean().says(then);
        assert_eq!(host.inventory(), before);
    }
    guest.assert_clean();
}
