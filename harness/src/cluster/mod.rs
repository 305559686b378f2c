//! Where clusters come from.

mod engine;
mod error;
mod local;
mod ready;

use std::{
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    sync::Arc,
};

use futures::future::BoxFuture;

pub use self::{
    engine::{Engine, sweep_containers},
    error::ClusterError,
    local::ETCD_QUOTA,
};
use crate::{
    access::{Access, Credentials},
    history::Recorder,
    process::{Ending, Scratch},
    scenario::{ClusterSpec, Component, NamespacedName, Provider},
    tools::{Toolbox, VersionRequest},
};

/// What a provider needs to make a cluster.
#[derive(Clone)]
pub struct Order {
    pub provider: Provider,
    pub spec: ClusterSpec,
    pub version: VersionRequest,
    pub toolbox: Toolbox,
    pub recorder: Recorder,
    /// For keys and data.
    pub scratch: Arc<Scratch>,
    /// The run's folder, for `audit.log` and `logs/`.
    pub artifacts: PathBuf,
}

/// A cluster whose apiserver has served. Dropping it removes it.
pub trait Cluster: Send + Sync {
    /// The harness's own way in. Its namespace is `$(namespace)`.
    fn admin(&self) -> &Access;

    /// The address of this machine that the cluster can reach, and its DNS name there.
    fn host(&self) -> (IpAddr, &str) {
        (Ipv4Addr::LOCALHOST.into(), "localhost")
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

    /// Ends `component`, and keeps it down.
    fn stop(&self, component: Component, ending: Ending) -> BoxFuture<'_, Result<(), ClusterError>>;

    /// Kills `component` as a fault does: it comes back by itself.
    fn crash(&self, component: Component) -> BoxFuture<'_, ()>;

    /// Freezes or thaws `component`.
    fn set_paused(&self, component: Component, paused: bool) -> BoxFuture<'_, Result<(), ClusterError>>;

    /// Resolves while `component` is down though nobody stopped it.
    fn failure(&self, component: Component) -> BoxFuture<'_, ClusterError>;

    /// Records what the components use now.
    fn sample(&self) {}

    /// Leaves the cluster running without the harness, and returns the path of an admin kubeconfig.
    fn keep(&self) -> BoxFuture<'_, Result<PathBuf, ClusterError>>;

    /// Saves what the run's folder still lacks, and removes the cluster unless it is kept.
    fn close(&self, run_passed: bool) -> BoxFuture<'_, ()>;
}

/// Fetches what [`create`] will need, so that no download holds up a boot.
pub async fn prepare(
    provider: Provider,
    spec: &ClusterSpec,
    version: VersionRequest,
    toolbox: &Toolbox,
) -> Result<(), ClusterError> {
    match provider {
        Provider::Local => local::binaries(spec, version, toolbox).await.map(drop),
        other => Err(ClusterError::Unsupported(other)),
    }
}

/// Makes a cluster. The controller-manager and the scheduler are left for [`Cluster::start`].
pub async fn create(order: Order) -> Result<Arc<dyn Cluster>, ClusterError> {
    match order.provider {
        Provider::Local => Ok(Arc::new(local::LocalCluster::create(order).await?)),
        other => Err(ClusterError::Unsupported(other)),
    }
}
