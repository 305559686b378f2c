//! What both stand-ins work with: rounds, and writes that the history is told of.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::timeout};

use super::error::IssuerError;
use crate::{
    access::CertifiedKey,
    client::{APPLY, Api, ApiError, JSON, MERGE, Mirror, Resource, if_found},
    history::{Event, Recorder, StandIn},
};

const RETRY_EVERY: Duration = Duration::from_millis(250);
const MANAGER: &str = "fieldManager=kubefault-issuer";

/// The keys of a TLS Secret.
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const AUTHORITY: &str = "ca.crt";

/// One stand-in's way to the cluster.
pub struct Office {
    pub api: Api,
    recorder: Recorder,
    part: StandIn,
    declared: Once,
    changed: Arc<Notify>,
}

/// A Secret to write.
pub struct Issued {
    /// Its namespace, name and annotations.
    pub metadata: ObjectMeta,
    pub pair: CertifiedKey,
    /// For `ca.crt`.
    pub authority: Option<String>,
}

impl Office {
    pub fn new(api: Api, recorder: Recorder, part: StandIn) -> Self {
        Self { api, recorder, part, declared: Once::new(), changed: Arc::default() }
    }

    /// A mirror whose changes each bring on a round.
    pub fn mirror<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        resource: Resource,
        is_wanted: fn(&ObjectMeta) -> bool,
    ) -> Mirror<T> {
        Mirror::new(&self.api, resource, is_wanted, &self.changed)
    }

    /// Waits until the next round is due, after one that had these `failures`.
    pub async fn rest(&self, failures: &[IssuerError]) {
        for failure in failures {
            tracing::debug!("the stand-in for {:?}: {}", self.part, self.recorder.redact(&failure.to_string()));
        }
        let longest = if failures.iter().any(IssuerError::may_pass) { RETRY_EVERY } else { Duration::MAX };
        let _ = timeout(longest, self.changed.notified()).await;
    }

    /// Tells the history that the stand-in takes part.
    pub fn declare(&self) {
        self.declared.call_once(|| self.recorder.record(Event::StandIn(self.part)));
    }

    /// A Secret as it is now, which a mirror may not show yet.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Secret>, ApiError> {
        if_found(self.api.get_as(&secrets().path(Some(namespace), Some(name))).await)
    }

    /// Writes a Secret. The type of one that `exists` cannot be changed.
    pub async fn store(&self, issued: Issued, exists: Option<&Secret>) -> Result<(), ApiError> {
        let Issued { metadata, pair, authority } = issued;
        let key = BASE64_STANDARD.encode(&pair.key);
        self.recorder.conceal(&pair.key);
        self.recorder.conceal(&key);
        let mut data = json!({CERTIFICATE: BASE64_STANDARD.encode(pair.certificate), KEY: key});
        if let Some(authority) = authority {
            data[AUTHORITY] = BASE64_STANDARD.encode(authority).into();
        }
        let kind = exists.and_then(|secret| secret.type_.as_deref()).unwrap_or("kubernetes.io/tls");
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data});
        self.declare();
        let path = format!("{}?{MANAGER}&force=true", path_of(&secrets(), &metadata));
        self.api.patch_at(&path, APPLY, &secret).await.map(drop)
    }

    /// Merges `patch` into what is at `path`.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<(), ApiError> {
        self.declare();
        self.api.patch_at(&format!("{path}?{MANAGER}"), MERGE, patch).await.map(drop)
    }

    /// Replaces what is at `path`, unless it has changed since `object` was read.
    pub async fn replace(&self, path: &str, object: &Value) -> Result<(), ApiError> {
        self.declare();
        self.api.send(Method::PUT, &format!("{path}?{MANAGER}"), JSON, JSON, object.to_string().into()).await.map(drop)
    }
}

pub fn secrets() -> Resource {
    Resource::core("Secret", "secrets")
}

pub fn path_of(resource: &Resource, metadata: &ObjectMeta) -> String {
    resource.path(metadata.namespace.as_deref(), metadata.name.as_deref())
}

pub fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

/// The text under `key`, unless it is empty.
pub fn entry<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok().filter(|text| !text.is_empty())
}

/// Whether `secret` has a certificate and a key.
pub fn is_filled(secret: &Secret) -> bool {
    entry(secret, CERTIFICATE).and(entry(secret, KEY)).is_some()
}
