//! Which local Pods are behind a Service, and at which of their ports.

use std::net::IpAddr;

use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::pods::LocalPod;
use crate::client::Resource;

/// The resource of Services.
pub fn services() -> Resource {
    Resource::core("Service", "services")
}

/// A Service with no selector selects nothing.
pub fn selects(service: &Service, pod: &LocalPod) -> bool {
    let selector = service.spec.as_ref().and_then(|spec| spec.selector.as_ref()).filter(|labels| !labels.is_empty());
    service.metadata.namespace.as_ref() == Some(&pod.namespace)
        && selector.is_some_and(|labels| labels.iter().all(|(key, value)| pod.labels.get(key) == Some(value)))
}

/// Whether `service` would send a new connection to `pod` now.
pub fn is_endpoint(service: &Service, pod: &LocalPod) -> bool {
    let takes_unready = service.spec.as_ref().is_some_and(|spec| spec.publish_not_ready_addresses == Some(true));
    selects(service, pod) && (takes_unready || pod.backend.is_ready())
}

/// A headless Service has none.
pub fn cluster_ip(service: &Service) -> Option<IpAddr> {
    service.spec.as_ref()?.cluster_ip.as_ref()?.parse().ok()
}

/// The TCP ports of `service`.
pub fn ports(service: &Service) -> impl Iterator<Item = &ServicePort> {
    let all = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
    all.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"))
}

/// The port of `pod` that the Service's `port` leads to.
pub fn target_port(service: &Service, port: u16, pod: &LocalPod) -> Option<u16> {
    match &ports(service).find(|listed| listed.port == i32::from(port))?.target_port {
        Some(IntOrString::String(name)) => pod.ports.get(name).copied(),
        Some(IntOrString::Int(number)) => u16::try_from(*number).ok(),
        None => Some(port),
    }
}
