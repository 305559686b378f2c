//! Addresses for Services of the type LoadBalancer. Nothing listens on them.

use std::{collections::HashMap, net::Ipv4Addr};

use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::{
    addresses::Pool,
    subject::Subject,
    write::{Decision, Write},
};

/// The load balancers of a cluster.
pub struct Balancers {
    pool: Pool,
    given: HashMap<Subject, Ipv4Addr>,
}

impl Balancers {
    pub fn new() -> Self {
        Self { pool: Pool::for_balancers(), given: HashMap::new() }
    }

    /// A Service with a `loadBalancerClass` is somebody else's, and one that has an address keeps it.
    pub fn decide(&mut self, subject: &Subject, service: Option<&Service>) -> Decision {
        let spec = service.and_then(|service| service.spec.as_ref());
        let spec =
            spec.filter(|spec| spec.type_.as_deref() == Some("LoadBalancer") && spec.load_balancer_class.is_none());
        let Some((service, spec)) = service.zip(spec) else {
            if let Some(address) = self.given.remove(subject) {
                self.pool.release(address);
            }
            return Decision::Rest;
        };
        let ingress = service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
        if ingress.is_some_and(|ingress| !ingress.is_empty()) {
            return Decision::Rest;
        }
        let asked_for = spec.load_balancer_ip.as_ref().and_then(|address| address.parse().ok());
        match asked_for.or_else(|| self.address(subject)) {
            Some(address) => {
                Decision::Write(Write::status(service, json!({"loadBalancer": {"ingress": [{"ip": address}]}})))
            }
            None => Decision::Rest,
        }
    }

    fn address(&mut self, subject: &Subject) -> Option<Ipv4Addr> {
        let address = self.given.get(subject).copied().or_else(|| self.pool.take())?;
        self.given.insert(subject.clone(), address);
        Some(address)
    }
}
