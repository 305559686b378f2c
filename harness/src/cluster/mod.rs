//! Where clusters come from.

mod context;
mod engine;
mod error;
mod existing;
mod kind;
mod local;
mod ready;
mod room;

use std::{
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    sync::Arc,
};

use futures::future::BoxFuture;

pub use self::{
    context::{Context, ContextError},
    engine::{Claim, Engine, EngineError, sweep_containers},
    error::ClusterError,
    existing::{ExistingError, Permit, Steward, sweep_existing},
    kind::{Cause, Container, Containers, Followed, KindConfig, Nodes},
    local::ETCD_QUOTA,
    room::Room,
};
use crate::{
    access::{Access, Credentials},
    client::Api,
    history::Recorder,
    process::{Ending, Scratch, Supervised},
    scenario::{ClusterSpec, Component, NamespacedName},
    tools::{Toolbox, Version, VersionRequest},
};

/// Metadata only, so that no Secret's data is in the log.
const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ['system:apiserver']}
  - {level: Metadata}
";

/// A provider, with all that it has to be told.
#[derive(Clone, Debug)]
pub enum Supplier {
    Local,
    Kind,
    Existing(Context),
}

/// What a provider needs to make a cluster.
#[derive(Clone)]
pub struct Order {
    pub spec: ClusterSpec,
    pub version: VersionRequest,
    /// Whether an operator will run in Pods.
    pub runs_pods: bool,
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

    /// Its nodes, if it runs Pods that can reach this machine.
    fn nodes(&self) -> Option<&Nodes> {
        None
    }

    /// What every write of a step has to pass, if the cluster is somebody else's.
    fn steward(&self) -> Option<Arc<Steward>> {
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

impl Supplier {
    /// Fetches what [`Self::create`] will need, so that no download holds up a boot, and waits for the run's turn.
    pub async fn prepare(
        &self,
        spec: &ClusterSpec,
        version: VersionRequest,
        toolbox: &Toolbox,
    ) -> Result<Room, ClusterError> {
        // What cannot be removed now is no concern of this run.
        sweep_containers(toolbox.cache_dir(), false).await;
        match self {
            Self::Local => local::binaries(spec, version, toolbox).await.map(|_| Room::default()),
            Self::Kind => kind::prepare(spec, version, toolbox).await,
            Self::Existing(context) => existing::prepare(context, toolbox.cache_dir()).await,
        }
    }

    /// Makes a cluster. The controller-manager and the scheduler are left for [`Cluster::start`].
    pub async fn create(&self, order: Order) -> Result<Arc<dyn Cluster>, ClusterError> {
        Ok(match self {
            Self::Local => Arc::new(local::LocalCluster::create(order).await?),
            Self::Kind => Arc::new(kind::KindCluster::create(order).await?),
            Self::Existing(context) => Arc::new(existing::ExistingCluster::create(context, order).await?),
        })
    }
}

/// The harness's own client for `cluster`.
pub async fn connect(cluster: &dyn Cluster, recorder: Recorder) -> Result<Api, ClusterError> {
    Ok(Api::new(cluster.admin(), cluster.steward(), recorder).await?)
}

/// The user and groups of `account`, or of an admin named after `client`.
fn subject_of(client: &str, account: Option<&NamespacedName>) -> (String, Vec<String>) {
    match account {
        None => (format!("kubefault:{client}"), vec!["system:masters".into()]),
        Some(NamespacedName { namespace, name }) => (
            format!("system:serviceaccount:{namespace}:{name}"),
            vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")],
        ),
    }
}

/// The apiserver's flag without which an open watch holds up SIGTERM for a minute.
fn prompt_shutdown(version: Version) -> Option<String> {
    match version.minor {
        29.. => Some("--shutdown-watch-termination-grace-period=2s".into()),
        23.. => Some("--shutdown-send-retry-after".into()),
        _ => None,
    }
}

/// The apiserver's version, if it is one that `wanted` accepts. `origin` names what decided it.
async fn require_version(client: &kube::Client, wanted: VersionRequest, origin: &str) -> Result<String, ClusterError> {
    let asked = tokio::time::timeout(std::time::Duration::from_secs(30), client.apiserver_version()).await;
    let asked = asked.map_or(Err("it did not answer".into()), |reply| reply.map_err(|error| error.to_string()));
    let found = asked.map_err(|problem| ClusterError::Unreachable { origin: origin.into(), problem })?.git_version;
    let found = found.trim_start_matches('v').to_owned();
    match found.split(['-', '+']).next().unwrap_or_default().parse() {
        Ok(VersionRequest::Exact(version)) if wanted.accepts(version) => Ok(found),
        _ if wanted == VersionRequest::Unspecified => Ok(found),
        _ => Err(ClusterError::WrongVersion { wanted, found, origin: origin.into() }),
    }
}

/// Awaits `work` in a `drop`. It gets a thread of its own, since this one may belong to a runtime.
fn block_on<F: Future>(work: impl FnOnce() -> F + Send) {
    let run = || {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            runtime.block_on(async { drop(work().await) });
        }
    };
    std::thread::scope(|scope| drop(std::thread::Builder::new().spawn_scoped(scope, run)));
}
