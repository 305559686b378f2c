//! An operator from manifests or a chart, as Pods on kind.

mod chart;
mod shipment;
mod trouble;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, ServiceAccount};
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::shipment::Particulars;
pub use self::{
    chart::render as render_chart,
    shipment::{Shipment, ShipmentError},
};
use super::{OperatorError, Surroundings, logs::Log};
use crate::{
    access::Endpoint,
    cluster::{Cause, Container, Containers, Followed},
    history::{Event, Recorder, Replica, Software},
    process::{Birth, Launcher, Running},
    scenario::{OperatorSpec, RestartPolicy},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(500);
/// An apiserver that takes longer is paused or has lost etcd.
const DELETE_PATIENCE: Duration = Duration::from_secs(2);
/// The controller-manager gives a new namespace its ServiceAccount in far less.
const ACCOUNT_PATIENCE: Duration = Duration::from_secs(10);

/// An operator whose objects are in the cluster, and whose images are in the nodes.
pub struct Deployed {
    pub shipment: Shipment,
    /// That of its Pods.
    pub namespace: String,
}

/// Copies into the nodes those images of `shipment` that are on this machine. kubelet pulls the others.
pub async fn load_images(shipment: &mut Shipment, operator: &str, around: &Surroundings) -> Result<(), OperatorError> {
    let nodes = around.cluster.nodes().ok_or(OperatorError::NoNodes)?;
    for image in shipment.images() {
        // An archive does not keep the digest that a registry gave.
        let digest = if image.contains('@') { None } else { nodes.engine().image_id(&image).await };
        if digest.is_some() {
            nodes.load(&image).await?;
            shipment.never_pull(&image);
        }
        around.recorder.record(Event::Software(Software { name: operator.into(), version: image, digest }));
    }
    Ok(())
}

/// `text`, as far as a label or an object's name can hold it.
pub fn dns_label(text: &str) -> String {
    let plain = text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    let plain: String = plain.take(45).collect();
    Some(plain.trim_matches('-')).filter(|label| !label.is_empty()).unwrap_or("operator").into()
}

/// Makes a Pod for each start of a replica. Restarts are kubelet's, in the same Pod.
pub struct PodLauncher {
    deployed: Arc<Deployed>,
    replica: Replica,
    spec: OperatorSpec,
    listener: Endpoint,
    log: Arc<Log>,
    client: kube::Client,
    recorder: Recorder,
    pod: Arc<OwnPod>,
}

/// One Pod, which may not exist yet.
struct OwnPod {
    watch: PodWatch,
    /// Whether kubelet has something to do before SIGTERM.
    has_stop_hook: bool,
    restarts: bool,
    reaper: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Clone)]
struct PodWatch {
    name: String,
    container: String,
    api: Api<Pod>,
    containers: Containers,
    /// The containers that have been handed out.
    seen: Arc<Mutex<Vec<String>>>,
}

impl PodWatch {
    /// The operator's next container in this Pod.
    async fn next(&self) -> Container {
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let is_next = |one: &Container| {
            one.owner.pod == self.name && one.owner.container == self.container && !seen().contains(&one.id)
        };
        let container = self.containers.first(is_next).await;
        seen().push(container.id.clone());
        container
    }

    /// Returns whether the apiserver did it.
    async fn delete(&self, grace: Duration) -> bool {
        let options = DeleteParams::default().grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX));
        match timeout(DELETE_PATIENCE, self.api.delete(&self.name, &options)).await {
            Ok(Err(kube::Error::Api(status))) => status.code == 404,
            outcome => matches!(outcome, Ok(Ok(_))),
        }
    }

    /// kubelet restarts the container until it hears of the deletion, which an outage delays.
    async fn keep_down(self) {
        let deleting = async {
            while !self.delete(Duration::ZERO).await {
                sleep(DELETE_PATIENCE / 4).await;
            }
        };
        let killing = async { while self.next().await.kill().await.is_ok() {} };
        tokio::join!(deleting, killing);
    }
}

impl Cause for OwnPod {
    /// After an outage kubelet may not hear of a deletion for half a minute, so it is left to signal only if it must.
    fn hand_over(&self, grace: Duration) -> BoxFuture<'_, Result<bool, String>> {
        Box::pin(async move { Ok(self.has_stop_hook && self.watch.delete(grace).await) })
    }

    fn withdraw(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            if self.restarts {
                self.watch.delete(Duration::ZERO).await;
            }
            let reaper = AbortOnDropHandle::new(tokio::spawn(self.watch.clone().keep_down()));
            *self.reaper.lock().unwrap_or_else(PoisonError::into_inner) = Some(reaper);
            Ok(())
        })
    }
}

