//! Putting an authority into the `caBundle` of webhook configurations, definitions and APIServices.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::{
    error::IssuerError,
    office::{Office, path_of},
};
use crate::client::{Mirror, Resource};

/// Follows the objects that ask for an authority.
pub struct Injector([(Resource, Mirror<Value>); 4]);

impl Injector {
    pub fn new(office: &Office, asks: fn(&ObjectMeta) -> bool) -> Self {
        let resources = [
            Resource::mutating_webhooks(),
            Resource::validating_webhooks(),
            Resource::definitions(),
            Resource::api_services(),
        ];
        Self(resources.map(|resource| (resource.clone(), office.mirror(resource, asks))))
    }

    /// Gives each object the PEM that `authority_for` has for it, if it has any yet. Returns what went wrong.
    pub async fn inject(
        &self,
        office: &Office,
        authority_for: impl Fn(&ObjectMeta) -> Option<String>,
    ) -> Vec<IssuerError> {
        let mut failures = Vec::new();
        for (resource, mirror) in &self.0 {
            for object in mirror.all() {
                let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
                let Some(authority) = authority_for(&metadata) else { continue };
                let injected = with_bundle(&object, &BASE64_STANDARD.encode(authority));
                if injected != *object {
                    failures
                        .extend(office.replace(&path_of(resource, &metadata), &injected).await.err().map(Into::into));
                }
            }
        }
        failures
    }
}

/// `object` with `bundle` wherever it says how to reach a server.
fn with_bundle(object: &Value, bundle: &str) -> Value {
    let mut injected = object.clone();
    let webhooks = 0..object["webhooks"].as_array().map_or(0, Vec::len);
    let places = webhooks.map(|index| format!("/webhooks/{index}/clientConfig"));
    let places = places.chain(["/spec/conversion/webhook/clientConfig".into()]);
    // The apiserver refuses an APIService that both has a bundle and trusts anyone.
    let is_verified_api = object["spec"]["service"].is_object() && object["spec"]["insecureSkipTLSVerify"] != true;
    for place in places.chain(is_verified_api.then(|| "/spec".into())) {
        if let Some(Value::Object(client)) = injected.pointer_mut(&place) {
            client.insert("caBundle".into(), bundle.into());
        }
    }
    injected
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_verifies_a_server_gets_a_bundle() {
        let bundles = |object: Value| with_bundle(&object, "new").to_string().matches(r#""caBundle":"new""#).count();
        assert_eq!(bundles(json!({"webhooks": [{"clientConfig": {"caBundle": "old"}}, {"clientConfig": {}}]})), 2);
        assert_eq!(bundles(json!({"spec": {"conversion": {"webhook": {"clientConfig": {}}}}})), 1);
        assert_eq!(bundles(json!({"spec": {"service": {}}})), 1);
        assert_eq!(bundles(json!({"spec": {"conversion": {"strategy": "None"}}})), 0);
        assert_eq!(bundles(json!({"spec": {"service": {}, "insecureSkipTLSVerify": true}})), 0);
    }
}
