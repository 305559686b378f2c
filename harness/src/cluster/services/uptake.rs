//! Waiting until the apiserver acts on a hook as it is stored now.
//!
//! The apiserver follows its own configuration through watches, and so lags behind a write. No status tells by how much.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::hooks::{Hook, Purpose};
use crate::client::{Api, ApiError};

const LOOK_EVERY: Duration = Duration::from_millis(5);
const MARKER_PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
const MARKER_LABEL: &str = "kubefault.dev/marker";

/// Succeeds if the apiserver has taken `hook` up. For an admission webhook, that holds of all earlier ones too.
pub async fn confirm(api: &Api, hook: &Hook) -> Result<(), ApiError> {
    match hook.purpose {
        Purpose::Mutation | Purpose::Validation => pass_marker(api, hook.purpose).await,
        // This is answered from the cache that feeds the apiserver's watch, once that has the version.
        Purpose::Conversion => {
            let path = hook.purpose.resource().path(None, Some(&hook.owner));
            api.probe(&format!("{path}?resourceVersion={}", hook.version), ANSWER_PATIENCE).await
        }
        Purpose::Aggregation => {
            let (version, group) = hook.owner.split_once('.').unwrap_or_default();
            api.probe(&format!("/apis/{group}/{version}"), ANSWER_PATIENCE).await
        }
    }
}

/// Adds a webhook that fails one dry run and matches nothing else, and removes it once it has done so. Configurations
/// are taken up in the order of their writes.
async fn pass_marker(api: &Api, purpose: Purpose) -> Result<(), ApiError> {
    let id = format!("kubefault-{:08x}", rand::random::<u32>());
    // Mutating webhooks are called in the order of these names, and the first failure ends the request.
    let name = format!("0-{id}");
    let rule = json!({"operations": ["CREATE"], "apiGroups": ["node.k8s.io"], "apiVersions": ["v1"], "resources": ["runtimeclasses"]});
    let webhook = json!({
        "name": format!("{id}.marker.invalid"),
        "rules": [rule],
        "objectSelector": {"matchLabels": {MARKER_LABEL: id}},
        "clientConfig": {"service": {"namespace": "default", "name": id}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let resource = purpose.resource();
    api.create(&resource.path(None, None), &json!({"metadata": {"name": name}, "webhooks": [webhook]})).await?;
    let trial = json!({"metadata": {"name": id, "labels": {MARKER_LABEL: id}}, "handler": "none"});
    let deadline = Instant::now() + MARKER_PATIENCE;
    // Any other failure, such as another webhook's refusal, leaves no way to tell. So does admission that is turned off.
    while api.create("/apis/node.k8s.io/v1/runtimeclasses?dryRun=All", &trial).await.is_ok()
        && Instant::now() < deadline
    {
        sleep(LOOK_EVERY).await;
    }
    api.delete(&resource.path(None, Some(&name)), &json!({})).await.map(drop)
}
