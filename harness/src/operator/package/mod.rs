//! What an operator ships with, whichever way it then runs.
//!
//! Manifests are objects already, and a chart is rendered into some. A [`Shipment`] finds the operator's workload among
//! them. Once the rest is applied, the result is [`Deployed`], from which a runner can make replicas.

mod bundle;
mod chart;
mod shipment;

pub use self::{
    bundle::{BundleError, render as render_bundle},
    chart::render as render_chart,
    shipment::{CONTAINER_LISTS, Shipment},
};

/// An operator whose objects are in the cluster.
pub struct Deployed {
    pub shipment: Shipment,
    /// That of its Pods.
    pub namespace: String,
}

/// `text`, as far as a label or an object's name can hold it.
pub fn dns_label(text: &str) -> String {
    let plain = text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    let plain: String = plain.take(45).collect();
    Some(plain.trim_matches('-')).filter(|label| !label.is_empty()).unwrap_or("operator").into()
}
