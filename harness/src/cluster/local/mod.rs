//! The `local` provider: a control plane of real binaries on loopback.
//!
//! A [`LocalCluster`] is one run's. Its etcd and apiserver are `servers`, which may come from an earlier run and go on to
//! a later one. All else, from the controller-manager to the credentials, is made for each run.

mod flags;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};

pub use self::flags::ETCD_QUOTA;
use self::flags::Layout;
use super::{
    error::ClusterError,
    order::Order,
    provider::Cluster,
    ready::{self, START_PATIENCE},
    servers::{Janitor, Loan, Logs, Origin, Pattern, Pki, Site, Spare, Upkeep},
    services::{Egress, Route},
};
use crate::{
    access::{Access, Authority, Credentials},
    client::Api,
    history::{Change, Event, Software, StandIn},
    process::{Care, Command, Ending, Process, Supervised, lock},
    scenario::{ClusterSpec, Component, NamespacedName, Object},
    tools::{Binary, Tool, Toolbox, Version, VersionRequest},
};

/// The components that may outlast a run.
const SERVERS: [Component; 2] = [Component::Etcd, Component::Apiserver];

pub struct LocalCluster {
    /// First, so that the processes end before their ports and folder are given up.
    parts: BTreeMap<Component, Part>,
    admin: Access,
    egress: Option<Egress>,
    /// It signs the certificates of this run's clients.
    clients: Arc<Authority>,
    /// `None` if the cluster writes its logs straight into the run's folder.
    loan: Option<Loan>,
    /// `None` if the cluster ends with this run.
    upkeep: Mutex<Option<Upkeep>>,
    site: Arc<Site>,
    order: Order,
}

struct Part {
    supervised: Supervised,
    command: Command,
    version: Version,
}

/// The binary of each component that `spec` asks for.
pub async fn binaries(
    spec: &ClusterSpec,
    version: VersionRequest,
    toolbox: &Toolbox,
) -> Result<Vec<(Component, Binary)>, ClusterError> {
    let find = |component| async move {
        let (tool, version) = match component {
            Component::Etcd => (Tool::Etcd, VersionRequest::Unspecified),
            Component::Apiserver => (Tool::KubeApiserver, version),
            Component::ControllerManager => (Tool::KubeControllerManager, version),
            Component::Scheduler => (Tool::KubeScheduler, version),
        };
        Ok((component, toolbox.find(tool, &version).await?))
    };
    try_join_all(Component::ALL.into_iter().filter(|component| spec.runs(*component)).map(find)).await
}

impl LocalCluster {
    /// Boots a cluster, or takes over one that has been reset.
    pub async fn create(order: Order, origin: Origin) -> Result<Self, ClusterError> {
        match origin {
            Origin::Own => Self::boot(Site::within(&order)?, None, order).await,
            Origin::First(pattern) => {
                let site = Site::apart_from(&order)?;
                let loan = site.logs.lend(Logs(order.artifacts.clone()))?;
                let cluster = Self::boot(site, Some(loan), order).await?;
                cluster.take_snapshot(pattern).await?;
                Ok(cluster)
            }
            Origin::Reset(spare) => Self::take_over(*spare, order).await,
        }
    }

    async fn boot(site: Site, loan: Option<Loan>, order: Order) -> Result<Self, ClusterError> {
        let clients = Pki::new_clients()?;
        site.pki.trust(&site.scratch, &clients)?;
        let cluster = Self::at(site.into(), clients.into(), loan, order).await?;
        for component in SERVERS {
            cluster.start(component, None).await?;
        }
        Ok(cluster)
    }

    /// Without a snapshot the cluster still serves this run.
    async fn take_snapshot(&self, pattern: Pattern) -> Result<(), ClusterError> {
        match Janitor::begin(&self.site, self.part(Component::Apiserver)?.version, &pattern.definitions).await {
            Ok(janitor) => *lock(&self.upkeep) = Some(Upkeep { pattern, janitor }),
            Err(unclean) => tracing::debug!("the cluster at {} has no snapshot: {unclean}", self.admin.endpoint.url()),
        }
        Ok(())
    }

    async fn take_over(spare: Spare, order: Order) -> Result<Self, ClusterError> {
        order.recorder.record(Event::StandIn(StandIn::ResetCluster));
        let loan = spare.site.logs.lend(Logs(order.artifacts.clone()))?;
        let cluster = Self::at(spare.site.clone(), spare.clients.clone(), Some(loan), order).await?;
        for (component, process) in spare.servers {
            cluster.part(component)?.supervised.start(move || Ok(process.clone())).await?;
            cluster.order.recorder.process(&component.replica(), Change::Ready);
        }
        *lock(&cluster.upkeep) = Some(spare.upkeep);
        Ok(cluster)
    }

