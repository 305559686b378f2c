//! Endpoints for the Services of local Pods.
//!
//! The aggregator calls an API only while its Service has a ready endpoint: in an Endpoints object or, in newer versions,
//! an EndpointSlice. Real nodes need a slice for every Service, which leads to our forwarders. The cluster's own
//! controllers may not run, and make no slice for a Pod without a real node.

use std::{collections::HashMap, io, net::Ipv4Addr, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{Endpoints, Service};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::{
    forwarders::Forwarders,
    hooks::{ApiService, is_aggregated},
    pods::Services,
    router::Router,
    selection::{is_endpoint, ports, selects, services},
};
use crate::{
    client::{APPLY, Api, ApiError, Mirror, Resource, if_found},
    history::Recorder,
};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Where calls go by cluster IP, this is never dialled. Loopback is not allowed, and this range is for documentation.
const NOWHERE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

/// Keeps the endpoints up to date until it is dropped.
pub struct Publisher {
    _task: AbortOnDropHandle<()>,
}

impl Publisher {
    /// For an apiserver that has an egress, which needs endpoints only for show.
    pub(super) fn for_aggregator(api: Api, local: Services) -> Self {
        Self { _task: AbortOnDropHandle::new(tokio::spawn(publish(api, local, None))) }
    }

    /// For nodes that reach this machine at `host`.
    pub fn for_nodes(api: Api, local: Services, recorder: Recorder, host: Ipv4Addr) -> Self {
        let forwarders = Forwarders::new(host, Router::new(local.clone(), recorder));
        Self { _task: AbortOnDropHandle::new(tokio::spawn(publish(api, local, Some(forwarders)))) }
    }
}

#[derive(Debug, thiserror::Error)]
enum PublishError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("cannot listen: {0}")]
    Listen(#[from] io::Error),
}

/// What the endpoints of a Service are written from.
#[derive(PartialEq)]
struct State {
    version: Option<String>,
    has_ready_pod: bool,
    is_aggregated: bool,
}

async fn publish(api: Api, local: Services, forwarders: Option<Forwarders>) {
    let changed = Arc::new(Notify::new());
    let apis: Mirror<ApiService> = Mirror::new(&api, Resource::api_services(), is_aggregated, &changed);
    while forwarders.is_none() && apis.all().is_empty() {
        changed.notified().await;
    }
    let shown: Mirror<Endpoints> = Mirror::new(&api, endpoints(), |_| true, &changed);
    let mut writer = Writer { services: Mirror::new(&api, services(), |_| true, &changed).into(), api, forwarders };
    // By the Service's UID.
    let mut published: HashMap<Option<String>, State> = HashMap::new();
    loop {
        for service in writer.services.all() {
            let last = published.get(&service.uid());
            if last.is_none() && !local.pods().iter().any(|pod| selects(&service, pod)) {
                continue;
            }
            let mut named = apis.all().into_iter().filter_map(|one| one.spec.client.service.clone());
            let state = State {
                version: service.resource_version(),
                has_ready_pod: local.pods().iter().any(|pod| is_endpoint(&service, pod)),
                is_aggregated: named.any(|named| named.is(&service)),
            };
            // The endpoints controller, where it runs, may have written over ours.
            let stored = shown.get(&service.namespace().unwrap_or_default(), &service.name_any());
            let is_hidden = state.is_aggregated && state.has_ready_pod && !stored.is_some_and(|one| has_address(&one));
            if (last != Some(&state) || is_hidden) && (state.is_aggregated || writer.forwarders.is_some()) {
                match writer.write(&service, &state).await {
                    Ok(()) => drop(published.insert(service.uid(), state)),
                    Err(error) => tracing::debug!("cannot write the endpoints of {}: {error}", service.name_any()),
                }
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn endpoints() -> Resource {
    Resource::core("Endpoints", "endpoints")
}

fn has_address(endpoints: &Endpoints) -> bool {
    endpoints.subsets.iter().flatten().any(|subset| subset.addresses.iter().flatten().next().is_some())
}

struct Writer {
    api: Api,
    services: Arc<Mirror<Service>>,
    forwarders: Option<Forwarders>,
}

impl Writer {
    async fn write(&mut self, service: &Service, state: &State) -> Result<(), PublishError> {
        let address = self.forwarders.as_ref().map_or(NOWHERE, |forwarders| forwarders.host);
        let mut targets = Vec::new();
        for listed in ports(service) {
            let Ok(mut port) = u16::try_from(listed.port) else { continue };
            if let Some(forwarders) = &mut self.forwarders {
                port = forwarders.port_for(service, port, &self.services).await?;
            }
            targets.push(json!({"name": listed.name.as_deref().unwrap_or_default(), "port": port}));
        }
        let name = service.name_any();
        if state.is_aggregated {
            let subset = state.has_ready_pod.then(|| json!({"addresses": [{"ip": address}], "ports": targets}));
            let object = json!({"metadata": {"name": name}, "subsets": Vec::from_iter(subset)});
            self.apply(service, endpoints(), object).await?;
        }
        // Nodes learn of a change late, and a forwarder knows at once who is ready. So it always stays in their rules,
        // and the annotation is what makes the aggregator look again.
        let is_ready = state.has_ready_pod || self.forwarders.is_some();
        let slice = json!({
            "metadata": {
                "name": format!("{name}-kubefault"),
                "labels": {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "kubefault"},
                "annotations": {"kubefault.dev/has-ready-pod": state.has_ready_pod.to_string()},
            },
            "addressType": "IPv4",
            "endpoints": [{"addresses": [address], "conditions": {"ready": is_ready}}],
            "ports": targets,
        });
        let slices = Resource::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
        // Kubernetes 1.20 has no such version, and its aggregator does not need it.
        if_found(self.apply(service, slices, slice).await)?;
        Ok(())
    }

    /// Applies `object` beside `service`, which owns it.
    async fn apply(&self, service: &Service, resource: Resource, mut object: Value) -> Result<Value, ApiError> {
        let path = resource.path(service.metadata.namespace.as_deref(), object["metadata"]["name"].as_str());
        object["apiVersion"] = resource.api_version.into();
        object["kind"] = resource.kind.into();
        object["metadata"]["ownerReferences"] = json!([kube::Resource::owner_ref(service, &())]);
        self.api.patch_at(&format!("{path}?fieldManager=kubefault&force=true"), APPLY, &object).await
    }
}
