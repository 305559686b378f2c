//! A package's workload, as Pods on the cluster's nodes.
//!
//! The harness makes each replica's Pod itself, through the apiserver. From then on it follows and signals the
//! operator's container from inside the node, which also works while the apiserver is down.

mod egress;
mod manifest;
mod trouble;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::{
    manifest::{Particulars, manifest},
    trouble::Hopeless,
};
use crate::{
    access::Endpoint,
    client::{APPLY, Api, ApiError, Resource, if_found},
    cluster::{self, Cause, Container, Containers, Followed, Network},
    history::{Event, Recorder, Replica, Software},
    operator::{
        error::OperatorError,
        logs::Log,
        package::{Deployed, Shipment},
        runner::in_cluster::{pod_labels, pod_name},
        surroundings::Surroundings,
    },
    process::{Birth, ControlError, Launcher, Running},
    scenario::{OperatorSpec, RestartPolicy},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(500);
/// An apiserver that takes longer is paused or has lost etcd.
const DELETE_PATIENCE: Duration = Duration::from_secs(2);
/// The controller-manager gives a new namespace its ServiceAccount in far less.
const ACCOUNT_PATIENCE: Duration = Duration::from_secs(10);

/// Copies into the nodes those images of `shipment` that are on this machine. kubelet pulls the others.
pub async fn load_images(shipment: &mut Shipment, operator: &str, around: &Surroundings) -> Result<(), OperatorError> {
    let nodes = around.cluster.nodes().ok_or(OperatorError::NoNodes)?;
    nodes.engine().require_reach(Network::Nodes).await?;
    for image in shipment.images() {
        // An archive does not keep the digest that a registry gave.
        let digest = if image.contains('@') { None } else { nodes.engine().image_id(&image).await };
        if digest.is_some() {
            nodes.load(&image).await?;
            shipment.use_loaded(&image, &nodes.engine().name_in_archive(&image).await);
        }
        around.recorder.record(Event::Software(Software { name: operator.into(), version: image, digest }));
    }
    Ok(())
}

/// Makes a Pod for each start of a replica. Restarts are kubelet's, in the same Pod.
pub struct PodLauncher {
    deployed: Arc<Deployed>,
    replica: Replica,
    spec: OperatorSpec,
    listener: Endpoint,
    log: Arc<Log>,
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
    /// That of the Pod.
    path: String,
    api: Api,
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
        let options = json!({"gracePeriodSeconds": grace.as_secs().min(u32::MAX.into())});
        let answer = timeout(DELETE_PATIENCE, self.api.delete(&self.path, &options)).await;
        answer.is_ok_and(|outcome| if_found(outcome).is_ok())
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
    fn hand_over(&self, grace: Duration) -> BoxFuture<'_, Result<bool, ControlError>> {
        Box::pin(async move { Ok(self.has_stop_hook && self.watch.delete(grace).await) })
    }

    fn withdraw(&self) -> BoxFuture<'_, Result<(), ControlError>> {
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
        let Surroundings { cluster, recorder, .. } = around;
        let Deployed { shipment, namespace } = &*deployed;
        listener.host = cluster.host().1.into();
        let name = pod_name(shipment.metadata("name").unwrap_or_default(), &replica);
        let watch = PodWatch {
            path: Resource::core("Pod", "pods").path(Some(namespace), Some(&name)),
            name,
            container: shipment.container.clone(),
            api: cluster::connect(&**cluster, recorder.clone()).await?,
            containers: cluster.nodes().ok_or(OperatorError::NoNodes)?.containers.clone(),
            seen: Arc::default(),
        };
        let has_stop_hook = shipment.main()["lifecycle"]["preStop"].is_object();
        let restarts = spec.restart == RestartPolicy::Always;
        let pod = Arc::new(OwnPod { watch, has_stop_hook, restarts, reaper: Mutex::default() });
        Ok(Self { deployed, replica, spec, listener, log, recorder: recorder.clone(), pod })
    }

    async fn create(&self) -> Result<(), ApiError> {
        let Deployed { shipment, namespace } = &*self.deployed;
        let api = &self.pod.watch.api;
        let account =
            Resource::core("ServiceAccount", "serviceaccounts").path(Some(namespace), Some(shipment.account()));
        let deadline = Instant::now() + ACCOUNT_PATIENCE;
        let account: ServiceAccount = loop {
            match api.get_as(&account).await {
                Err(error) if error.is(404) && Instant::now() < deadline => {}
                found => break found?,
            }
            sleep(Duration::from_millis(50)).await;
        };
        let authority = "kubefault-proxy-ca";
        let data = json!({"ca.crt": self.listener.authority});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": authority}, "data": data});
        let map_path = Resource::core("ConfigMap", "configmaps").path(Some(namespace), Some(authority));
        api.patch_at(&format!("{map_path}?fieldManager=kubefault&force=true"), APPLY, &map).await?;
        egress::open(api, namespace, self.listener.port).await?;

        let labels = pod_labels(&self.replica);
        let pods = Resource::core("Pod", "pods").path(Some(namespace), None);
        let earlier = labels.each_ref().map(|(key, value)| format!("{key}%3D{value}")).join(",");
        api.delete(&format!("{pods}?labelSelector={earlier}"), &json!({"gracePeriodSeconds": 0})).await?;
        let pod = manifest(
            shipment,
            &Particulars {
                name: &self.pod.watch.name,
                labels,
                spec: &self.spec,
                listener: &self.listener,
                authority,
                account_mounts: account.automount_service_account_token.unwrap_or(true),
            },
        );
        api.create(&pods, &pod).await.map(drop)
    }

    async fn first_container(&self) -> Result<Container, Hopeless> {
        self.create().await.map_err(|error| match error {
            ApiError::Refused { message, .. } => Hopeless::Refused(message),
            other => Hopeless::Away(other),
        })?;
        let watch = &self.pod.watch;
        tokio::select! {
            biased;
            container = watch.next() => Ok(container),
            reason = trouble::hopeless(&watch.api, &self.deployed.namespace, &watch.name) => Err(reason),
        }
    }
}

impl Launcher for PodLauncher {
    type Error = OperatorError;

    fn launch<'a>(&'a self, birth: &'a Birth<'a>) -> BoxFuture<'a, Result<Arc<dyn Running>, OperatorError>> {
        Box::pin(async move {
            let container = if birth.is_restart {
                birth.stopped.run_until_cancelled(self.pod.watch.next()).await.ok_or(Hopeless::Stopped)
            } else {
                self.first_container().await
            };
            let pod = format!("{}/{}", self.deployed.namespace, self.pod.watch.name);
            let container = container
                .map_err(|reason| OperatorError::Pod { pod, reason: self.recorder.redact(&reason.to_string()) })?;
            birth.announce_since(container.created);
            Ok(Arc::new(Followed::new(container, self.pod.clone(), SAMPLE_EVERY, || self.log.stream())?) as _)
        })
    }
}