impl PodLauncher {
    pub async fn new(
        deployed: Arc<Deployed>,
        replica: Replica,
        spec: OperatorSpec,
        mut listener: Endpoint,
        log: Arc<Log>,
        around: &Surroundings,
    ) -> Result<Self, OperatorError> {
        let (Surroundings { cluster, recorder, .. }, Deployed { shipment, namespace }) = (around, &*deployed);
        let client = cluster.admin().client().await.map_err(crate::cluster::ClusterError::from)?;
        listener.host = cluster.host().1.into();
        // A new name each time, as under a Deployment: an elector takes the name for its identity.
        let workload = dns_label(shipment.metadata("name").unwrap_or_default());
        let watch = PodWatch {
            name: format!("{workload}-{}-x{:05x}", replica.index, rand::random::<u32>() >> 12),
            container: shipment.container.clone(),
            api: Api::namespaced(client.clone(), namespace),
            containers: cluster.nodes().ok_or(OperatorError::NoNodes)?.containers.clone(),
            seen: Arc::default(),
        };
        let has_stop_hook = shipment.main()["lifecycle"]["preStop"].is_object();
        let restarts = spec.restart == RestartPolicy::Always;
        let pod = Arc::new(OwnPod { watch, has_stop_hook, restarts, reaper: Mutex::default() });
        Ok(Self { deployed, replica, spec, listener, log, client, recorder: recorder.clone(), pod })
    }

    async fn create(&self) -> Result<(), kube::Error> {
        let (Deployed { shipment, namespace }, client) = (&*self.deployed, || self.client.clone());
        let accounts = Api::<ServiceAccount>::namespaced(client(), namespace);
        let deadline = Instant::now() + ACCOUNT_PATIENCE;
        let account = loop {
            match accounts.get(shipment.account()).await {
                Err(kube::Error::Api(status)) if status.code == 404 && Instant::now() < deadline => {}
                found => break found?,
            }
            sleep(Duration::from_millis(50)).await;
        };
        let authority = "kubefault-proxy-ca";
        let data = json!({"ca.crt": self.listener.authority});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": authority}, "data": data});
        let maps = Api::<ConfigMap>::namespaced(client(), namespace);
        maps.patch(authority, &PatchParams::apply("kubefault").force(), &Patch::Apply(map)).await?;

        let Replica { name, index } = &self.replica;
        let labels = [("kubefault/operator", dns_label(name)), ("kubefault/replica", index.to_string())];
        let earlier =
            ListParams::default().labels(&labels.each_ref().map(|(key, value)| format!("{key}={value}")).join(","));
        self.pod.watch.api.delete_collection(&DeleteParams::default().grace_period(0), &earlier).await?;
        let pod = shipment.pod(&Particulars {
            name: &self.pod.watch.name,
            labels,
            spec: &self.spec,
            listener: &self.listener,
            authority,
            account_mounts: account.automount_service_account_token.unwrap_or(true),
        });
        // Untyped, so that no field of a newer Kubernetes is lost.
        let pods = Api::<DynamicObject>::namespaced_with(client(), namespace, &ApiResource::erase::<Pod>(&()));
        pods.create(&PostParams::default(), &serde_json::from_value(pod).map_err(kube::Error::SerdeError)?).await?;
        Ok(())
    }

    async fn first_container(&self) -> Result<Container, String> {
        self.create().await.map_err(|error| match error {
            kube::Error::Api(status) => status.message,
            other => format!("a Pod cannot be made while the apiserver is away ({other})"),
        })?;
        let watch = &self.pod.watch;
        tokio::select! {
            biased;
            container = watch.next() => Ok(container),
            reason = trouble::hopeless(self.client.clone(), &self.deployed.namespace, &watch.name) => Err(reason),
        }
    }
}

impl Launcher for PodLauncher {
    type Error = OperatorError;

    fn launch<'a>(&'a self, birth: &'a Birth<'a>) -> BoxFuture<'a, Result<Arc<dyn Running>, OperatorError>> {
        Box::pin(async move {
            let container = if birth.is_restart {
                birth.stopped.run_until_cancelled(self.pod.watch.next()).await.ok_or("it was stopped".into())
            } else {
                self.first_container().await
            };
            let pod = format!("{}/{}", self.deployed.namespace, self.pod.watch.name);
            let container =
                container.map_err(|reason| OperatorError::Pod { pod, reason: self.recorder.redact(&reason) })?;
            birth.announce_since(container.created);
            let log = self.log.clone();
            Ok(Arc::new(Followed::new(container, self.pod.clone(), SAMPLE_EVERY, move |line| log.add(line))?) as _)
        })
    }
}
