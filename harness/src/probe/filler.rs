//! Unrelated objects of the kinds that an operator lists across the cluster.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};

use crate::{
    client::{Api, JSON, Resource},
    history::Request,
    scenario::literal,
};

/// The namespace of the unrelated objects, and the start of their names.
pub const UNRELATED: &str = "unrelated";

/// A kind that the operator lists across the cluster.
#[derive(Clone, Debug)]
pub struct Filler {
    pub resource: Resource,
    /// An object that the apiserver accepts, with no name and nothing that ties it to another.
    pub blank: Option<Value>,
}

/// Adds the kinds that `requests` list to `fillers`, and looks for a blank of those that lack one.
pub async fn learn(fillers: &mut Vec<Filler>, requests: &[&Request], api: &Api, namespace: &str) {
    let lists = requests.iter().filter(|one| one.list.is_some() && one.namespace.is_empty());
    let listed: BTreeSet<_> = lists.map(|request| (request.group.clone(), request.resource.clone())).collect();
    for (group, plural) in listed {
        let is_this = |filler: &Filler| filler.resource.group() == &*group && filler.resource.plural == *plural;
        if !fillers.iter().any(|filler| is_this(filler) && filler.blank.is_some())
            && let Ok(resource) = api.resolve_plural(&plural, Some(&group)).await
        {
            fillers.retain(|filler| !is_this(filler));
            fillers.push(Filler { blank: blank(&resource, api, namespace).await, resource });
        }
    }
}

/// The emptiest object that a dry run accepts: nothing at all, or else a copy of one that exists.
async fn blank(resource: &Resource, api: &Api, namespace: &str) -> Option<Value> {
    let empty = json!({"apiVersion": resource.api_version, "kind": resource.kind});
    let list = api.get(&format!("{}?limit=1", resource.path(None, None))).await.unwrap_or_default();
    let copy = list["items"][0].as_object().filter(|_| resource.kind != "Secret").map(|sample| {
        let content =
            sample.iter().filter(|(key, _)| !["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()));
        content.fold(empty.clone(), |mut copy, (key, value)| {
            copy[key] = value.clone();
            copy
        })
    });
    let path = format!("{}?dryRun=All", resource.path(Some(namespace), None));
    for candidate in [empty].into_iter().chain(copy) {
        let mut named = candidate.clone();
        named["metadata"] = json!({"name": format!("{UNRELATED}-0")});
        if api.send(Method::POST, &path, JSON, JSON, named.to_string().into()).await.is_ok() {
            return Some(literal(&candidate));
        }
    }
    None
}
