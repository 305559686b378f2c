//! The client itself, and the requests that need no knowledge of a kind.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use http::{Method, header};
use kube::{api::WatchEvent, core::Status};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    apply::{self, Applied, Manner},
    error::ApiError,
    gate::{Gate, Permit, Write},
    paths::{Address, NAMESPACES, Resource},
};
use crate::{
    access::{Access, AccessError},
    history::{Event, Recorder},
    scenario::json_for_yaml,
};

/// The apiserver's own default limit.
const REQUEST_PATIENCE: Duration = Duration::from_secs(60);
/// A scenario may set a request timeout that is meant for its operator, and that a busy server misses.
const TRIES_ON_TIMEOUT: usize = 5;

/// The media type of nearly every request and answer.
pub const JSON: &str = "application/json";
/// The content type of a server-side apply.
pub const APPLY: &str = "application/apply-patch+yaml";
/// The content type of a merge patch.
pub const MERGE: &str = "application/merge-patch+json";
/// Asks for only the metadata of an object, where the server can tell it apart.
pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The same for a list.
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// JSON where the server has a choice, and otherwise whatever it has.
const ANY: &str = "application/json, */*";

/// An admin's client, which knows the cluster's resources. Clones share that knowledge.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    gate: Option<Arc<dyn Gate>>,
    /// `None` outside a run, and while a cluster boots.
    pub(super) recorder: Option<Recorder>,
    /// For objects that name none.
    pub(super) namespace: String,
    /// By `apiVersion`.
    pub(super) resources: Arc<Mutex<HashMap<String, Vec<Resource>>>>,
    /// What steps and packages have applied, by path.
    pub(super) applied: Arc<Mutex<HashMap<String, Applied>>>,
}

impl Api {
    /// A client that records nothing, and may write anything. It connects at its first request.
    pub async fn new(admin: &Access) -> Result<Self, AccessError> {
        Ok(Self {
            client: admin.client().await?,
            gate: None,
            recorder: None,
            namespace: admin.namespace.clone(),
            resources: Arc::default(),
            applied: Arc::default(),
        })
    }

    /// The same, telling `recorder` of the resources, namespaces and secrets that it meets.
    pub fn recording(self, recorder: Recorder) -> Self {
        Self { recorder: Some(recorder), ..self }
    }

    /// The same, with its writes subject to `gate`.
    pub fn behind(self, gate: Option<Arc<dyn Gate>>) -> Self {
        Self { gate, ..self }
    }

