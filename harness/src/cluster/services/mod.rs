//! Leads the cluster's Services to the Pods that run on this machine.

mod pods;

pub use pods::{Backend, LocalPod, Services};
