//! Simulated nodes under the real scheduler and controllers.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kubefault::{
    Scenario, Verdict,
    build::{Check, Cluster, Fault, Pods, Step},
};
use serde_json::{Value, json};

use crate::{
    docs::blocks,
    proxy::rig::Rig,
    support::{Ran, Sandbox},
};

/// Runs the scenario that simulated and real nodes must agree on, and asserts its verdicts.
#[track_caller]
pub fn assert_rollout(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    sandbox.write("rollout.yaml", include_str!("engine/rollout.yaml"));
    let ran = sandbox.kubefault(&[&["run", "--json", "rollout.yaml"], flags].concat()).exits(1);
    let checks = ran.json()["scenarios"][0]["checks"].take();
    let verdicts: Vec<_> = checks.as_array().unwrap().iter().map(|check| &check["verdict"]).collect();
    assert_eq!(verdicts, ["pass", "pass", "pass", "pass", "pass", "fail"], "{ran}");
    ran.judged("broken-release-runs", "fail", "Pending")
}

#[test]
fn a_rollout_is_judged_and_the_report_says_that_no_container_ran() {
    assert_rollout(&Sandbox::new(), &[]).says("no container ran");
}

#[test]
fn workloads_storage_and_balancers_work_across_an_outage() {
    let sandbox = Sandbox::new();
    sandbox.write("workloads.yaml", include_str!("nodes/workloads.yaml"));
    sandbox.kubefault(&["run", "workloads.yaml"]).exits(0);
}

#[test]
fn a_fault_on_pods_is_refused_without_simulated_nodes() {
    let sandbox = Sandbox::new();
    sandbox.write("example.yaml", &blocks("docs/nodes.md", "yaml")[0]);
    sandbox.kubefault(&["lint", "example.yaml"]).exits(0);
    sandbox.kubefault(&["run", "--provider=existing", "example.yaml"]).exits(2).says("needs simulated nodes");
}

fn pod(name: &str) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": "none"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

fn pod_with(name: &str, container: Value) -> Check {
    let status = json!({"containerStatuses": [container]});
    Check::object(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "status": status}))
}

#[tokio::test]
async fn faults_hold_chosen_pods_until_they_are_cleared_and_one_that_touches_none_never_fired() {
    let Rig { mut session, sandbox: _sandbox, .. } =
        Rig::start(Scenario::builder("rig").cluster(Cluster::new().nodes(1))).await;
    let pods = Api::<Pod>::default_namespaced(session.client());
    let is_ready = async |name| pods.get(name).await.unwrap().status.unwrap().container_statuses.unwrap()[0].ready;
    let ready = |name| pod_with(name, json!({"ready": true}));

    let held = pod_with("late", json!({"state": {"waiting": {"reason": "ContainerCreating"}}}));
    let steps = [
        Step::inject(Fault::pending(Pods::selector("app=late"))).name("held"),
        Step::apply(["late", "sick", "well"].map(pod)),
        Step::expect("held", held).and("sick-starts", ready("sick")).and("well-starts", ready("well")).within("2m"),
        Step::clear("held"),
    ];
    session.steps(steps).await.unwrap();
    assert!(is_ready("late").await, "a `clear` ends when the Pods have recovered");

    let unready = session.inject(Fault::unready(Pods::selector("app notin (well)"))).await.unwrap();
    assert_eq!([is_ready("late").await, is_ready("sick").await, is_ready("well").await], [false, false, true]);
    assert_eq!(unready.firings(), 2);
    unready.clear().await;
    assert!(is_ready("sick").await);

    let crashing = session.inject(Fault::crash_loop(Pods::all().name("si*"))).await.unwrap();
    let stuck = session.inject(Fault::stuck_terminating(Pods::all().namespace("default"))).await.unwrap();
    let looping = pod_with("sick", json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}}));
    let steps =
        [Step::delete(pod("late")), Step::expect("loops", looping), Step::expect("stays", ready("late")).lasting("1s")];
    session.steps(steps).await.unwrap();
    drop((crashing, stuck));
    let gone = Check::absent(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late"}}));
    session.step(Step::expect("goes", gone).and("recovers", ready("sick"))).await.unwrap();

    let too_late = Step::inject(Fault::pending(Pods::all().name("well")));
    let elsewhere = Step::inject(Fault::unready(Pods::all().namespace("other"))).optional();
    session.steps([too_late, elsewhere]).await.unwrap();
    let result = session.finish().await;
    let doubts: Vec<_> = result.checks.iter().filter(|check| check.verdict != Verdict::Pass).collect();
    let unfired = "`pending on Pods named well` never fired; check its `pods` and inject it before they start";
    assert!(matches!(doubts[..], [only] if only.message.contains(unfired)), "{result}");
}
