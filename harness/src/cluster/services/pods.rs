//! The Pods of a run that are programs on this machine.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use futures::future::BoxFuture;
use tokio::net::TcpStream;

use crate::history::Replica;

/// The way in to one life of a local Pod.
pub trait Backend: Send + Sync {
    /// Whether it runs, and its readiness probe passes.
    fn is_ready(&self) -> bool;

    /// Connects to one of its ports.
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>>;
}

/// A replica that stands in for a Pod, as a Service sees it.
pub struct LocalPod {
    pub replica: Replica,
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// Its container's ports, by name.
    pub ports: BTreeMap<String, u16>,
    pub backend: Arc<dyn Backend>,
}

/// Knows the local Pods of one run. Clones share them.
#[derive(Clone, Default)]
pub struct Services {
    pods: Arc<Mutex<Vec<Weak<LocalPod>>>>,
}

impl Services {
    /// Makes `pod` known for as long as the result lives.
    pub fn add(&self, pod: LocalPod) -> Arc<LocalPod> {
        let pod = Arc::new(pod);
        let mut pods = self.pods.lock().unwrap_or_else(PoisonError::into_inner);
        pods.retain(|other| other.strong_count() > 0);
        pods.push(Arc::downgrade(&pod));
        pod
    }

    /// The Pods that are known now.
    pub fn pods(&self) -> Vec<Arc<LocalPod>> {
        self.pods.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
    }
}
