//! Makes an API group look as it does while its aggregated server is down.
//!
//! Legacy discovery still names such a group, and fails when asked for its resources. Aggregated discovery has them
//! all in one document, where it marks the group stale.

use http::{HeaderMap, Response, StatusCode, header};
use serde_json::Value;

use crate::history::{Request, Verb};
use crate::proxy::wire::{self, Payload};

/// Whether a request for `/apis` would get the aggregated document.
pub fn accepts_aggregated(headers: &HeaderMap) -> bool {
    wire::text(headers, &header::ACCEPT).contains("as=APIGroupDiscoveryList")
}

/// Whether `request` is for the resources of `group`, or for its part of legacy discovery.
pub fn belongs_to(request: &Request, group: &str) -> bool {
    if !request.resource.is_empty() {
        return &*request.group == group;
    }
    request.name.trim_matches('/').split('/').take(2).eq(["apis", group])
}

/// Whether `request` is for the discovery document that has every group.
pub fn lists_groups(request: &Request) -> bool {
    request.verb == Verb::Get && request.resource.is_empty() && request.name.trim_matches('/') == "apis"
}

/// Makes the server send the document even to a client that has it cached.
pub fn bypass_cache(request_headers: &mut HeaderMap) {
    request_headers.remove(header::IF_NONE_MATCH);
}

/// Marks as stale each group in an aggregated document for which `hides` says so.
pub async fn mark_stale(reply: &mut Response<Payload>, hides: impl FnMut(&str) -> bool) {
    let Some(body) = reply.body_mut().gather().await.filter(|_| reply.status() == StatusCode::OK) else { return };
    let Some(document) = wire::plain(reply.headers(), &body).and_then(|plain| with_stale(&plain, hides)) else {
        return;
    };
    let headers = reply.headers_mut();
    headers.remove(header::CONTENT_ENCODING);
    // Under the true document's tag, this one would outlive the fault in the client's cache.
    headers.remove(header::ETAG);
    headers.insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    headers.insert(header::CONTENT_LENGTH, document.len().into());
    *reply.body_mut() = document.into();
}

/// `None` if nothing changes.
fn with_stale(document: &[u8], mut hides: impl FnMut(&str) -> bool) -> Option<Vec<u8>> {
    let mut document: Value = serde_json::from_slice(document).ok()?;
    let mut changed = false;
    for group in document.get_mut("items")?.as_array_mut()? {
        if hides(group["metadata"]["name"].as_str().unwrap_or_default()) {
            for version in group.get_mut("versions")?.as_array_mut()?.iter_mut().filter_map(Value::as_object_mut) {
                version.remove("resources");
                version.insert("freshness".into(), "Stale".into());
            }
            changed = true;
        }
    }
    changed.then(|| document.to_string().into_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::proxy::wire::{Format, encoded};

    #[tokio::test]
    async fn only_the_hidden_group_goes_stale_and_the_result_is_not_cached() {
        let group = |name| json!({"metadata": {"name": name}, "versions": [{"version": "v1", "resources": [{}], "freshness": "Current"}]});
        let document = json!({"items": [group("apps"), group("batch")]}).to_string();
        let (headers, body) = encoded(Format::Json, true, document.as_bytes());
        let mut reply = Response::new(Payload::from(body));
        *reply.headers_mut() = headers;
        reply.headers_mut().insert(header::ETAG, 1.into());

        mark_stale(&mut reply, |name| name == "misspelt").await;
        assert!(wire::is_gzip(reply.headers()) && reply.headers().contains_key(header::ETAG));

        mark_stale(&mut reply, |name| name == "batch").await;
        assert!(!wire::is_gzip(reply.headers()) && !reply.headers().contains_key(header::ETAG));
        let seen: Value = serde_json::from_slice(&reply.body_mut().gather().await.unwrap()).unwrap();
        assert_eq!(seen["items"][0], group("apps"));
        assert_eq!(seen["items"][1]["versions"], json!([{"version": "v1", "freshness": "Stale"}]));
    }
}
