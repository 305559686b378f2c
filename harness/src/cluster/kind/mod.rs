//! The `kind` provider: a cluster of containers, with a kubelet to run Pods.

mod static_pod;

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::future::{BoxFuture, try_join_all};
use k8s_openapi::api::core::v1::Node;
use kube::{api::ObjectList, config::Kubeconfig};

use self::static_pod::StaticPod;
use super::{
    context::Context,
    engine::{Engine, Network},
    error::{ClusterError, Unready},
    nodes::{self, KindConfig, Nodes, Shell, image},
    order::Order,
    provider::Cluster,
    ready::{self, START_PATIENCE, require_version},
    room::Room,
    services::{Publisher, Route},
    settings::subject_of,
};
use crate::{
    access::{Access, Credentials},
    client::Api,
    history::{Change, Event, Software},
    process::{Care, Ending, Supervised, available_memory},
    scenario::{ClusterSpec, Component, NamespacedName},
    tools::{Tool, Toolbox, VersionRequest},
};

/// Overrides how many clusters may exist at once.
const CLUSTERS_SETTING: &str = "KUBEFAULT_KIND_CLUSTERS";
/// With fewer, one cluster's boot would starve another's timing window.
const CORES_PER_CLUSTER: usize = 2;
const MEMORY_PER_CLUSTER: u64 = 2 << 30;
const NO_IMAGE: &str = "choose a version that kindest/node is published for, or name an image in KUBEFAULT_KIND_IMAGE";

/// kubeadm signs with the cluster's own authority, and needs no apiserver for it. Before 1.22 the command was in alpha.
const SIGN: &str = r#"
set -- kubeconfig user --config=/kind/kubeadm.conf "$@"
kubeadm "$@" 2>/dev/null || kubeadm alpha "$@" 2>/dev/null || kubeadm "$@""#;

pub struct KindCluster {
    parts: BTreeMap<Component, Part>,
    admin: Access,
    host: (IpAddr, String),
    /// `None` if there are no local Pods, or no endpoint can lead to them.
    endpoints: Option<Publisher>,
    nodes: Nodes,
    order: Order,
}

struct Part {
    supervised: Supervised,
    pod: Arc<StaticPod>,
}

/// The engine, the config and its images, all of which are on this machine on return.
async fn ingredients(
    spec: &ClusterSpec,
    version: VersionRequest,
) -> Result<(Engine, KindConfig, Vec<String>), ClusterError> {
    let engine = Engine::connect().await?;
    // These go through the proxy.
    if spec.runs(Component::ControllerManager) || spec.runs(Component::Scheduler) {
        engine.require_reach(Network::Nodes).await?;
    }
    let mut config = spec.kind_config.as_deref().map(KindConfig::read).transpose()?.unwrap_or_default();
    let images = config.fill_images(&image::node_image(std::env::var(image::SETTING).ok().as_deref(), version));
    for image in &images {
        engine.require_image(image, NO_IMAGE).await?;
    }
    Ok((engine, config, images))
}

/// Fetches kind and the node image, and waits until the machine has room for another cluster.
pub async fn prepare(spec: &ClusterSpec, version: VersionRequest, toolbox: &Toolbox) -> Result<Room, ClusterError> {
    ingredients(spec, version).await?;
    toolbox.find(Tool::Kind, &VersionRequest::Unspecified).await?;
    let set = std::env::var(CLUSTERS_SETTING).ok().and_then(|count| count.parse().ok());
    let capacity = || {
        let has_memory = available_memory().is_none_or(|bytes| bytes >= MEMORY_PER_CLUSTER);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // The first cluster is always tried.
        set.unwrap_or(if has_memory { cores / CORES_PER_CLUSTER } else { 1 }).max(1)
    };
    Room::wait(&toolbox.cache_dir().join("kind"), capacity).await
}

