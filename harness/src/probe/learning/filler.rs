//! Unrelated objects of the kinds that an operator lists across the cluster.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Map, Value, json};

use super::census::content;
use crate::{
    client::{Api, ApiError, JSON, Resource},
    history::Request,
    operator::NO_NODE,
    scenario::literal,
};

/// The namespace of the unrelated objects, and the start of their names.
pub const UNRELATED: &str = "unrelated";

/// A kind that the operator lists across the cluster.
#[derive(Clone, Debug)]
pub struct Filler {
    pub resource: Resource,
    /// An object that the apiserver accepts, with no name and nothing that ties it to another; or else why there is none.
    pub blank: Result<Value, String>,
}

/// Adds the kinds that `requests` list to `fillers`, and looks for a blank of those that lack one.
pub async fn learn(fillers: &mut Vec<Filler>, requests: &[&Request], api: &Api, namespace: &str) {
    let lists = requests.iter().filter(|one| one.list.is_some() && one.namespace.is_empty());
    let listed: BTreeSet<_> = lists.map(|request| (request.group.clone(), request.resource.clone())).collect();
    for (group, plural) in listed {
        let is_this = |filler: &Filler| filler.resource.group() == &*group && filler.resource.plural == *plural;
        if !fillers.iter().any(|filler| is_this(filler) && filler.blank.is_ok())
            && let Ok(resource) = api.resolve_plural(&plural, Some(&group)).await
        {
            fillers.retain(|filler| !is_this(filler));
            let blank = blank(&resource, api, namespace).await.map_err(|refusal| refusal.to_string());
            fillers.push(Filler { blank, resource });
        }
    }
}

/// The emptiest object that a dry run accepts: nothing at all, or else a copy of one that exists.
async fn blank(resource: &Resource, api: &Api, namespace: &str) -> Result<Value, ApiError> {
    let path = format!("{}?dryRun=All", resource.path(Some(namespace), None));
    let dry_run = async |candidate: Value| {
        let mut named = candidate.clone();
        named["metadata"] = json!({"name": format!("{UNRELATED}-0")});
        api.send(Method::POST, &path, JSON, JSON, named.to_string().into()).await.map(|_| literal(&candidate))
    };
    let mut candidate = json!({"apiVersion": resource.api_version, "kind": resource.kind});
    if resource.kind == "Service" {
        // A copy would have the address of its original.
        candidate["spec"] = json!({"clusterIP": "None"});
    }
    let empty = dry_run(candidate.clone()).await;
    if empty.is_ok() || resource.kind == "Secret" {
        return empty;
    }
    let list = api.get(&format!("{}?limit=1", resource.path(None, None))).await?;
    content(&list["items"][0]).for_each(|(key, value)| candidate[key] = value.clone());
    if resource.kind == "Pod"
        && let Some(spec) = candidate["spec"].as_object_mut()
    {
        untie_pod(spec);
    }
    dry_run(candidate).await
}

/// Copies must leave the scheduler and the nodes to the workload, and their namespace has no account but the default.
fn untie_pod(spec: &mut Map<String, Value>) {
    spec.retain(|field, _| !matches!(&**field, "nodeName" | "serviceAccount" | "serviceAccountName"));
    spec.insert("schedulerName".into(), NO_NODE.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_a_pod_needs_neither_the_node_nor_the_account_of_its_original() {
        let mut spec = json!({"nodeName": "a", "serviceAccount": "op", "serviceAccountName": "op", "containers": []});
        untie_pod(spec.as_object_mut().unwrap());
        assert_eq!(spec, json!({"containers": [], "schedulerName": NO_NODE}));
    }
}
