//! The `local` provider: a control plane of real binaries on loopback.

mod flags;
mod pki;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};

pub use self::flags::ETCD_QUOTA;
use self::{
    flags::{Layout, Ports},
    pki::Pki,
};
use super::{
    error::ClusterError,
    order::Order,
    provider::Cluster,
    ready::{self, START_PATIENCE},
    services::{Egress, Route},
    settings::AUDIT_POLICY,
};
use crate::{
    access::{Access, Credentials},
    client::Api,
    history::{Change, Event, Software},
    process::{Care, Command, Ending, Port, Process, Supervised},
    scenario::{ClusterSpec, Component, NamespacedName},
    tools::{Binary, Tool, Toolbox, VersionRequest},
};

pub struct LocalCluster {
    /// First, so that the processes end before their ports and folder are given up.
    parts: BTreeMap<Component, Part>,
    admin: Access,
    egress: Option<Egress>,
    pki: Pki,
    ports: Ports,
    order: Order,
}

struct Part {
    supervised: Supervised,
    command: Command,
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
    pub async fn create(order: Order) -> Result<Self, ClusterError> {
        let pki = Pki::generate(&order.scratch)?;
        let ports = Ports { etcd: Port::reserve()?, etcd_peer: Port::reserve()?, apiserver: Port::reserve()? };
        order.scratch.write_private("audit-policy.yaml", AUDIT_POLICY)?;
        let apiserver_args = &order.spec.apiserver_args.0;
        let binaries = binaries(&order.spec, order.version, &order.toolbox).await?;
        let etcd = binaries.iter().find(|(component, _)| *component == Component::Etcd).map(|(_, etcd)| etcd.version);
        let admin = pki.admin(ports.apiserver.number())?;
        let egress = if order.has_local_pods {
            let api = Api::new(&admin).await?;
            Some(Egress::open(&order.scratch, api, order.services.clone(), order.recorder.clone())?)
        } else {
            None
        };
        let layout = Layout {
            pki: &pki,
            ports: &ports,
            artifacts: &order.artifacts,
            etcd,
            has_nodes: order.spec.nodes > 0,
            egress: egress.as_ref(),
            apiserver_args,
        };
        let mut parts = BTreeMap::new();
        for (component, binary) in binaries {
            let digest = Some(format!("sha256:{}", binary.sha256().await?));
            let software = Software { name: component.name().into(), version: binary.version.to_string(), digest };
            order.recorder.record(Event::Software(software));
            // As on a real cluster, those that give up during an outage come back.
            let restarts = component > Component::Apiserver;
            let care = Care { restarts, sample_every: Duration::from_secs(1) };
            let supervised = Supervised::new(component.replica(), order.recorder.clone(), care);
            parts.insert(component, Part { supervised, command: layout.command(component, &binary) });
        }
        let cluster = Self { parts, admin, egress, pki, ports, order };
        cluster.start(Component::Etcd, None).await?;
        cluster.start(Component::Apiserver, None).await?;
        Ok(cluster)
    }

    fn part(&self, component: Component) -> Result<&Part, ClusterError> {
        self.parts.get(&component).ok_or(ClusterError::NotRunning(component))
    }

    async fn until_serving(&self, component: Component) -> Result<(), ClusterError> {
        let (access, paths): (_, &[&'static str]) = match component {
            Component::Etcd => (self.pki.etcd(self.ports.etcd.number())?, &["/health"]),
            Component::Apiserver => (self.admin.clone(), &ready::APISERVER),
            Component::ControllerManager | Component::Scheduler => return Ok(()),
        };
        let Part { supervised, command } = self.part(component)?;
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
    fn admin(&self) -> &Access {
        &self.admin
    }

    fn route(&self, _service: SocketAddr) -> BoxFuture<'_, Route> {
        async { if self.egress.is_some() { Route::Open } else { Route::Never } }.boxed()
    }

    fn identity<'a>(
        &'a self,
        client: &'a str,
        account: Option<&'a NamespacedName>,
    ) -> BoxFuture<'a, Result<Credentials, ClusterError>> {
        async move { Ok(self.pki.identity(client, account)?) }.boxed()
    }

    fn start(&self, component: Component, way_in: Option<Access>) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let Part { supervised, command } = self.part(component)?;
            if supervised.process().is_some() {
                return Ok(());
            }
            if let Some(access) = way_in {
                self.order.scratch.write_private(flags::kubeconfig_of(component), access.kubeconfig())?;
            }
            let (command, log) = (command.clone(), self.order.artifacts.join(format!("logs/{component}.log")));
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
        // The logs are already in place, and dropping ends the processes.
        async { Ok(()) }.boxed()
    }
}
