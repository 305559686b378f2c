//! What a workload's Pod template asks of a kubelet, for the container that is the operator.
//!
//! The types are our own, since those of k8s-openapi differ with the version that a user of the library picks.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    operator::{
        error::LocalPodError,
        package::{Shipment, dns_label},
    },
    scenario::{NamespacedName, OperatorSpec},
};

/// The Pod that a program stands in for.
#[derive(Debug)]
pub struct Template {
    /// The start of its Pods' names.
    pub workload: String,
    pub namespace: String,
    pub account: String,
    /// Whether a manifest describes it.
    pub is_declared: bool,
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
    pub(super) container: Container,
    /// The spec as it was written.
    pub(super) written: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub hostname: Option<String>,
    pub automount_service_account_token: Option<bool>,
    pub termination_grace_period_seconds: Option<u32>,
    pub volumes: Vec<Volume>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub env_from: Vec<Variables>,
    pub ports: Vec<Port>,
    /// `limits` and `requests`. A quantity may be a number or text.
    pub resources: BTreeMap<String, Value>,
    pub volume_mounts: Vec<VolumeMount>,
    pub startup_probe: Option<Probe>,
    pub readiness_probe: Option<Probe>,
    pub liveness_probe: Option<Probe>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub value_from: Option<ValueSource>,
}

#[derive(Debug, Deserialize)]
pub enum ValueSource {
    #[serde(rename = "fieldRef")]
    Field(Field),
    #[serde(rename = "resourceFieldRef")]
    Resource(ResourceField),
    #[serde(rename = "secretKeyRef")]
    Secret(Reference),
    #[serde(rename = "configMapKeyRef")]
    ConfigMap(Reference),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variables {
    pub prefix: String,
    pub secret_ref: Option<Reference>,
    pub config_map_ref: Option<Reference>,
}

/// A Secret or a ConfigMap, with what a variable or a volume takes from it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    #[serde(alias = "secretName")]
    pub name: String,
    pub optional: bool,
    pub key: String,
    pub items: Vec<Item>,
    pub default_mode: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub field_path: String,
}

#[derive(Debug, Deserialize)]
pub struct ResourceField {
    pub resource: String,
    pub divisor: Option<Value>,
}

/// One file of a volume.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    pub path: String,
    pub mode: Option<u32>,
    pub key: String,
    pub field_ref: Option<Field>,
    pub resource_field_ref: Option<ResourceField>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: Option<String>,
    pub container_port: u16,
    pub protocol: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub name: String,
    pub mount_path: String,
    pub sub_path: String,
    pub sub_path_expr: String,
    pub read_only: bool,
}

#[derive(Debug, Deserialize)]
pub struct Volume {
    pub name: String,
    #[serde(flatten)]
    pub content: Content,
}

/// Where the files of a volume, or of a part of a projected one, come from. At most one field is set.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Content {
    pub secret: Option<Reference>,
    pub config_map: Option<Reference>,
    #[serde(rename = "downwardAPI")]
    pub downward_api: Option<Reference>,
    pub service_account_token: Option<Token>,
    pub projected: Option<Projected>,
    /// The kinds that have no content to begin with, and those that we do not know.
    #[serde(flatten)]
    pub other: BTreeMap<String, IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Projected {
    pub sources: Vec<Content>,
    pub default_mode: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Token {
    pub path: String,
    pub audience: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<Address>,
    /// A gRPC probe is taken for one of TCP.
    #[serde(alias = "grpc")]
    pub tcp_socket: Option<Address>,
    pub exec: Option<Exec>,
    pub initial_delay_seconds: u32,
    /// Zero means the default, here and below.
    pub period_seconds: u32,
    pub timeout_seconds: u32,
    pub success_threshold: u32,
    pub failure_threshold: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub port: PortName,
    pub host: Option<String>,
    pub path: Option<String>,
    pub scheme: Option<String>,
    #[serde(default)]
    pub http_headers: Vec<Header>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum PortName {
    Number(u16),
    Name(String),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
}

impl Template {
    /// That of the workload of `shipment`, whose Pods are in `namespace`.
    pub fn of(shipment: &Shipment, namespace: &str) -> Result<Self, LocalPodError> {
        let template = without_nulls(shipment.template());
        Ok(Self {
            workload: shipment.metadata("name").unwrap_or_default().into(),
            namespace: namespace.into(),
            account: shipment.account().into(),
            is_declared: true,
            metadata: read(template.get("metadata").unwrap_or(&json!({})))?,
            spec: read(&template["spec"])?,
            container: read(&without_nulls(shipment.main()))?,
            written: template["spec"].clone(),
        })
    }

    /// That of the operator `name`, which has no manifests. It lives with its ServiceAccount, or else in `namespace`.
    pub fn plain(name: &str, operator: &OperatorSpec, namespace: &str) -> Self {
        let workload = dns_label(name);
        let default = || NamespacedName { namespace: namespace.into(), name: "default".into() };
        let NamespacedName { namespace, name: account } = operator.service_account.clone().unwrap_or_else(default);
        Self {
            written: json!({"serviceAccountName": account, "containers": [{"name": workload, "image": "none"}]}),
            container: Container { name: workload.clone(), ..Container::default() },
            metadata: Metadata::default(),
            spec: Spec::default(),
            is_declared: false,
            workload,
            namespace,
            account,
        }
    }

    /// The container's ports that have names.
    pub(super) fn named_ports(&self) -> BTreeMap<String, u16> {
        self.container.ports.iter().filter_map(|port| Some((port.name.clone()?, port.container_port))).collect()
    }

    /// The TCP ports that the container declares or is probed at.
    pub(super) fn own_ports(&self) -> Vec<u16> {
        let Container { ports, startup_probe, readiness_probe, liveness_probe, .. } = &self.container;
        let declared = ports.iter().filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP"));
        let probes = [startup_probe, readiness_probe, liveness_probe].into_iter().flatten();
        let probed = probes.flat_map(|probe| probe.http_get.iter().chain(&probe.tcp_socket));
        let probed =
            probed.filter_map(|address| if let PortName::Number(port) = address.port { Some(port) } else { None });
        let mut all: Vec<u16> = declared.map(|port| port.container_port).chain(probed).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Each mount of the container, with its volume and the position of that.
    pub(super) fn mounts(&self) -> impl Iterator<Item = (&VolumeMount, usize, &Volume)> {
        self.container.volume_mounts.iter().filter_map(|mount| {
            let position = self.spec.volumes.iter().position(|volume| volume.name == mount.name)?;
            Some((mount, position, &self.spec.volumes[position]))
        })
    }
}

fn read<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, LocalPodError> {
    serde_path_to_error::deserialize(value).map_err(LocalPodError::Template)
}

/// Charts leave many a key with no value, which means the same as no key.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(entries) => {
            let present = entries.iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