    /// The same, with another namespace for objects that name none.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// Reads an object or a list.
    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.get_as(path).await
    }

    /// Reads an object or a list into its type.
    pub async fn get_as<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let (text, _) = patiently(|| self.exchange(&Method::GET, path, JSON, JSON, &[])).await;
        Ok(serde_json::from_str(&text?)?)
    }

    /// Reads a document, such as a log or an OpenAPI schema, without parsing it.
    pub async fn get_text(&self, path: &str) -> Result<String, ApiError> {
        patiently(|| self.exchange(&Method::GET, path, ANY, JSON, &[])).await.0
    }

    /// Asks once whether `path` answers. It never waits to try again, since a boot would wait with it.
    pub async fn probe(&self, path: &str, patience: Duration) -> Result<(), ApiError> {
        let request = http::Request::get(path).body(Vec::new())?;
        let reply = self.attempt(request, Instant::now() + patience).await;
        Ok(reply.ok_or(ApiError::Silent(patience))?.map(drop)?)
    }

    /// Posts `object` to `collection`.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value, ApiError> {
        self.send(Method::POST, collection, JSON, JSON, object.to_string().into()).await
    }

    /// Patches what is at `path`. `content_type` is [`APPLY`] or [`MERGE`].
    pub async fn patch_at(&self, path: &str, content_type: &str, patch: &Value) -> Result<Value, ApiError> {
        self.send(Method::PATCH, path, JSON, content_type, json_for_yaml(patch).into()).await
    }

    /// Deletes an object or a collection, with these `DeleteOptions`.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, ApiError> {
        self.send(Method::DELETE, path, JSON, JSON, options.to_string().into()).await
    }

    /// Opens the watch that `path` asks for in its query. The stream ends when the server ends it.
    pub async fn watch(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<BoxStream<'static, Result<WatchEvent<Value>, ApiError>>, ApiError> {
        tracing::trace!("WATCH {}", without_query(path));
        let request = http::Request::get(path).header(header::ACCEPT, accept).body(Vec::new())?;
        Ok(self.client.request_events::<Value>(request).await?.map(|event| Ok(event?)).boxed())
    }

    /// Sends any request whose answer is JSON. A write has to pass the gate first.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Value, ApiError> {
        let write = Write { method: &method, path, content_type, body };
        Ok(self.send_after(None, write, accept).await?.0)
    }

    /// The same for a request that may be an apply, and follow an `earlier` one.
    pub(super) async fn send_after(
        &self,
        earlier: Option<&Applied>,
        request: Write<'_>,
        accept: &str,
    ) -> Result<(Value, Manner), ApiError> {
        let Write { method, path, content_type, .. } = request;
        let permit = match self.gate.as_ref().filter(|_| method != Method::GET) {
            Some(gate) => gate.vet(request).await?,
            None => Permit::Send(request.body),
        };
        let (reply, manner) = match permit {
            Permit::Send(body) => {
                let (text, manner) = if content_type == APPLY {
                    self.apply_somehow(path, accept, &body, earlier).await?
                } else {
                    (self.exchange(method, path, accept, content_type, &body).await?, Manner::ServerSide)
                };
                (serde_json::from_str(&text)?, manner)
            }
            Permit::Needless(stored) => (stored, Manner::ServerSide),
        };
        // A list, or the deletion of a collection, succeeds in a namespace that never existed.
        if method != Method::GET && method != Method::DELETE && !path.contains("dryRun=") {
            self.record_namespace(path, &reply);
        }
        Ok((reply, manner))
    }

    /// Applies `body` server-side, or else merges or creates it.
    async fn apply_somehow(
        &self,
        path: &str,
        accept: &str,
        body: &[u8],
        earlier: Option<&Applied>,
    ) -> Result<(String, Manner), ApiError> {
        if earlier.is_none_or(|earlier| earlier.manner == Manner::ServerSide) {
            match self.exchange(&Method::PATCH, path, accept, APPLY, body).await {
                Err(error) if apply::is_beyond_the_server(path, &error) => {}
                applied => return Ok((applied?, Manner::ServerSide)),
            }
        }
        let (merge_at, create_at) = apply::paths(path);
        let mut object: Value = serde_json::from_slice(body)?;
        let patch = apply::merge_patch(&object, earlier.map_or(&Value::Null, |earlier| &earlier.object)).to_string();
        let merge = || self.exchange(&Method::PATCH, &merge_at, accept, MERGE, patch.as_bytes());
        let stored = match merge().await {
            Err(error) if error.is(404) => {
                // An apply that creates ignores it, and a create refuses it.
                if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                    metadata.remove("resourceVersion");
                }
                match self.exchange(&Method::POST, &create_at, accept, JSON, object.to_string().as_bytes()).await {
                    // Another client has created it meanwhile.
                    Err(error) if error.is(409) => merge().await,
                    created => created,
                }
            }
            merged => merged,
        };
        Ok((stored?, Manner::Merged))
    }

    /// Sends a request, and again after a 429, which says that it was not carried out and when to come back.
    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        accept: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<String, ApiError> {
        let deadline = Instant::now() + REQUEST_PATIENCE;
        loop {
            let request = http::Request::builder().method(method).uri(path);
            let request = request.header(header::ACCEPT, accept).header(header::CONTENT_TYPE, content_type);
            match self.attempt(request.body(body.to_vec())?, deadline).await {
                Some(Err(kube::Error::Api(status))) if status.code == 429 && Instant::now() < deadline => {
                    let asked = status.details.map_or(0, |details| details.retry_after_seconds);
                    sleep(Duration::from_secs(asked.clamp(1, 5).into())).await;
                }
                Some(reply) => return Ok(reply?),
                None => return Err(ApiError::Silent(REQUEST_PATIENCE)),
            }
        }
    }

    /// `None` if there is no answer by `deadline`.
    async fn attempt(&self, request: http::Request<Vec<u8>>, deadline: Instant) -> Option<kube::Result<String>> {
        let method = request.method().clone();
        let uri = request.uri().clone();
        let reply = timeout_at(deadline, self.text_for(request)).await.ok();
        // Neither a body nor the server's message is logged: both may quote a Secret.
        match &reply {
            Some(Ok(_)) => tracing::trace!("{method} {}: done", uri.path()),
            Some(Err(kube::Error::Api(status))) => tracing::trace!("{method} {}: {}", uri.path(), status.code),
            _ => tracing::trace!("{method} {}: no answer", uri.path()),
        }
        reply
    }

    /// kube's own `request_text` loses the status of a refusal whose body is JSON and no `Status`, as an old apiserver's 404 is.
    async fn text_for(&self, request: http::Request<Vec<u8>>) -> kube::Result<String> {
        let reply = self.client.send(request.map(Into::into)).await?;
        let code = reply.status();
        let text = String::from_utf8_lossy(&reply.into_body().collect_bytes().await?).into_owned();
        if !code.is_client_error() && !code.is_server_error() {
            return Ok(text);
        }
        let status = serde_json::from_str(&text).unwrap_or_else(|_| Status::failure(text.trim(), ""));
        Err(kube::Error::Api(status.with_code(code.as_u16()).boxed()))
    }

    /// Records the namespace that a successful write to `path` has shown to exist.
    fn record_namespace(&self, path: &str, stored: &Value) {
        let Some(recorder) = &self.recorder else { return };
        let Some(address) = Address::of(path) else { return };
        let itself = || stored["metadata"]["name"].as_str().filter(|_| address.collection == NAMESPACES);
        let Some(name) = address.namespace.or_else(itself) else { return };
        recorder.read_and_record(|history| {
            ((), (!history.namespaces.contains(name)).then(|| Event::Namespaces { names: vec![name.into()] }))
        });
    }
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}

/// How often a request was sent.
pub enum Tries {
    One,
    /// The earlier ones may have been carried out.
    Several,
}

/// Sends a request, and again if the apiserver's own timeout ends it.
pub async fn patiently<T, F: Future<Output = Result<T, ApiError>>>(
    send: impl Fn() -> F,
) -> (Result<T, ApiError>, Tries) {
    let mut outcome = (send().await, Tries::One);
    for _ in 1..TRIES_ON_TIMEOUT {
        if outcome.0.as_ref().is_err_and(|error| error.is(504)) {
            outcome = (send().await, Tries::Several);
        }
    }
    outcome
}
