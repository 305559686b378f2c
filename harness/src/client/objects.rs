//! Applying, patching and deleting objects.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    api::{APPLY, Api, JSON, MERGE, patiently},
    error::ApiError,
    paths::Resource,
};
use crate::{history::Recorder, scenario::Object};

/// A kind that an operator or an earlier step has just defined shows in discovery a moment later.
const DISCOVERY_LAG: Duration = Duration::from_secs(5);
const ESTABLISH_PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(20);

const DEFINITION: &str = "CustomResourceDefinition";

/// A failure, and the object that it concerns.
type Failed = (String, ApiError);

/// The data of `object`, plain and in base64, if it is a Secret.
pub fn secret_values(object: &Value) -> Vec<String> {
    let texts = |key: &str| {
        let entries = object[key].as_object().filter(|_| object["kind"] == "Secret");
        entries.into_iter().flatten().filter_map(|(_, value)| value.as_str().map(str::to_owned))
    };
    let decoded = texts("data").filter_map(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
    let encoded = texts("stringData").map(|text| BASE64_STANDARD.encode(text));
    texts("data").chain(decoded).chain(texts("stringData")).chain(encoded).collect()
}

/// Keeps the data of `object` out of logs and messages, if it is a Secret.
pub fn conceal_secret(object: &Value, recorder: &Recorder) {
    secret_values(object).iter().for_each(|secret| recorder.conceal(secret));
}

/// Kubernetes 1.20 cannot apply an APIService, at which it panics and hangs up, or a Service port with no protocol.
fn is_beyond_old_apply(object: &Object, error: &ApiError) -> bool {
    match error {
        ApiError::Unreachable(_) => object.kind() == Resource::api_services().kind,
        ApiError::Refused { code: 500, message } => message.contains(r#"omits key field "protocol""#),
        _ => false,
    }
}

impl Api {
    /// Applies `objects` server-side, those that others need first. Returns what is stored for the last of them.
    pub async fn apply_all(&self, objects: &[Object]) -> Result<Value, Failed> {
        let mut ordered: Vec<(usize, &Object)> = objects.iter().enumerate().collect();
        ordered.sort_by_key(|(_, object)| (object.kind() != DEFINITION, object.kind() != "Namespace"));
        let (definitions, rest) = ordered.split_at(ordered.partition_point(|(_, object)| object.kind() == DEFINITION));
        let mut last = Value::Null;
        for batch in [definitions, rest] {
            for (index, object) in batch {
                let stored = self.apply(object).await.map_err(|error| (object.to_string(), error))?;
                if index + 1 == objects.len() {
                    last = stored;
                }
            }
            for (_, object) in batch.iter().filter(|(_, object)| object.kind() == DEFINITION) {
                self.until_established(object).await.map_err(|error| (object.to_string(), error))?;
            }
        }
        Ok(last)
    }

    /// Merges `object` into the stored one, or into its status.
    pub async fn patch(&self, object: &Object, status: bool) -> Result<Value, ApiError> {
        let path = self.path_of(object).await? + if status { "/status" } else { "" };
        self.write(Method::PATCH, &path, MERGE, object).await
    }

    /// Asks for each of `objects` to be deleted. Some may be gone already, as dependents are, but not all.
    pub async fn delete_all(&self, objects: &[Object]) -> Result<(), Failed> {
        let mut missing = Vec::new();
        for object in objects.iter().rev() {
            let deleting = async {
                let path = self.path_of(object).await?;
                // As kubectl does; the API's own default orphans a Job's Pods.
                self.delete(&path, &json!({"propagationPolicy": "Background"})).await
            };
            match deleting.await {
                Ok(_) => {}
                Err(error) if error.is(404) => missing.push((object.to_string(), error)),
                Err(error) => return Err((object.to_string(), error)),
            }
        }
        let none_existed = missing.len() == objects.len();
        missing.pop().filter(|_| none_existed).map_or(Ok(()), Err)
    }

    /// Where the kind of `object` is served, allowing discovery its lag.
    pub async fn resource_of(&self, object: &Object) -> Result<Resource, ApiError> {
        self.until_served(object.api_version(), object.kind(), DISCOVERY_LAG).await
    }

    async fn apply(&self, object: &Object) -> Result<Value, ApiError> {
        let path = self.path_of(object).await?;
        if object.name().is_none() {
            return self.write(Method::POST, &path, JSON, object).await;
        }
        let mut value = object.value().clone();
        // A manifest saved from another cluster has these, and apply refuses them.
        if let Some(metadata) = value["metadata"].as_object_mut() {
            metadata.retain(|key, _| !["managedFields", "resourceVersion", "uid"].contains(&&**key));
        }
        let object = value.try_into().unwrap_or_else(|_| object.clone());
        let forced = format!("{path}?fieldManager=kubefault&force=true");
        match patiently(|| self.write(Method::PATCH, &forced, APPLY, &object)).await.0 {
            Err(error) if is_beyond_old_apply(&object, &error) => self.merge_or_create(&path, &object).await,
            applied => applied,
        }
    }

    async fn merge_or_create(&self, path: &str, object: &Object) -> Result<Value, ApiError> {
        match self.write(Method::PATCH, path, MERGE, object).await {
            Err(error) if error.is(404) => {
                let (collection, _) = path.rsplit_once('/').unwrap_or_default();
                self.write(Method::POST, collection, JSON, object).await
            }
            merged => merged,
        }
    }

    async fn write(&self, method: Method, path: &str, content_type: &str, object: &Object) -> Result<Value, ApiError> {
        let conceal = |object: &Value| self.recorder.iter().for_each(|recorder| conceal_secret(object, recorder));
        conceal(object.value());
        let stored = self.send(method, path, JSON, content_type, object.value().to_string().into()).await?;
        conceal(&stored);
        Ok(stored)
    }

    async fn path_of(&self, object: &Object) -> Result<String, ApiError> {
        Ok(self.resource_of(object).await?.path(Some(object.namespace().unwrap_or(&self.namespace)), object.name()))
    }

    async fn until_served(&self, api_version: &str, kind: &str, patience: Duration) -> Result<Resource, ApiError> {
        let deadline = Instant::now() + patience;
        loop {
            match self.resolve(api_version, kind).await {
                Err(ApiError::Unserved { .. }) if Instant::now() < deadline => sleep(LOOK_EVERY).await,
                resolved => return resolved,
            }
        }
    }

    async fn until_established(&self, definition: &Object) -> Result<(), ApiError> {
        let path = self.path_of(definition).await?;
        let deadline = Instant::now() + ESTABLISH_PATIENCE;
        let stored = loop {
            let stored = self.get(&path).await?;
            let condition = |name: &str| {
                let all = stored["status"]["conditions"].as_array();
                all.and_then(|all| all.iter().find(|one| one["type"] == name)).unwrap_or(&Value::Null)
            };
            if condition("Established")["status"] == "True" {
                break stored;
            }
            // Newer apiservers hold a definition back while its `caBundle` is a placeholder. The certificate that is to
            // take its place may be among the objects that are still to be applied.
            let mut annotations = stored["metadata"]["annotations"].as_object().into_iter().flatten();
            if condition("Established")["reason"] == "InvalidCABundle"
                && annotations.any(|(key, _)| key.contains("/inject-ca"))
            {
                return Ok(());
            }
            let names = condition("NamesAccepted");
            if names["status"] == "False" || Instant::now() >= deadline {
                return Err(ApiError::NotEstablished(names["message"].as_str().unwrap_or("it timed out").into()));
            }
            sleep(LOOK_EVERY).await;
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let spec = &stored["spec"];
        for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            self.until_served(&api_version, &text(&spec["names"]["kind"]), ESTABLISH_PATIENCE).await?;
        }
        Ok(())
    }
}
