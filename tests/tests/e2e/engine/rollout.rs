//! Simulated nodes, held against real ones.

use super::assert_no_containers;
use crate::{
    nodes::assert_rollout,
    support::{Ran, Sandbox},
};

/// The sandbox image, which every node has without a registry.
fn pause_image(sandbox: &Sandbox) -> String {
    let kubeadm = sandbox.kubefault(&["tools", "path", "kubeadm"]).exits(0).stdout;
    let script = r#""$0" config images list --kubernetes-version "$("$0" version --output=short)" | grep /pause:"#;
    let listed = Ran::from(sandbox.shell(script).arg(kubeadm.trim()).output().unwrap()).exits(0);
    listed.stdout.trim().into()
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn a_rollout_gets_the_verdicts_that_it_gets_on_simulated_nodes() {
    let sandbox = Sandbox::new();
    let ran = assert_rollout(&sandbox, &["--provider=kind", &format!("--set=image={}", pause_image(&sandbox))]);
    assert!(!ran.stdout.contains("simulatedNodes"), "{ran}");
    assert_no_containers();
}
