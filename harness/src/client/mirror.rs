//! A copy of some of a resource's objects, which follows the cluster through outages.
//!
//! Only metadata is listed and watched, and an object is read whole only if it is wanted. To follow a resource with
//! many large objects, none of which is wanted, therefore costs next to nothing.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::WatchEvent;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::{
    api::{Api, JSON, METADATA, METADATA_LIST},
    error::{ApiError, if_found},
    paths::Resource,
};

/// How soon the list is read again when its watch has ended or cannot be had.
const RETRY_EVERY: Duration = Duration::from_millis(200);

/// The wanted objects of one resource, in all namespaces. It lags a little, and is empty at first.
pub struct Mirror<T> {
    objects: Arc<Objects<T>>,
    _follower: AbortOnDropHandle<()>,
}

/// A namespace, which is empty for an object that has none, and a name.
type Key = (String, String);

struct Objects<T>(Mutex<BTreeMap<Key, Arc<T>>>);

impl<T> Objects<T> {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, Arc<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: DeserializeOwned + Send + Sync + 'static> Mirror<T> {
    /// Follows the objects of `resource` that `is_wanted` accepts, and tells `changed` of each change to them.
    pub fn new(api: &Api, resource: Resource, is_wanted: fn(&ObjectMeta) -> bool, changed: &Arc<Notify>) -> Self {
        let objects = Arc::new(Objects(Mutex::default()));
        let follower =
            Follower { api: api.clone(), resource, is_wanted, objects: objects.clone(), changed: changed.clone() };
        let following = async move {
            loop {
                // However it ends, the next list tells what was missed.
                let _ = follower.list_and_watch().await;
                tokio::time::sleep(RETRY_EVERY).await;
            }
        };
        Self { objects, _follower: AbortOnDropHandle::new(tokio::spawn(following)) }
    }

    /// In the order of their namespaces and names.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.objects.lock().values().cloned().collect()
    }

    /// `namespace` is empty for an object that has none.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.objects.lock().get(&(namespace.to_owned(), name.to_owned())).cloned()
    }
}

struct Follower<T> {
    api: Api,
    resource: Resource,
    is_wanted: fn(&ObjectMeta) -> bool,
    objects: Arc<Objects<T>>,
    changed: Arc<Notify>,
}

#[derive(Deserialize)]
struct Partial {
    metadata: ObjectMeta,
}

impl Partial {
    fn key(&self) -> Key {
        (self.metadata.namespace.clone().unwrap_or_default(), self.metadata.name.clone().unwrap_or_default())
    }
}

impl<T: DeserializeOwned> Follower<T> {
    async fn list_and_watch(&self) -> Result<(), ApiError> {
        let collection = self.resource.path(None, None);
        let mut list = self.api.send(Method::GET, &collection, METADATA_LIST, JSON, Vec::new()).await?;
        let items = list.get_mut("items").map(serde_json::Value::take).unwrap_or_default();
        let items: Option<Vec<Partial>> = serde_json::from_value(items)?;
        let mut listed = BTreeMap::new();
        for item in items.iter().flatten() {
            listed.extend(self.read(item).await?.map(|object| (item.key(), object)));
        }
        *self.objects.lock() = listed;
        self.changed.notify_one();

        let version = list["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        let mut events =
            self.api.watch(&format!("{collection}?watch=true&resourceVersion={version}"), METADATA).await?;
        while let Some(event) = events.next().await {
            match event? {
                WatchEvent::Added(item) | WatchEvent::Modified(item) => {
                    let item: Partial = serde_json::from_value(item)?;
                    self.store(item.key(), self.read(&item).await?);
                }
                WatchEvent::Deleted(item) => self.store(serde_json::from_value::<Partial>(item)?.key(), None),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(_) => break,
            }
        }
        Ok(())
    }

    /// The whole of `item`, unless it is unwanted or gone.
    async fn read(&self, item: &Partial) -> Result<Option<Arc<T>>, ApiError> {
        if !(self.is_wanted)(&item.metadata) {
            return Ok(None);
        }
        let path = self.resource.path(item.metadata.namespace.as_deref(), item.metadata.name.as_deref());
        match self.api.get_as(&path).await {
            // One object that does not fit its type must not hide the others.
            Err(ApiError::Unreadable(_)) => Ok(None),
            read => if_found(read),
        }
    }

    fn store(&self, key: Key, object: Option<Arc<T>>) {
        let has_changed = match object {
            Some(object) => {
                self.objects.lock().insert(key, object);
                true
            }
            None => self.objects.lock().remove(&key).is_some(),
        };
        if has_changed {
            self.changed.notify_one();
        }
    }
}