    /// A cluster of which nothing runs yet.
    async fn at(
        site: Arc<Site>,
        clients: Arc<Authority>,
        loan: Option<Loan>,
        order: Order,
    ) -> Result<Self, ClusterError> {
        let binaries = binaries(&order.spec, order.version, &order.toolbox).await?;
        let etcd = binaries.iter().find(|(component, _)| *component == Component::Etcd).map(|(_, etcd)| etcd.version);
        let admin = site.pki.admin(&clients, site.ports.apiserver.number())?;
        let egress = match &site.outlet {
            Some(outlet) => {
                Some(outlet.open(Api::new(&admin).await?, order.services.clone(), order.recorder.clone())?)
            }
            None => None,
        };
        let apiserver_args = &order.spec.apiserver_args.0;
        let layout =
            Layout { site: &site, etcd, has_nodes: order.spec.nodes > 0, is_light: order.is_light, apiserver_args };
        let mut parts = BTreeMap::new();
        for (component, binary) in binaries {
            let digest = Some(format!("sha256:{}", binary.sha256().await?));
            let software = Software { name: component.name().into(), version: binary.version.to_string(), digest };
            order.recorder.record(Event::Software(software));
            // As on a real cluster, those that give up during an outage come back.
            let restarts = !SERVERS.contains(&component);
            let care = Care { restarts, sample_every: Duration::from_secs(1) };
            let supervised = Supervised::new(component.replica(), order.recorder.clone(), care);
            let command = layout.command(component, &binary);
            parts.insert(component, Part { supervised, command, version: binary.version });
        }
        Ok(Self { parts, admin, egress, clients, loan, upkeep: Mutex::default(), site, order })
    }

    /// Whether etcd and the apiserver have done nothing but start and serve.
    fn is_undisturbed(&self) -> bool {
        self.order.recorder.read(|history| {
            let mut events = history.processes.iter();
            events.all(|event| {
                matches!(event.change, Change::Started | Change::Ready)
                    || SERVERS.iter().all(|server| server.replica() != event.replica)
            })
        })
    }

    fn part(&self, component: Component) -> Result<&Part, ClusterError> {
        self.parts.get(&component).ok_or(ClusterError::NotRunning(component))
    }

    async fn until_serving(&self, component: Component) -> Result<(), ClusterError> {
        let (access, paths): (_, &[&'static str]) = match component {
            Component::Etcd => (self.site.pki.etcd(self.site.ports.etcd.number())?, &["/health"]),
            Component::Apiserver => (self.admin.clone(), &ready::APISERVER),
            Component::ControllerManager | Component::Scheduler => return Ok(()),
        };
        let Part { supervised, command, .. } = self.part(component)?;
        let api = Api::new(&access).await?;
        tokio::select! {
            failure = self.failure(component) => return Err(failure),
            answered = ready::answers(&api, paths, START_PATIENCE) => answered.map_err(|problem| {
                let (command, log) = (command.to_string(), supervised.tail());
                ClusterError::NotReady { component, patience: START_PATIENCE, problem, command, log }
            })?,
        }
        tracing::debug!("{component} serves");
        self.order.recorder.process(&component.replica(), Change::Ready);
        Ok(())
    }
}

impl Cluster for LocalCluster {
    fn pki(&self) -> Option<PathBuf> {
        Some(self.site.scratch.path().into())
    }

    fn admin(&self) -> &Access {
        &self.admin
    }

    fn came_with(&self, definition: &Object) -> bool {
        lock(&self.upkeep).as_ref().is_some_and(|upkeep| upkeep.pattern.definitions.contains(definition))
    }

    fn route(&self, _service: SocketAddr) -> BoxFuture<'_, Route> {
        async { if self.egress.is_some() { Route::Open } else { Route::Never } }.boxed()
    }

    fn identity<'a>(
        &'a self,
        client: &'a str,
        account: Option<&'a NamespacedName>,
    ) -> BoxFuture<'a, Result<Credentials, ClusterError>> {
        async move { Ok(Pki::identity(&self.clients, client, account)?) }.boxed()
    }

    fn start(&self, component: Component, way_in: Option<Access>) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let Part { supervised, command, .. } = self.part(component)?;
            if supervised.process().is_some() {
                return Ok(());
            }
            if let Some(access) = way_in {
                self.site.scratch.write_private(flags::kubeconfig_of(component), access.kubeconfig())?;
            }
            let run_logs = Logs(self.order.artifacts.clone());
            let log = if SERVERS.contains(&component) { &self.site.logs } else { &run_logs }.of(component);
            let command = command.clone();
            supervised.start(move || Process::spawn_logged(&command, &log)).await?;
            self.until_serving(component).await
        })
    }

    fn supervised(&self, component: Component) -> Option<(&Supervised, String)> {
        self.parts.get(&component).map(|part| (&part.supervised, part.command.to_string()))
    }

    fn keep(&self) -> BoxFuture<'_, Result<PathBuf, ClusterError>> {
        Box::pin(async move {
            for (&component, part) in &self.parts {
                part.supervised.set_paused(false).await;
                // Their way in was the proxy, which ends with the run.
                if component > Component::Apiserver {
                    part.supervised.stop(Ending::Abrupt).await;
                }
                self.start(component, Some(self.admin.clone())).await?;
            }
            let kubeconfig = self.order.scratch.write_private("kubeconfig", self.admin.kubeconfig())?;
            let processes: Vec<_> = self.parts.values().filter_map(|part| part.supervised.process()).collect();
            self.order.scratch.keep(&processes);
            Ok(kubeconfig)
        })
    }

    fn close(&self, _run_passed: bool) -> BoxFuture<'_, Result<(), ClusterError>> {
        // Dropping ends the processes.
        async { self.loan.iter().try_for_each(Loan::end) }.boxed()
    }

    fn vacate(&self) -> Option<Spare> {
        let upkeep = lock(&self.upkeep).take().filter(|_| self.is_undisturbed())?;
        let mut servers = BTreeMap::new();
        for component in SERVERS {
            let supervised = &self.parts.get(&component)?.supervised;
            servers.insert(component, supervised.process()?);
            supervised.disown();
        }
        Some(Spare { servers, site: self.site.clone(), clients: self.clients.clone(), upkeep })
    }
}
