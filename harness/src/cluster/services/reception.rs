//! Whether the calls that lead to a replica would be answered.

use std::{
    collections::HashSet,
    io,
    net::SocketAddr,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Service;
use kube::api::ObjectList;
use tokio::time::timeout;

use super::{
    hooks::{self, Hook, Purpose},
    pods::LocalPod,
    selection::{cluster_ip, selects, services, target_port},
    trust::{self, Distrust},
    uptake,
};
use crate::client::{Api, ApiError};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(5);

/// Whether a cluster leads a Service's address to local Pods.
pub enum Route {
    Open,
    NotYet,
    Never,
}

/// Why a call that leads to a replica would fail.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error("{hook}, but {lack}")]
    Hook { hook: String, lack: Lack },
    #[error("{0}, and this cluster cannot lead such calls to a program on this machine")]
    Unrouted(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// What one hook lacks.
#[derive(Debug, thiserror::Error)]
pub enum Lack {
    #[error("the Service has no such port, or its `targetPort` names no port of the container")]
    Port,
    #[error("the Service has no cluster IP")]
    Address,
    #[error("the cluster's nodes do not lead its address to this machine")]
    Route,
    #[error("the replica does not listen on port {port}: {cause}")]
    Listener { port: u16, cause: io::Error },
    #[error("the replica is not ready")]
    Readiness,
    #[error(transparent)]
    Trust(#[from] Distrust),
    #[error("it is not in effect: {0}")]
    Uptake(ApiError),
}

/// Tries the hooks of one cluster.
#[derive(Default)]
pub struct Reception {
    /// The resourceVersions of the admission webhooks that the apiserver is known to have taken up.
    taken_up: Mutex<HashSet<String>>,
}

impl Reception {
    /// Succeeds if every hook that leads to `pod` would be answered now. `route` asks the cluster about an address.
    pub async fn check<'a>(
        &self,
        api: &Api,
        pod: &LocalPod,
        route: impl Fn(SocketAddr) -> BoxFuture<'a, Route>,
    ) -> Result<(), Unanswered> {
        let nearby: ObjectList<Service> = api.get_as(&services().path(Some(&pod.namespace), None)).await?;
        let own: Vec<Service> = nearby.into_iter().filter(|service| selects(service, pod)).collect();
        if own.is_empty() {
            return Ok(());
        }
        let mut answered: Vec<Hook> = Vec::new();
        for purpose in Purpose::ALL {
            for hook in hooks::read(api, purpose).await? {
                let Some(service) = own.iter().find(|service| hook.service.is(service)) else { continue };
                if !answered.iter().any(|other| other.service == hook.service && other.bundle == hook.bundle) {
                    let address = cluster_ip(service).ok_or_else(|| lacking(&hook, Lack::Address))?;
                    let route = route(SocketAddr::new(address, hook.service.port)).await;
                    if matches!(route, Route::Never) {
                        return Err(Unanswered::Unrouted(hook.to_string()));
                    }
                    greet(&hook, service, pod).await.map_err(|lack| lacking(&hook, lack))?;
                    if matches!(route, Route::NotYet) {
                        return Err(lacking(&hook, Lack::Route));
                    }
                }
                answered.push(hook);
            }
        }
        let taken_up = || self.taken_up.lock().unwrap_or_else(PoisonError::into_inner);
        for hook in &answered {
            if taken_up().contains(&hook.version) {
                continue;
            }
            uptake::confirm(api, hook).await.map_err(|cause| lacking(hook, Lack::Uptake(cause)))?;
            if matches!(hook.purpose, Purpose::Mutation | Purpose::Validation) {
                let alike = answered.iter().filter(|other| other.purpose == hook.purpose);
                taken_up().extend(alike.map(|other| other.version.clone()));
            }
        }
        Ok(())
    }
}

fn lacking(hook: &Hook, lack: Lack) -> Unanswered {
    Unanswered::Hook { hook: hook.to_string(), lack }
}

/// Goes as far as the apiserver would before it sends a request.
async fn greet(hook: &Hook, service: &Service, pod: &LocalPod) -> Result<(), Lack> {
    let port = target_port(service, hook.service.port, pod).ok_or(Lack::Port)?;
    let host = format!("{}.{}.svc", hook.service.name, hook.service.namespace);
    let handshake = async {
        let stream = pod.backend.connect(port).await.map_err(|cause| Lack::Listener { port, cause })?;
        Ok::<(), Lack>(trust::verify(stream, &host, hook.bundle.as_deref()).await?)
    };
    timeout(HANDSHAKE_PATIENCE, handshake).await.map_err(|late| Distrust::Handshake(late.into()))??;
    if pod.backend.is_ready() { Ok(()) } else { Err(Lack::Readiness) }
}
