//! What a client expects to find when it runs inside a cluster.

use crate::{access::Endpoint, history::Replica, operator::package::dns_label};

/// Where a client in a Pod finds its token, its namespace and the authority to trust.
pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The ConfigMap in each namespace that has the authority to trust.
pub const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

/// A new name for a Pod of `workload`, as under a Deployment: an elector takes the name for its identity.
pub fn pod_name(workload: &str, replica: &Replica) -> String {
    format!("{}-{}-x{:05x}", dns_label(workload), replica.index, rand::random::<u32>() >> 12)
}

/// The labels that say which replica a Pod is.
pub fn pod_labels(replica: &Replica) -> [(&'static str, String); 2] {
    [("kubefault/operator", dns_label(&replica.name)), ("kubefault/replica", replica.index.to_string())]
}

/// What tells a client in a Pod where the apiserver is.
pub fn in_cluster_env(listener: &Endpoint) -> [(String, String); 2] {
    [
        ("KUBERNETES_SERVICE_HOST".into(), listener.host.clone()),
        ("KUBERNETES_SERVICE_PORT".into(), listener.port.to_string()),
    ]
}
