//! Operators from images, on the `local` provider.

use super::{Image, assert_no_containers, assert_passed_but_for_silences};
use crate::support::{Ran, Sandbox};

const HAND_OVER: &str = r#"
vars: {image: none}
cluster: {controllerManager: false}
operators:
  custodian: {image: $(image), args: [--lease=10m/9m/200ms], replicas: 2}
steps:
  - start: custodian/0
  - wait: {lease: {lock: default/custodian, heldBy: custodian/0}}
  - start: custodian/1
  - stop: custodian/leader
  - within: 5s
    expect:
      hand-over: {lease: {lock: default/custodian, heldBy: custodian/1}}
"#;

const LIFE: &str = r#"
cluster: {controllerManager: false}
operators:
  # With no kubeconfig it has to find the cluster as it would in a Pod.
  custodian: {image: IMAGE, args: [--lease=3s/2s/200ms], env: {KUBECONFIG: /absent}, restart: always}
steps:
  - inject: {match: {verb: patch}, crash: true, times: 1}
  - name: started
    start: custodian
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, labels: {kubefault.test/guarded: "true"}}}
  - wait: {log: {operator: custodian, matches: signed guarded}}
  - since: started
    expect:
      measured: {process: {operator: custodian, maxRestarts: 1, maxMemory: 200MiB}}
  - pause: custodian
  - sleep: 500ms
  - for: 1s
    expect:
      frozen: {requests: {client: custodian, max: 0}}
  - name: asked
    stop: custodian
  - start: custodian
  - pause: custodian
  - kill: custodian
  - expect:
      down: {process: {operator: custodian, running: false}}
"#;

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn verify_tells_two_images_apart() {
    let sandbox = Sandbox::new();
    let bad = Image::build("bad", &["custodian", "--release-on-stop=false"]);
    let good = Image::build("good", &["custodian"]);
    sandbox.scenario("hand-over", HAND_OVER);
    let (before, after) = (format!("--before=image={}", bad.0), format!("--after=image={}", good.0));
    let ran = sandbox.kubefault(&["verify", "--json", &before, &after, "hand-over.yaml"]).exits(0);
    assert_eq!(ran.json()["scenarios"][0]["outcome"], "verified");
    assert_no_containers();
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn a_container_is_crashed_restarted_paused_and_measured() {
    let (sandbox, image) = (Sandbox::new(), Image::build("life", &["custodian"]));
    let ran = sandbox.run("life", &LIFE.replace("IMAGE", &image.0));
    assert_passed_but_for_silences(&ran, &["frozen"]);
    let measured = ran.check("measured");
    assert!(
        measured["measured"]["restarts"] == 1 && measured["measured"]["memory"].as_u64() > Some(100 << 10),
        "{measured}"
    );
    assert_no_containers();
}

#[test]
#[ignore = "needs a container engine; see ci/kind"]
fn a_missing_image_and_a_stopped_engine_each_give_the_remedy() {
    let sandbox = Sandbox::new();
    // Loopback has no registry at this port.
    let absent = "localhost:1/absent:1";
    let ran = sandbox.run("absent", &LIFE.replace("IMAGE", absent));
    ran.exits(3).judged("set-up", "inconclusive", "build it first");

    sandbox.scenario("idle", "steps: [sleep: 1s]");
    let socket = format!("unix://{}", sandbox.path("stopped.sock").display());
    for (settings, remedy) in [
        (&[("KUBEFAULT_KIND_IMAGE", absent)][..], "name an image in KUBEFAULT_KIND_IMAGE"),
        (&[("DOCKER_HOST", &socket), ("CONTAINER_HOST", &socket)], "its engine does not answer"),
    ] {
        let mut command = sandbox.command(&["run", "--json", "--provider=kind", "idle.yaml"]);
        Ran::from(command.envs(settings.iter().copied()).output().unwrap()).exits(3).judged(
            "set-up",
            "inconclusive",
            remedy,
        );
    }
}
