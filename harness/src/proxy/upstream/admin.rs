//! The proxy's own reads. They are in no history, and the audit log shows them under the agent `kubefault-proxy`.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, header};
use serde::Deserialize;
use serde_json::Value;

use super::pool::{Lane, Pool};
use crate::{history::Request, proxy::wire::Payload};

/// A client may be waiting, so a read that takes longer is given up.
const PATIENCE: Duration = Duration::from_secs(2);

/// Sends a GET with `headers`, and reads the whole reply. `None` if there is none in time.
pub async fn ask(pool: &Pool, target: &str, headers: HeaderMap) -> Option<Response<Bytes>> {
    let request = http::Request::get(target).header(header::USER_AGENT, "kubefault-proxy");
    let mut request = request.body(Payload::default()).ok()?;
    request.headers_mut().extend(headers);
    let exchange = async {
        let (mut reply, _stream) = pool.send(request, Lane::Wide).await.ok()?;
        let body = reply.body_mut().gather().await?;
        Some(reply.map(|_| body))
    };
    tokio::time::timeout(PATIENCE, exchange).await.ok()?
}

/// The path at which the objects of a resource are listed.
#[derive(Clone, Debug)]
pub struct Collection(String);

impl Collection {
    /// The collection that `request` for `path` is about, in the same API version and namespace.
    pub fn of(request: &Request, path: &str) -> Self {
        let group_and_version = if request.group.is_empty() { 2 } else { 3 };
        let mut parts: Vec<&str> = path.trim_matches('/').split('/').take(group_and_version).collect();
        let is_namespace = request.group.is_empty() && &*request.resource == "namespaces";
        if !request.namespace.is_empty() && !is_namespace {
            parts.extend(["namespaces", &request.namespace]);
        }
        parts.push(&request.resource);
        Self(format!("/{}", parts.join("/")))
    }

    /// The path.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A list in JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub kind: String,
    metadata: ListMetadata,
    pub items: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
}

/// Reads as the cluster's admin.
pub struct Admin(pub Pool);

impl Admin {
    /// The reply to a GET, if it is 200.
    pub async fn get(&self, target: &str, headers: HeaderMap) -> Option<Response<Bytes>> {
        ask(&self.0, target, headers).await.filter(|reply| reply.status() == StatusCode::OK)
    }

    /// The resourceVersion that the store behind `collection` has reached.
    pub async fn latest_version(&self, collection: &Collection) -> Option<u64> {
        // Any name will do: it keeps the list to one key.
        self.list(collection, "kubefault", &[]).await?.metadata.resource_version.parse().ok()
    }

    /// A list of the object `name` alone, as it was when the store was at `version`.
    pub async fn list_at(&self, collection: &Collection, name: &str, version: u64) -> Option<Listing> {
        let version = version.to_string();
        self.list(collection, name, &[("resourceVersionMatch", "Exact"), ("resourceVersion", &version)]).await
    }

    async fn list(&self, collection: &Collection, name: &str, options: &[(&str, &str)]) -> Option<Listing> {
        let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("fieldSelector", &format!("metadata.name={name}"))
            .extend_pairs(options)
            .finish();
        let reply = self.get(&format!("{}?{query}", collection.0), HeaderMap::new()).await?;
        serde_json::from_slice(reply.body()).ok()
    }
}
