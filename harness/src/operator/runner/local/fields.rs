//! What the downward API tells a Pod of itself.

use std::{collections::BTreeMap, net::Ipv4Addr};

use serde_json::Value;

use super::template::{Field, ResourceField, Template};
use crate::{
    operator::error::LocalPodError,
    process::{available_memory, cores},
    scenario::Quantity,
};

/// What a local Pod has in place of a node, and of a scheduler.
pub const NO_NODE: &str = "kubefault-local";

/// What tells one Pod from its template.
#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    pub uid: String,
    /// Where its program can listen.
    pub address: Ipv4Addr,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// The value of a `fieldRef`.
pub fn field(field: &Field, pod: &Identity, template: &Template) -> Result<String, LocalPodError> {
    let path = &*field.field_path;
    let entry = |prefix: &str, map: &BTreeMap<String, String>| {
        let key = path.strip_prefix(prefix)?.strip_prefix("['")?.strip_suffix("']")?;
        Some(map.get(key).cloned().unwrap_or_default())
    };
    let lines = |map: &BTreeMap<String, String>| {
        let lines = map.iter().map(|(key, value)| format!("{key}={}", Value::from(&**value)));
        lines.collect::<Vec<_>>().join("\n")
    };
    Ok(match path {
        "metadata.name" => pod.name.clone(),
        "metadata.namespace" => template.namespace.clone(),
        "metadata.uid" => pod.uid.clone(),
        "metadata.labels" => lines(&pod.labels),
        "metadata.annotations" => lines(&pod.annotations),
        "spec.nodeName" => NO_NODE.into(),
        "spec.serviceAccountName" => template.account.clone(),
        "status.podIP" | "status.podIPs" => pod.address.to_string(),
        "status.hostIP" | "status.hostIPs" => Ipv4Addr::LOCALHOST.to_string(),
        _ => entry("metadata.labels", &pod.labels)
            .or_else(|| entry("metadata.annotations", &pod.annotations))
            .ok_or_else(|| LocalPodError::Unsupported(format!("the field {path}")))?,
    })
}

/// The value of a `resourceFieldRef`. A limit that is not set is all that this machine has.
pub fn resource(field: &ResourceField, template: &Template) -> Result<String, LocalPodError> {
    let unsupported = || LocalPodError::Unsupported(format!("the resource {}", field.resource));
    let (bound, name) = field.resource.split_once('.').ok_or_else(unsupported)?;
    let declared = |bound: &str| amount(template.container.resources.get(bound)?.get(name)?);
    let wanted = match (bound, name) {
        ("requests", _) => declared("requests").or_else(|| declared("limits")).unwrap_or_default(),
        ("limits", "cpu") => declared("limits").unwrap_or(cores() as f64),
        ("limits", "memory") => declared("limits").unwrap_or_else(|| available_memory().unwrap_or_default() as f64),
        ("limits", _) => declared("limits").unwrap_or_default(),
        _ => return Err(unsupported()),
    };
    let divisor = field.divisor.as_ref().and_then(amount).filter(|divisor| *divisor > 0.0).unwrap_or(1.0);
    // In thousandths both are whole numbers, so that no rounding error is rounded up.
    Ok(((wanted * 1000.0).round() / (divisor * 1000.0).round()).ceil().to_string())
}

fn amount(quantity: &Value) -> Option<f64> {
    quantity.as_f64().or_else(|| Some(quantity.as_str()?.parse::<Quantity>().ok()?.approximate()))
}
