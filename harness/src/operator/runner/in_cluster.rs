//! What a client expects to find when it runs inside a cluster.

use crate::access::Endpoint;

/// Where a client in a Pod finds its token, its namespace and the authority to trust.
pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What tells a client in a Pod where the apiserver is.
pub fn in_cluster_env(listener: &Endpoint) -> [(String, String); 2] {
    [
        ("KUBERNETES_SERVICE_HOST".into(), listener.host.clone()),
        ("KUBERNETES_SERVICE_PORT".into(), listener.port.to_string()),
    ]
}
