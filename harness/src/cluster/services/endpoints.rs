//! Endpoints for the Services of aggregated APIs.
//!
//! The aggregator calls an API only while its Service has a ready endpoint: in an Endpoints object or, in newer versions,
//! an EndpointSlice. The cluster's own controllers may not run, and make no slice for a Pod without a real node.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{Endpoints, Service};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{
    hooks::{ApiService, is_aggregated},
    pods::Services,
    selection::{is_endpoint, ports, selects, services},
};
use crate::client::{APPLY, Api, ApiError, Mirror, Resource, if_found};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Calls go to the cluster IP, so this is never dialled. Loopback is not allowed, and this range is for documentation.
const ADDRESS: &str = "192.0.2.1";

/// Keeps an endpoint in the Service of each aggregated API for as long as a local Pod behind it is ready.
pub async fn publish(api: Api, local: Services) {
    let changed = Arc::new(Notify::new());
    let apis: Mirror<ApiService> = Mirror::new(&api, Resource::api_services(), is_aggregated, &changed);
    while apis.all().is_empty() {
        changed.notified().await;
    }
    let all_services: Mirror<Service> = Mirror::new(&api, services(), |_| true, &changed);
    let all_endpoints: Mirror<Endpoints> = Mirror::new(&api, endpoints(), |_| true, &changed);
    // What was last written for each Service, by its UID: its version then, and whether it had a ready Pod.
    let mut published: HashMap<Option<String>, (Option<String>, bool)> = HashMap::new();
    loop {
        for aggregated in apis.all() {
            let Some(named) = &aggregated.spec.client.service else { continue };
            let Some(service) = all_services.get(&named.namespace, &named.name) else { continue };
            let last = published.get(&service.uid());
            if last.is_none() && !local.pods().iter().any(|pod| selects(&service, pod)) {
                continue;
            }
            let is_ready = local.pods().iter().any(|pod| is_endpoint(&service, pod));
            let state = (service.resource_version(), is_ready);
            // The endpoints controller, where it runs, may have written over ours.
            let is_shown = all_endpoints.get(&named.namespace, &named.name).is_some_and(|shown| has_address(&shown));
            if last != Some(&state) || (is_ready && !is_shown) {
                match write(&api, &service, is_ready).await {
                    Ok(()) => drop(published.insert(service.uid(), state)),
                    Err(error) => tracing::debug!("cannot write the endpoints of {}: {error}", named.name),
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

async fn write(api: &Api, service: &Service, is_ready: bool) -> Result<(), ApiError> {
    let name = service.name_any();
    let owners = json!([{"apiVersion": "v1", "kind": "Service", "name": name, "uid": service.uid()}]);
    let ports: Vec<Value> = ports(service).map(|port| json!({"name": port.name, "port": port.port})).collect();
    let apply = async |resource: Resource, mut object: Value| {
        let path = resource.path(service.metadata.namespace.as_deref(), object["metadata"]["name"].as_str());
        object["apiVersion"] = resource.api_version.into();
        object["kind"] = resource.kind.into();
        api.patch_at(&format!("{path}?fieldManager=kubefault&force=true"), APPLY, &object).await
    };
    let subsets = Vec::from_iter(is_ready.then(|| json!({"addresses": [{"ip": ADDRESS}], "ports": ports})));
    apply(endpoints(), json!({"metadata": {"name": name, "ownerReferences": owners}, "subsets": subsets})).await?;

    let labels = json!({"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "kubefault"});
    let slice = json!({
        "metadata": {"name": format!("{name}-kubefault"), "labels": labels, "ownerReferences": owners},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [ADDRESS], "conditions": {"ready": is_ready}}],
        "ports": ports,
    });
    let slices = Resource::namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    // Kubernetes 1.20 has no such version, and does not need it.
    if_found(apply(slices, slice).await).map(drop)
}
