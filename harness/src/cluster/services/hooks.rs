//! What makes the apiserver call a Service: admission webhooks, conversion webhooks and aggregated APIs.

use std::fmt;

use k8s_openapi::{ByteString, api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, de::DeserializeOwned};

use crate::client::{Api, ApiError, Resource};

/// The kind of a [`Hook`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Mutation,
    Validation,
    Conversion,
    Aggregation,
}

impl Purpose {
    /// Definitions are large, so they come last, and are not read while something else is amiss.
    pub const ALL: [Self; 4] = [Self::Mutation, Self::Validation, Self::Aggregation, Self::Conversion];

    /// The objects that configure it.
    pub fn resource(self) -> Resource {
        match self {
            Self::Mutation => Resource::mutating_webhooks(),
            Self::Validation => Resource::validating_webhooks(),
            Self::Conversion => Resource::definitions(),
            Self::Aggregation => Resource::api_services(),
        }
    }
}

/// One webhook or aggregated API that is behind a Service.
pub struct Hook {
    pub purpose: Purpose,
    /// The name of the object that configures it.
    pub owner: String,
    /// That object's resourceVersion.
    pub version: String,
    pub service: ServiceReference,
    /// The certificates to trust, in PEM. `None` if any server is accepted.
    pub bundle: Option<Vec<u8>>,
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ServiceReference { namespace, name, port } = &self.service;
        write!(f, "{} {} calls the Service {namespace}/{name}:{port}", self.purpose.resource().kind, self.owner)
    }
}

/// A port of a Service. The apiserver has filled in the default.
#[derive(Clone, PartialEq, Deserialize)]
pub struct ServiceReference {
    pub namespace: String,
    pub name: String,
    pub port: u16,
}

impl ServiceReference {
    /// Whether it names `service`.
    pub fn is(&self, service: &Service) -> bool {
        service.metadata.namespace.as_ref() == Some(&self.namespace)
            && service.metadata.name.as_ref() == Some(&self.name)
    }
}

/// How the apiserver reaches a server. All three kinds of configuration have these fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub service: Option<ServiceReference>,
    ca_bundle: Option<ByteString>,
    #[serde(default, rename = "insecureSkipTLSVerify")]
    trusts_any: bool,
}

/// As much of an APIService as says where it leads.
#[derive(Deserialize)]
pub struct ApiService {
    metadata: ObjectMeta,
    pub spec: ApiServiceSpec,
}

#[derive(Deserialize)]
pub struct ApiServiceSpec {
    #[serde(flatten)]
    pub client: ClientConfig,
}

/// Whether an APIService is not one that the apiserver has made for its own groups.
pub fn is_aggregated(metadata: &ObjectMeta) -> bool {
    !metadata.labels.as_ref().is_some_and(|labels| labels.contains_key("kube-aggregator.kubernetes.io/automanaged"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    client_config: ClientConfig,
}

#[derive(Deserialize)]
struct Configuration {
    metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
struct Definition {
    metadata: ObjectMeta,
    spec: DefinitionSpec,
}

#[derive(Deserialize)]
struct DefinitionSpec {
    conversion: Option<Conversion>,
    versions: Vec<Version>,
}

impl DefinitionSpec {
    /// Many projects ship a conversion webhook that is never called, since they serve only the version that is stored.
    fn webhook_in_use(self) -> Option<Webhook> {
        let converts = self.versions.iter().any(|version| version.served && !version.storage);
        self.conversion?.webhook.filter(|_| converts)
    }
}

#[derive(Deserialize)]
struct Version {
    served: bool,
    storage: bool,
}

#[derive(Deserialize)]
struct Conversion {
    webhook: Option<Webhook>,
}

/// The cluster's hooks of one purpose.
pub async fn read(api: &Api, purpose: Purpose) -> Result<Vec<Hook>, ApiError> {
    let hook = |metadata: &ObjectMeta, client: ClientConfig| {
        Some(Hook {
            purpose,
            owner: metadata.name.clone()?,
            version: metadata.resource_version.clone()?,
            service: client.service?,
            bundle: (!client.trusts_any).then(|| client.ca_bundle.unwrap_or_default().0),
        })
    };
    let mut hooks = Vec::new();
    match purpose {
        Purpose::Mutation | Purpose::Validation => {
            for Configuration { metadata, webhooks } in list(api, purpose).await? {
                hooks.extend(webhooks.into_iter().filter_map(|webhook| hook(&metadata, webhook.client_config)));
            }
        }
        Purpose::Conversion => {
            for Definition { metadata, spec } in list(api, purpose).await? {
                hooks.extend(spec.webhook_in_use().and_then(|webhook| hook(&metadata, webhook.client_config)));
            }
        }
        Purpose::Aggregation => {
            for ApiService { metadata, spec } in list(api, purpose).await? {
                hooks.extend(hook(&metadata, spec.client));
            }
        }
    }
    Ok(hooks)
}

async fn list<T: DeserializeOwned>(api: &Api, purpose: Purpose) -> Result<Vec<T>, ApiError> {
    #[derive(Deserialize)]
    struct List<T> {
        items: Option<Vec<T>>,
    }
    Ok(api.get_as::<List<T>>(&purpose.resource().path(None, None)).await?.items.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_conversion_webhook_counts_only_if_a_served_version_is_not_the_stored_one() {
        let is_in_use = |versions: Value| {
            let spec = json!({"conversion": {"webhook": {"clientConfig": {}}}, "versions": versions});
            DefinitionSpec::deserialize(spec).unwrap().webhook_in_use().is_some()
        };
        let stored = json!({"served": true, "storage": true});
        assert!(is_in_use(json!([stored, {"served": true, "storage": false}])));
        assert!(!is_in_use(json!([stored, {"served": false, "storage": false}])));
        assert!(!is_in_use(json!([stored])));
    }
}
