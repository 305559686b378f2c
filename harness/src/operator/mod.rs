//! The operators under test: finding their programs, running them, and keeping what they print.

mod container;
mod error;
mod logs;
mod pods;
mod programs;
mod replica;

pub use container::Image;
pub use error::OperatorError;
pub use pods::{Deployed, Shipment, dns_label, load_images, render_chart};
pub use programs::{Builds, Programs};
pub use replica::{OperatorReplica, Surroundings};

use crate::access::Endpoint;

/// Where a client in a Pod finds its token, its namespace and the authority to trust.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What tells a client in a Pod where the apiserver is.
fn in_cluster_env(listener: &Endpoint) -> [(String, String); 2] {
    [
        ("KUBERNETES_SERVICE_HOST".into(), listener.host.clone()),
        ("KUBERNETES_SERVICE_PORT".into(), listener.port.to_string()),
    ]
}
