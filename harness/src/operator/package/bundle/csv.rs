//! The parts of a ClusterServiceVersion that say what to install.

use serde::Deserialize;
use serde_json::{Map, Value};

const HTTPS: u16 = 443;

#[derive(Deserialize)]
pub struct Csv {
    pub metadata: Metadata,
    pub spec: CsvSpec,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub name: String,
    #[serde(default)]
    pub annotations: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct CsvSpec {
    pub install: Install,
    #[serde(default, rename = "installModes")]
    pub install_modes: Vec<InstallMode>,
    #[serde(default, rename = "webhookdefinitions")]
    pub webhooks: Vec<Webhook>,
    #[serde(default, rename = "apiservicedefinitions")]
    pub api_services: ApiServices,
}

#[derive(Deserialize)]
pub struct Install {
    pub spec: Strategy,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    pub deployments: Vec<Deployment>,
    #[serde(default)]
    pub permissions: Vec<Permission>,
    #[serde(default)]
    pub cluster_permissions: Vec<Permission>,
}

#[derive(Deserialize)]
pub struct Deployment {
    pub name: String,
    #[serde(default)]
    pub label: Map<String, Value>,
    pub spec: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    pub service_account_name: String,
    pub rules: Value,
}

#[derive(Deserialize)]
pub struct InstallMode {
    #[serde(rename = "type")]
    pub name: String,
    pub supported: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    #[serde(rename = "type")]
    pub purpose: Purpose,
    #[serde(default)]
    pub generate_name: String,
    pub deployment_name: String,
    /// The port of the Service, in spite of its name.
    container_port: Option<u16>,
    pub target_port: Option<Value>,
    pub webhook_path: Option<String>,
    #[serde(default, rename = "conversionCRDs")]
    pub conversion_crds: Vec<String>,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

#[derive(Deserialize)]
pub enum Purpose {
    #[serde(rename = "ValidatingAdmissionWebhook")]
    Validating,
    #[serde(rename = "MutatingAdmissionWebhook")]
    Mutating,
    #[serde(rename = "ConversionWebhook")]
    Conversion,
}

#[derive(Default, Deserialize)]
pub struct ApiServices {
    #[serde(default)]
    pub owned: Vec<ApiService>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiService {
    pub group: String,
    pub version: String,
    pub deployment_name: String,
    container_port: Option<u16>,
}

impl Deployment {
    pub fn account(&self) -> &str {
        let named = self.spec["template"]["spec"]["serviceAccountName"].as_str();
        named.filter(|name| !name.is_empty()).unwrap_or("default")
    }
}

impl Webhook {
    pub fn port(&self) -> u16 {
        self.container_port.unwrap_or(HTTPS)
    }
}

impl ApiService {
    pub fn port(&self) -> u16 {
        self.container_port.unwrap_or(HTTPS)
    }
}
