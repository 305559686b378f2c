//! However a run ends, its containers go, and nobody else's do.

use std::process::{Child, Command};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Image, assert_no_containers, containers, engine};
use crate::support::{Ran, Sandbox, eventually};

fn signal(run: Child, signal: Signal) -> Ran {
    kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
    run.wait_with_output().unwrap().into()
}

fn start_on_kind(sandbox: &Sandbox) -> Child {
    sandbox.scenario("long", "steps: [sleep: 10m]");
    sandbox.command(&["run", "--json", "--provider=kind", "long.yaml"]).spawn().unwrap()
}

fn clean(sandbox: &Sandbox) -> Ran {
    Ran::from(sandbox.command(&["clean"]).output().unwrap()).exits(0)
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn ctrl_c_removes_a_cluster_at_any_stage() {
    let making_the_node = |sandbox: &Sandbox| sandbox.processes().iter().any(|(_, line)| line.contains(" run --name "));
    let taking_steps = |sandbox: &Sandbox| !sandbox.events("long", "stepBegan").is_empty();
    for has_come in [making_the_node, taking_steps] as [fn(&Sandbox) -> bool; 2] {
        let sandbox = Sandbox::new();
        let run = start_on_kind(&sandbox);
        eventually("the stage", || has_come(&sandbox).then_some(()));
        signal(run, Signal::SIGINT).exits(3).judged("interrupted", "inconclusive", "interrupted");
        sandbox.assert_clean();
        assert_no_containers();
    }
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn after_sigkill_only_the_dead_runs_containers_are_removed() {
    let (sandbox, image) = (Sandbox::new(), Image::build("endings", &["custodian"]));
    // It looks just like one of ours.
    let name = "kubefault-000000000000";
    engine(&["create", "--name", name, "--label", &format!("io.x-k8s.kind.cluster={name}"), &image.0]);

    let on_kind = start_on_kind(&sandbox);
    eventually("the node", || (containers().len() == 2).then_some(()));
    clean(&sandbox).says("nothing to remove");
    signal(on_kind, Signal::SIGKILL);
    clean(&sandbox).says("-control-plane");
    assert_eq!(containers(), [name]);

    let operator = format!("operators: {{op: {{image: '{}'}}}}", image.0);
    sandbox.scenario(
        "local",
        &format!("cluster: {{controllerManager: false}}\n{operator}\nsteps: [start: op, sleep: 10m]"),
    );
    let on_local = sandbox.command(&["run", "local.yaml"]).spawn().unwrap();
    eventually("the operator", || (!sandbox.events("local", "request").is_empty()).then_some(()));
    signal(on_local, Signal::SIGKILL);
    assert_eq!(containers().len(), 2);
    sandbox.run("next", "cluster: {controllerManager: false}\nsteps: [sleep: 1ms]").exits(3).says("no-checks");
    assert_eq!(containers(), [name]);
    engine(&["rm", name]);
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn a_kept_cluster_works_without_the_harness_until_it_is_cleaned() {
    let sandbox = Sandbox::new();
    sandbox
        .scenario("kept", "steps: [stop: apiserver, expect: {down: {process: {operator: apiserver, running: false}}}]");
    Ran::from(sandbox.command(&["run", "--keep", "--provider=kind", "kept.yaml"]).output().unwrap()).exits(0);
    let kubeconfig = sandbox.temporary_files()[0].join("kubeconfig");
    let path = Sandbox::new().kubefault(&["tools", "path", "kubectl"]).stdout;
    let kubectl = |args: &[&str]| {
        let mut command = Command::new(path.trim());
        command.env("KUBECONFIG", &kubeconfig).env("KUBECACHEDIR", sandbox.path("kubectl"));
        Ran::from(command.args(args).output().unwrap())
    };
    kubectl(&["create", "namespace", "later"]).exits(0);
    kubectl(&["wait", "--for=create", "--timeout=2m", "--namespace=later", "serviceaccount/default"]).exits(0);
    clean(&sandbox).says("-control-plane");
    sandbox.assert_clean();
    assert_no_containers();
}
