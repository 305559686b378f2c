//! The requests of a load.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{PopulateError, csv, draft::Draft};
use crate::{
    client::{Api, ApiError, JSON, Resource, Tries, patiently},
    scenario::{Mistake, Object, parse_objects},
};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// Spares the server from encoding, and us from reading, each object again.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// For this long after a definition is established, the apiserver holds each POST for 2 s. It does not hold an apply.
const YOUNG_DEFINITION: Duration = Duration::from_secs(5);

/// Creates objects of one kind.
pub struct Writer<'a> {
    api: &'a Api,
    pub resource: Resource,
    posts_from: Timestamp,
    namespaces: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
}

impl<'a> Writer<'a> {
    /// For the kind of `sample`. ClusterServiceVersions get a definition if the cluster has none.
    pub async fn new(api: &'a Api, sample: &Object) -> Result<Self, PopulateError> {
        if (sample.api_version(), sample.kind()) == (csv::API_VERSION, csv::KIND) {
            for definition in parse_objects(csv::DEFINITION, Path::new("csv-crd.yaml"))? {
                let path = format!("{DEFINITIONS}/{}", definition.name().unwrap_or_default());
                apply_if_missing(api, &path, definition).await?;
            }
        }
        let resource = api.resource_of(sample).await?;
        // A built-in kind has none.
        let definition = api.get(&format!("{DEFINITIONS}/{}.{}", resource.plural, resource.group())).await;
        let established = definition.ok().as_ref().and_then(established_at);
        let posts_from = established.and_then(|at| at.checked_add(YOUNG_DEFINITION).ok()).unwrap_or(Timestamp::MIN);
        Ok(Self { api, resource, posts_from, namespaces: Mutex::default() })
    }

    /// Makes the namespace `name`, unless it exists.
    pub async fn namespace(&self, name: &str) -> Result<(), PopulateError> {
        let made =
            self.namespaces.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default().clone();
        let make = || async {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            let namespace = namespace.try_into().map_err(Mistake::new)?;
            let path = self.api.resource_of(&namespace).await?.path(None, Some(name));
            apply_if_missing(self.api, &path, namespace).await
        };
        made.get_or_try_init(make).await.copied()
    }

    /// Creates `draft`, and returns its path and, if it is a number, its resourceVersion.
    pub async fn create(&self, mut draft: Draft) -> Result<(Option<u64>, String), PopulateError> {
        if let Some(namespace) = draft.namespace() {
            self.namespace(namespace).await?;
        }
        let path = self.resource.path(draft.namespace(), Some(draft.name()));
        let (method, target, content_type) = if Timestamp::now() < self.posts_from {
            // No stored object has this version, so the apply can only create.
            draft.metadata["resourceVersion"] = "1".into();
            (Method::PATCH, path.clone(), "application/apply-patch+yaml")
        } else {
            (Method::POST, self.resource.path(draft.namespace(), None), JSON)
        };
        let target = format!("{target}?fieldManager=kubefault&fieldValidation=Ignore");
        let send = || self.api.send(method.clone(), &target, METADATA_ONLY, content_type, draft.json().into());
        match patiently(send).await {
            (Ok(stored), _) => {
                Ok((stored["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse().ok()), path))
            }
            // The request that timed out was carried out after all.
            (Err(error), Tries::Several) if error.is(409) => Ok((None, path)),
            (Err(error), Tries::One) if error.is(409) => Err(PopulateError::Exists(self.describe(&draft))),
            (Err(cause), _) => Err(PopulateError::Object { object: self.describe(&draft), cause }),
        }
    }

    /// Returns when the apiserver's cache, which serves most lists, has reached `version`.
    pub async fn until_cached(&self, path: &str, version: u64) -> Result<(), ApiError> {
        let path = format!("{path}?resourceVersion={version}");
        match patiently(|| self.api.send(Method::GET, &path, METADATA_ONLY, JSON, Vec::new())).await.0 {
            // An operator may have deleted it.
            Err(error) if !error.is(404) => Err(error),
            _ => Ok(()),
        }
    }

    fn describe(&self, draft: &Draft) -> String {
        let namespace = draft.namespace().map(|name| format!("{name}/"));
        format!("{} {}{}", self.resource.kind, namespace.unwrap_or_default(), draft.name())
    }
}

async fn apply_if_missing(api: &Api, path: &str, object: Object) -> Result<(), PopulateError> {
    match patiently(|| api.send(Method::GET, path, METADATA_ONLY, JSON, Vec::new())).await.0 {
        Err(error) if error.is(404) => Ok(api.apply_all(&[object]).await.map(drop)?),
        // Someone who may not read it may still use it.
        Err(cause) if !cause.is(403) => Err(PopulateError::Object { object: object.to_string(), cause }),
        _ => Ok(()),
    }
}

fn established_at(definition: &Value) -> Option<Timestamp> {
    let conditions = definition["status"]["conditions"].as_array()?;
    conditions.iter().find(|one| one["type"] == "Established")?["lastTransitionTime"].as_str()?.parse().ok()
}
