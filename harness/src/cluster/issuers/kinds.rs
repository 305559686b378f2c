//! As much of cert-manager's kinds as its stand-in reads.

use std::{collections::BTreeMap, net::IpAddr};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{client::Resource, scenario::Object};

pub const GROUP: &str = "cert-manager.io";
const API_VERSION: &str = "cert-manager.io/v1";

pub fn certificates() -> Resource {
    Resource::namespaced(API_VERSION, "Certificate", "certificates")
}

pub fn issuers() -> Resource {
    Resource::namespaced(API_VERSION, "Issuer", "issuers")
}

pub fn cluster_issuers() -> Resource {
    Resource::cluster_wide(API_VERSION, "ClusterIssuer", "clusterissuers")
}

/// Definitions of the three kinds, which accept any fields.
pub fn definitions() -> Vec<Object> {
    let define = |resource: Resource| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{GROUP}", resource.plural)},
            "spec": {
                "group": GROUP,
                "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
                "names": {"kind": resource.kind, "plural": resource.plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
            },
        });
        definition.try_into().ok()
    };
    [certificates(), issuers(), cluster_issuers()].into_iter().filter_map(define).collect()
}

/// An object of one of the kinds.
#[derive(Deserialize)]
pub struct Custom<Spec> {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

pub type Certificate = Custom<CertificateSpec>;
/// An Issuer or a ClusterIssuer.
pub type Issuer = Custom<IssuerSpec>;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateSpec {
    pub secret_name: String,
    pub secret_template: SecretTemplate,
    pub issuer_ref: IssuerReference,
    pub common_name: Option<String>,
    pub subject: Subject,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<IpAddr>,
    pub uris: Vec<String>,
    #[serde(rename = "isCA")]
    pub is_ca: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SecretTemplate {
    pub annotations: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct IssuerReference {
    pub name: String,
    pub kind: Option<String>,
    pub group: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subject {
    pub organizations: Vec<String>,
    pub organizational_units: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssuerSpec {
    pub self_signed: Option<Value>,
    pub ca: Option<AuthoritySource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthoritySource {
    pub secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub conditions: Vec<Condition>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    pub last_transition_time: String,
}
