//! Where the news of one watched subject comes from: its list and its watch.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use kube::api::WatchEvent;
use serde_json::Value;

use super::paging::{list_all, url, version_of};
use crate::{
    client::{Api, ApiError, JSON, METADATA, METADATA_LIST, Resource, conceal_secret},
    history::{Event, Observation, ObservedObject, Recorder, Seen, Watched},
    scenario::counted_resource,
};

/// How soon a subject is read again when its watch cannot be had.
pub const POLL_EVERY: Duration = Duration::from_millis(100);

/// How much JSON a history keeps of the versions of one subject that later ones have replaced. What exists now is not
/// counted, since the cluster bounds it.
const MOST_OUTDATED_BYTES: usize = 256 << 20;

/// An order to read anew, or to say why that cannot be done.
#[derive(Clone)]
pub struct Order {
    pub number: u64,
    pub away: Option<String>,
}

pub type Events = BoxStream<'static, Result<WatchEvent<Value>, ApiError>>;

/// Each object's resourceVersion, by name.
pub type Versions = BTreeMap<String, String>;

pub struct Source {
    pub subject: Arc<Watched>,
    pub api: Api,
    pub recorder: Recorder,
    outdated_bytes: Arc<AtomicUsize>,
}

/// All that exist, and where to watch from.
pub struct Listing {
    pub resource: Resource,
    pub objects: Vec<ObservedObject>,
    pub version: String,
}

impl Listing {
    pub fn versions(&self) -> Versions {
        self.objects.iter().map(|one| (one.name().to_owned(), version_of(&one.0))).collect()
    }
}

impl Source {
    pub fn new(subject: Watched, api: Api, recorder: Recorder) -> Self {
        Self { subject: subject.into(), api, recorder, outdated_bytes: Arc::default() }
    }

    /// Why it is not to be read under `order`.
    pub fn hindrance(&self, order: &Order) -> Option<String> {
        let is_spent = self.outdated_bytes.load(Ordering::Relaxed) > MOST_OUTDATED_BYTES;
        let spent = || {
            format!(
                "its earlier versions have filled the {} MiB that a history keeps; watch fewer objects, or count the \
                 writes with `requests`",
                MOST_OUTDATED_BYTES >> 20
            )
        };
        is_spent.then(spent).or_else(|| order.away.clone())
    }

    pub async fn resolve(&self) -> Result<Resource, ApiError> {
        match &*self.subject {
            Watched::Objects { api_version, kind, .. } | Watched::Changes { api_version, kind, .. } => {
                self.api.resolve(api_version, kind).await
            }
            Watched::Counted { resource, .. } => {
                let (plural, group) = counted_resource(resource).unwrap_or((resource, None));
                self.api.resolve_plural(plural, group).await
            }
        }
    }

    pub async fn list(&self) -> Result<Listing, ApiError> {
        let resource = self.resolve().await?;
        let accept = if self.is_counted() { METADATA_LIST } else { JSON };
        let path = self.path(&resource);
        match list_all(&self.api, &path, &self.selectors(), accept, |item| self.tidy(item, &resource)).await {
            Ok((objects, version)) => {
                Ok(Listing { objects: objects.into_iter().flatten().collect(), resource, version })
            }
            Err(error) if error.is(404) => {
                self.api.forget(&resource);
                self.resolve().await.and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// The changes after `version`, for as long as the history has room for them. `more` are further parameters of the request.
    pub async fn watch(&self, resource: &Resource, version: &str, more: &[(&str, &str)]) -> Result<Events, ApiError> {
        let parameters = [&[("watch", "true"), ("resourceVersion", version)], more].concat();
        let url = url(&self.path(resource), &self.selectors(), &parameters);
        if self.is_counted() {
            return self.api.watch(&url, METADATA).await;
        }
        let outdated = self.outdated_bytes.clone();
        let has_room = move |event: &Result<WatchEvent<Value>, ApiError>| {
            if let Ok(WatchEvent::Modified(object) | WatchEvent::Deleted(object)) = event {
                outdated.fetch_add(object.to_string().len(), Ordering::Relaxed);
            }
            ready(outdated.load(Ordering::Relaxed) <= MOST_OUTDATED_BYTES)
        };
        Ok(self.api.watch(&url, JSON).await?.take_while(has_room).boxed())
    }

    /// `object` as a history keeps it. `None` if it is not meant, since an aggregated server may ignore selectors.
    pub fn tidy(&self, mut object: Value, resource: &Resource) -> Option<ObservedObject> {
        // The items of a list of a built-in kind do not say what they are.
        if let Value::Object(entries) = &mut object {
            entries.insert("apiVersion".into(), resource.api_version.clone().into());
            entries.insert("kind".into(), resource.kind.clone().into());
        }
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        conceal_secret(&object, &self.recorder);
        Some(ObservedObject(object)).filter(|object| self.name().is_none_or(|name| name == object.name()))
    }

    /// What the history is to say of a subject whose reading failed so.
    pub fn unreadable(&self, error: &ApiError) -> Seen {
        match error {
            ApiError::Unserved { .. } => Seen::Unserved,
            other => Seen::Blind(self.recorder.redact(&other.to_string())),
        }
    }

    pub fn record(&self, seen: Seen) {
        let observation = Observation { at: self.recorder.now(), subject: self.subject.clone(), seen };
        self.recorder.record(Event::Observation(observation));
    }

    pub fn is_counted(&self) -> bool {
        matches!(*self.subject, Watched::Counted { .. })
    }

    /// The name of the object, if the subject is one.
    pub fn name(&self) -> Option<&str> {
        match &*self.subject {
            Watched::Objects { name, .. } | Watched::Changes { name, .. } => name.as_deref(),
            Watched::Counted { .. } => None,
        }
    }

    fn path(&self, resource: &Resource) -> String {
        let namespace = match &*self.subject {
            Watched::Objects { namespace, .. } => namespace.as_deref(),
            Watched::Changes { namespace, .. } | Watched::Counted { namespace, .. } => Some(&**namespace),
        };
        resource.path(namespace, None)
    }

    fn selectors(&self) -> Vec<(&'static str, String)> {
        match (self.name(), &*self.subject) {
            (Some(name), _) => vec![("fieldSelector", format!("metadata.name={name}"))],
            (None, Watched::Objects { labels, .. }) if !labels.is_empty() => vec![("labelSelector", labels.clone())],
            // Unlike `count/pods`, this key leaves out the Pods that have ended.
            (None, Watched::Counted { resource, .. }) if resource == "pods" => {
                vec![("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed".into())]
            }
            _ => Vec::new(),
        }
    }
}