async fn sign(shell: &Shell, user: &str, groups: &[String]) -> Result<Credentials, ClusterError> {
    let groups = groups.iter().map(|group| format!("--org={group}"));
    let args: Vec<String> = groups.chain([format!("--client-name={user}")]).collect();
    let text = shell.run(SIGN, &args.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    let kubeconfig = Kubeconfig::from_yaml(&text).map_err(|_| ClusterError::Unreadable("kubeadm output".into()))?;
    Ok(Context::of(kubeconfig, None)?.credentials().await?)
}

impl KindCluster {
    pub async fn create(order: Order) -> Result<Self, ClusterError> {
        let (engine, config, images) = ingredients(&order.spec, order.version).await?;
        for image in &images {
            let software =
                Software { name: "node".into(), version: image.clone(), digest: engine.image_id(image).await };
            order.recorder.record(Event::Software(software));
        }
        let nodes = Nodes::create(&order, engine, config, &images).await?;
        let (shell, logs) = (&nodes.control_plane, order.artifacts.join("logs"));
        let masters = ["system:masters".to_owned()];
        let (host, credentials) = tokio::try_join!(nodes.host(), sign(shell, "kubefault", &masters))?;
        let endpoint = Context::read(Some(&order.scratch.path().join(nodes::KUBECONFIG)), None)?.endpoint;
        let admin = Access { endpoint, credentials, namespace: "default".into() };
        let api = Api::new(&admin).await?;
        let read = |component| StaticPod::read(component, shell.clone(), nodes.containers.clone(), api.clone(), &logs);
        let pods = try_join_all(Component::ALL.map(read)).await?;
        let part = |(component, pod): (Component, StaticPod)| {
            let version = pod.image().rsplit(':').next().unwrap_or_default().trim_start_matches('v').into();
            order.recorder.record(Event::Software(Software { name: component.name().into(), version, digest: None }));
            let care = Care { restarts: component > Component::Apiserver, sample_every: static_pod::SAMPLE_EVERY };
            let supervised = Supervised::new(component.replica(), order.recorder.clone(), care);
            (component, Part { supervised, pod: Arc::new(pod) })
        };
        let parts = Component::ALL.into_iter().zip(pods).map(part).collect();
        let endpoints = match host.0 {
            // An endpoint cannot have a loopback address.
            IpAddr::V4(address) if order.has_local_pods && !address.is_loopback() => {
                Some(Publisher::for_nodes(api, order.services.clone(), order.recorder.clone(), address))
            }
            _ => None,
        };
        let cluster = Self { parts, admin, host, endpoints, nodes, order };
        if let Err(error) = cluster.take_over(&images.join(", ")).await {
            cluster.nodes.export_logs(&cluster.order.artifacts).await;
            return Err(error);
        }
        Ok(cluster)
    }

    /// Adopts kubeadm's etcd and apiserver, and ends the controllers that are to go through the proxy or not to run.
    async fn take_over(&self, image: &str) -> Result<(), ClusterError> {
        self.start(Component::Etcd, None).await?;
        self.start(Component::Apiserver, None).await?;
        let api = Api::new(&self.admin).await?;
        require_version(&api, self.order.version, image).await?;
        if self.order.runs_pods {
            let unsettled = |problem| ClusterError::Unsettled { patience: START_PATIENCE, problem };
            ready::until(START_PATIENCE, || take_pods(&api)).await.map_err(unsettled)?;
        }
        self.part(Component::ControllerManager)?.pod.dismiss().await?;
        // Pods need it, so unless the scenario wants it watched it stays as kubeadm made it.
        if self.order.spec.runs(Component::Scheduler) {
            self.part(Component::Scheduler)?.pod.dismiss().await?;
        }
        Ok(())
    }

    fn part(&self, component: Component) -> Result<&Part, ClusterError> {
        self.parts.get(&component).ok_or(ClusterError::NotRunning(component))
    }

    fn command(&self, component: Component) -> String {
        self.parts.get(&component).map(|part| part.pod.command().collect::<Vec<_>>().join(" ")).unwrap_or_default()
    }

    async fn until_serving(&self, component: Component) -> Result<(), ClusterError> {
        let api = Api::new(&self.admin).await?;
        let serving = async {
            match component {
                Component::Etcd => ready::until(START_PATIENCE, || self.etcd_listens()).await,
                _ => ready::answers(&api, &ready::APISERVER, START_PATIENCE).await,
            }
        };
        let supervised = &self.part(component)?.supervised;
        tokio::select! {
            failure = self.failure(component) => return Err(failure),
            served = serving => served.map_err(|problem| {
                let (command, log) = (self.command(component), supervised.tail());
                ClusterError::NotReady { component, patience: START_PATIENCE, problem, command, log }
            })?,
        }
        tracing::debug!("{component} serves");
        self.order.recorder.process(&component.replica(), Change::Ready);
        Ok(())
    }

    /// etcd opens its metrics port once it serves clients.
    async fn etcd_listens(&self) -> Result<(), Unready> {
        let flags = self.parts.get(&Component::Etcd).ok_or(Unready::Etcd)?.pod.command();
        let port = flags.filter_map(|flag| flag.strip_prefix("--listen-metrics-urls=")?.rsplit(':').next()).last();
        let script = r#"bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0"; printf "GET /health HTTP/1.0\r\n\r\n" >&3; grep -q true <&3' "$1""#;
        let probed = self.nodes.control_plane.run(script, &[port.unwrap_or("2381")]).await;
        probed.map(drop).map_err(|_| Unready::Etcd)
    }

    async fn save_audit_log(&self) {
        let flags = self.parts.get(&Component::Apiserver).into_iter().flat_map(|part| part.pod.command());
        if let Some(path) = flags.filter_map(|flag| flag.strip_prefix("--audit-log-path=")).last() {
            // A user's own config may keep it inside the Pod.
            let _ = self.nodes.control_plane.copy_out(path, &self.order.artifacts.join("audit.log")).await;
        }
    }
}

/// Whether every node is ready for Pods, which takes the controller-manager's help.
async fn take_pods(api: &Api) -> Result<(), Unready> {
    tokio::time::sleep(Duration::from_millis(200)).await;
    let path = "/api/v1/nodes";
    for node in api.get_as::<ObjectList<Node>>(path).await.map_err(|cause| Unready::Request { path, cause })? {
        let mut taints = node.spec.into_iter().flat_map(|spec| spec.taints).flatten();
        if let Some(taint) = taints.find(|taint| taint.key.starts_with("node.kubernetes.io/")) {
            return Err(Unready::Tainted { node: node.metadata.name.unwrap_or_default(), taint: taint.key });
        }
    }
    Ok(())
}

fn kubeconfig_of(component: Component) -> String {
    format!("/etc/kubernetes/{component}.conf")
}

impl Cluster for KindCluster {
    fn admin(&self) -> &Access {
        &self.admin
    }

    fn host(&self) -> (IpAddr, &str) {
        (self.host.0, &self.host.1)
    }

    fn nodes(&self) -> Option<&Nodes> {
        Some(&self.nodes)
    }

    fn route(&self, service: SocketAddr) -> BoxFuture<'_, Route> {
        Box::pin(async move {
            if self.endpoints.is_none() {
                return Route::Never;
            }
            let script = r#"timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$@""#;
            let tried =
                self.nodes.control_plane.run(script, &[&service.ip().to_string(), &service.port().to_string()]).await;
            if tried.is_ok() { Route::Open } else { Route::NotYet }
        })
    }

    fn identity<'a>(
        &'a self,
        client: &'a str,
        account: Option<&'a NamespacedName>,
    ) -> BoxFuture<'a, Result<Credentials, ClusterError>> {
        let (user, groups) = subject_of(client, account);
        Box::pin(async move { sign(&self.nodes.control_plane, &user, &groups).await })
    }

    fn start(&self, component: Component, way_in: Option<Access>) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let (Part { supervised, pod }, shell) = (self.part(component)?, &self.nodes.control_plane);
            if supervised.is_running() {
                return Ok(());
            }
            if let Some(mut access) = way_in {
                access.endpoint.host = self.host.1.clone();
                let path = kubeconfig_of(component);
                shell.run(r#"[ -e "$1.kubeadm" ] || cp "$1" "$1.kubeadm""#, &[&path]).await?;
                shell.write(&path, access.kubeconfig()).await?;
            }
            supervised.start(pod.clone()).await?;
            if component > Component::Apiserver { Ok(()) } else { self.until_serving(component).await }
        })
    }

    fn supervised(&self, component: Component) -> Option<(&Supervised, String)> {
        Some((&self.parts.get(&component)?.supervised, self.command(component)))
    }

    fn keep(&self) -> BoxFuture<'_, Result<PathBuf, ClusterError>> {
        Box::pin(async move {
            for (&component, Part { supervised, pod }) in &self.parts {
                supervised.set_paused(false).await;
                // The controllers' way in was the proxy, which ends with the run.
                if component > Component::Apiserver || pod.was_replaced() {
                    supervised.stop(Ending::Abrupt).await;
                    let script = r#"[ ! -e "$1.kubeadm" ] || mv "$1.kubeadm" "$1""#;
                    self.nodes.control_plane.run(script, &[&kubeconfig_of(component)]).await?;
                }
                if component != Component::ControllerManager || self.order.spec.controller_manager {
                    pod.restore().await?;
                }
            }
            let served = ready::answers(&Api::new(&self.admin).await?, &ready::APISERVER, START_PATIENCE).await;
            served.map_err(|problem| ClusterError::Unsettled { patience: START_PATIENCE, problem })?;
            self.nodes.claim.keep();
            Ok(self.order.scratch.keep(&[]).join(Path::new(nodes::KUBECONFIG)))
        })
    }

    fn close(&self, run_passed: bool) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            self.save_audit_log().await;
            if !run_passed {
                self.nodes.export_logs(&self.order.artifacts).await;
            }
            // Their end is no part of the run.
            self.parts.values().for_each(|part| part.supervised.disown());
            Ok(self.nodes.claim.release().await?)
        })
    }
}
