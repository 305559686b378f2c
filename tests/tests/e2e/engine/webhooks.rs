//! Webhooks that programs on this machine serve for a kind cluster.

use super::on_kind;
use crate::webhooks::{assert_followed_the_replicas, replicas_come_and_go, with_server};

#[test]
#[ignore = "needs a container engine"]
fn calls_from_a_node_reach_a_ready_local_pod_and_fail_when_none_is_left() {
    let sandbox = with_server();
    assert_followed_the_replicas(&sandbox, "turns", on_kind(&sandbox, "turns", &replicas_come_and_go("")));
}
