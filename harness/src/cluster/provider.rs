//! What every provider's cluster can do.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use futures::future::BoxFuture;

use super::{error::ClusterError, nodes::Nodes, servers::Spare, services::Route};
use crate::{
    access::{Access, Credentials},
    client::{Api, Gate},
    history::Recorder,
    process::{Ending, Supervised},
    scenario::{Component, NamespacedName, Object},
};

/// A cluster whose apiserver has served. Dropping it removes it.
pub trait Cluster: Send + Sync {
    /// The harness's own way in. Its namespace is `$(namespace)`.
    fn admin(&self) -> &Access;

    /// The address of this machine that the cluster can reach, and its DNS name there.
    fn host(&self) -> (IpAddr, &str) {
        (Ipv4Addr::LOCALHOST.into(), "localhost")
    }

    /// The folder with its `ca.crt` and `service-accounts.key`, if that is on this machine.
    fn pki(&self) -> Option<PathBuf> {
        None
    }

    /// Its nodes, if it runs Pods that can reach this machine.
    fn nodes(&self) -> Option<&Nodes> {
        None
    }

    /// Whether its apiserver reaches local Pods at this address of their Service.
    fn route(&self, _service: SocketAddr) -> BoxFuture<'_, Route> {
        Box::pin(async { Route::Never })
    }

    /// Whether it had `definition` before the run began, as part of the snapshot that it is reset to.
    fn came_with(&self, _definition: &Object) -> bool {
        false
    }

    /// What every write of a step has to pass, if the cluster is somebody else's.
    fn gate(&self) -> Option<Arc<dyn Gate>> {
        None
    }

    /// Credentials for `client`: those of `account`, or of an admin named `kubefault:CLIENT`.
    fn identity<'a>(
        &'a self,
        client: &'a str,
        account: Option<&'a NamespacedName>,
    ) -> BoxFuture<'a, Result<Credentials, ClusterError>>;

    /// Starts `component`, unless it runs. For etcd and the apiserver, returns when it serves. The others reach the
    /// apiserver through `way_in`.
    fn start(&self, component: Component, way_in: Option<Access>) -> BoxFuture<'_, Result<(), ClusterError>>;

    /// What looks after `component`, and its command line. `None` if it is not the harness's to control.
    fn supervised(&self, _component: Component) -> Option<(&Supervised, String)> {
        None
    }

    /// Leaves the cluster running without the harness, and returns the path of an admin kubeconfig.
    fn keep(&self) -> BoxFuture<'_, Result<PathBuf, ClusterError>>;

    /// Saves what the run's folder still lacks, and removes the cluster unless it is kept.
    fn close(&self, run_passed: bool) -> BoxFuture<'_, Result<(), ClusterError>>;

    /// Gives up etcd and the apiserver, after [`close`](Self::close), if another run could have them. Dropping the
    /// cluster then ends only the rest.
    fn vacate(&self) -> Option<Spare> {
        None
    }

    /// Ends `component`, and keeps it down.
    fn stop(&self, component: Component, ending: Ending) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let (supervised, _) = self.supervised(component).ok_or(ClusterError::NotOurs(component))?;
            supervised.stop(ending).await.then_some(()).ok_or(ClusterError::NotRunning(component))
        })
    }

    /// Kills `component` as a fault does: it comes back by itself.
    fn crash(&self, component: Component) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if let Some((supervised, _)) = self.supervised(component) {
                supervised.crash().await;
            }
        })
    }

    /// Freezes or thaws `component`.
    fn set_paused(&self, component: Component, paused: bool) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let (supervised, _) = self.supervised(component).ok_or(ClusterError::NotOurs(component))?;
            supervised.set_paused(paused).await.then_some(()).ok_or(ClusterError::NotRunning(component))
        })
    }

    /// Resolves while `component` is down though nobody stopped it.
    fn failure(&self, component: Component) -> BoxFuture<'_, ClusterError> {
        Box::pin(async move {
            let Some((supervised, command)) = self.supervised(component) else { return std::future::pending().await };
            let exit = supervised.exited().await;
            ClusterError::Exited { component, exit, command, log: supervised.tail() }
        })
    }

    /// Records what the components use now.
    fn sample(&self) {
        Component::ALL.into_iter().filter_map(|component| self.supervised(component)).for_each(|(one, _)| one.sample());
    }
}

/// The harness's own client for `cluster`.
pub async fn connect(cluster: &dyn Cluster, recorder: Recorder) -> Result<Api, ClusterError> {
    Ok(Api::new(cluster.admin()).await?.recording(recorder).behind(cluster.gate()))
}
