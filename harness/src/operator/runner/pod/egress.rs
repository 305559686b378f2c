//! Letting a Pod reach its listener where a NetworkPolicy lets it reach only the apiserver.
//!
//! Policies add up, but the first one for a Pod also forbids all that it does not allow. So a policy of ours selects only
//! the Pods whose egress another one limits already.

use serde_json::{Value, json};

use crate::client::{APPLY, Api, ApiError, Resource};

/// Opens `port` beside each policy in `namespace` that limits egress.
pub async fn open(api: &Api, namespace: &str, port: u16) -> Result<(), ApiError> {
    let policies = Resource::namespaced("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
    let existing = api.get(&format!("{}?labelSelector=!{OURS}", policies.path(Some(namespace), None))).await?;
    for opening in existing["items"].as_array().into_iter().flatten().filter_map(|policy| beside(policy, port)) {
        let path = policies.path(Some(namespace), opening["metadata"]["name"].as_str());
        api.patch_at(&format!("{path}?fieldManager=kubefault&force=true"), APPLY, &opening).await?;
    }
    Ok(())
}

const OURS: &str = "kubefault/opens-proxy";

/// It belongs to `policy`, and so goes when that does.
fn beside(policy: &Value, port: u16) -> Option<Value> {
    let (metadata, spec) = (&policy["metadata"], &policy["spec"]);
    spec["policyTypes"].as_array()?.contains(&"Egress".into()).then_some(())?;
    let kind = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"});
    let (mut owner, mut opening) = (kind.clone(), kind);
    (owner["name"], owner["uid"]) = (metadata["name"].clone(), metadata["uid"].clone());
    let name = format!("kubefault-{port}-{}", metadata["uid"].as_str()?);
    opening["metadata"] = json!({"name": name, "labels": {OURS: ""}, "ownerReferences": [owner]});
    opening["spec"] =
        json!({"podSelector": spec["podSelector"], "policyTypes": ["Egress"], "egress": [{"ports": [{"port": port}]}]});
    Some(opening)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pods_whose_egress_is_limited_get_an_opening() {
        let selector = json!({"matchLabels": {"app": "op"}});
        let policy = |types| json!({"metadata": {"name": "p", "uid": "u"}, "spec": {"podSelector": selector, "policyTypes": types}});
        assert_eq!(beside(&policy(json!(["Ingress"])), 7), None);
        let opening = beside(&policy(json!(["Ingress", "Egress"])), 7).unwrap();
        assert_eq!(
            opening["spec"],
            json!({"podSelector": selector, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 7}]}]})
        );
    }
}
