//! Lists and watches one subject.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::StreamExt;
use http::Method;
use kube::api::WatchEvent;
use serde_json::Value;
use tokio::sync::watch;
use url::form_urlencoded::Serializer;

use crate::{
    client::{Api, ApiError, JSON, METADATA, METADATA_LIST, Resource, conceal_secret},
    history::{Event, LockRecord, Observation, ObservedObject, Recorder, Seen, Watched},
    scenario::counted_resource,
};

/// How soon a subject is read again when its watch cannot be had.
const POLL_EVERY: Duration = Duration::from_millis(100);

/// An order to read anew, or to say why that cannot be done.
#[derive(Clone)]
pub struct Order {
    pub number: u64,
    pub away: Option<String>,
}

pub struct Follower {
    subject: Arc<Watched>,
    api: Api,
    recorder: Recorder,
    done: watch::Sender<u64>,
    /// What the history says: each object's resourceVersion by name, or why it has none.
    known: Option<Result<BTreeMap<String, String>, Seen>>,
    /// The last version of a lock.
    lock: Option<LockRecord>,
}

impl Follower {
    pub fn new(subject: Watched, api: Api, recorder: Recorder) -> (Self, watch::Receiver<u64>) {
        let (done, progress) = watch::channel(0);
        (Self { subject: subject.into(), api, recorder, done, known: None, lock: None }, progress)
    }

    pub async fn run(mut self, mut orders: watch::Receiver<Order>) {
        loop {
            let order = orders.borrow_and_update().clone();
            tokio::select! {
                changed = orders.changed() => if changed.is_err() { return },
                () = self.obey(order) => {}
            }
        }
    }

    async fn obey(&mut self, order: Order) {
        let listed = match order.away {
            Some(reason) => Err(Seen::Blind(reason)),
            None => self.list().await.map_err(|error| match error {
                ApiError::Unserved { .. } => Seen::Unserved,
                other => Seen::Blind(self.recorder.redact(&other.to_string())),
            }),
        };
        if let Err(seen) = &listed
            && self.known.replace(Err(seen.clone())) != Some(Err(seen.clone()))
        {
            self.record(seen.clone());
        }
        self.done.send_replace(order.number);
        if let Ok((resource, version)) = listed {
            // However it ends, the next list tells what became of the subject.
            let _ = self.watch(&resource, &version).await;
        }
        tokio::time::sleep(POLL_EVERY).await;
    }

    async fn resolve(&self) -> Result<Resource, ApiError> {
        match &*self.subject {
            Watched::Objects { api_version, kind, .. } => self.api.resolve(api_version, kind).await,
            Watched::Counted { resource, .. } => {
                let (plural, group) = counted_resource(resource).unwrap_or((resource, None));
                self.api.resolve_plural(plural, group).await
            }
        }
    }

    fn url(&self, resource: &Resource, parameters: &[(&str, &str)]) -> String {
        let mut query = Serializer::new(String::new());
        query.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        let namespace = match &*self.subject {
            Watched::Objects { namespace, name, labels, .. } => {
                if let Some(name) = name {
                    query.append_pair("fieldSelector", &format!("metadata.name={name}"));
                } else if !labels.is_empty() {
                    query.append_pair("labelSelector", labels);
                }
                namespace.as_deref()
            }
            Watched::Counted { namespace, resource } => {
                // Unlike `count/pods`, this key leaves out the Pods that have ended.
                if resource == "pods" {
                    query.append_pair("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
                }
                Some(&**namespace)
            }
        };
        format!("{}?{}", resource.path(namespace, None), query.finish())
    }

    fn is_counted(&self) -> bool {
        matches!(*self.subject, Watched::Counted { .. })
    }

    /// An aggregated server may ignore selectors.
    fn is_meant(&self, object: &ObservedObject) -> bool {
        !matches!(&*self.subject, Watched::Objects { name: Some(name), .. } if name != object.name())
    }

    /// Records all that exist, and returns where to watch from.
    async fn list(&mut self) -> Result<(Resource, String), ApiError> {
        let resource = self.resolve().await?;
        let accept = if self.is_counted() { METADATA_LIST } else { JSON };
        let mut objects = Vec::new();
        let mut next = String::new();
        let version = loop {
            let url = self.url(&resource, &[("limit", "500"), ("continue", &next)]);
            let mut page = match self.api.send(Method::GET, &url, accept, JSON, Vec::new()).await {
                Err(error) if error.is(404) => {
                    self.api.forget(&resource);
                    return self.resolve().await.and(Err(error));
                }
                page => page?,
            };
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                objects
                    .extend(items.into_iter().map(|item| self.tidy(item, &resource)).filter(|one| self.is_meant(one)));
            }
            next = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                break version_of(&page);
            }
        };
        let versions: BTreeMap<_, _> = objects.iter().map(|one| (one.name().to_owned(), version_of(&one.0))).collect();
        let unversioned = versions.values().any(String::is_empty);
        if self.known.replace(Ok(versions.clone())) != Some(Ok(versions)) || unversioned {
            self.note_lock(objects.first(), &version);
            self.record(Seen::Listed(objects));
        }
        Ok((resource, version))
    }

    async fn watch(&mut self, resource: &Resource, version: &str) -> Result<(), ApiError> {
        let url = self.url(resource, &[("watch", "true"), ("resourceVersion", version)]);
        let mut events = self.api.watch(&url, if self.is_counted() { METADATA } else { JSON }).await?;
        while let Some(event) = events.next().await {
            let (object, exists) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (self.tidy(object, resource), true),
                WatchEvent::Deleted(object) => (self.tidy(object, resource), false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => break,
            };
            let name = object.name().to_owned();
            let version = version_of(&object.0);
            let is_meant = self.is_meant(&object);
            let Some(Ok(versions)) = self.known.as_mut().filter(|_| is_meant) else { continue };
            if exists {
                versions.insert(name, version.clone());
                self.note_lock(Some(&object), &version);
                self.record(Seen::Changed(object));
            } else {
                versions.remove(&name);
                self.note_lock(None, &version);
                self.record(Seen::Deleted(name));
            }
        }
        Ok(())
    }

    /// The items of a list of a built-in kind do not say what they are.
    fn tidy(&self, mut object: Value, resource: &Resource) -> ObservedObject {
        if let Value::Object(entries) = &mut object {
            entries.insert("apiVersion".into(), resource.api_version.clone().into());
            entries.insert("kind".into(), resource.kind.clone().into());
        }
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        conceal_secret(&object, &self.recorder);
        ObservedObject(object)
    }

    /// Writes that did not go through the proxy are known only from here. A deleted lock has no holder.
    fn note_lock(&mut self, object: Option<&ObservedObject>, version: &str) {
        if !matches!(&*self.subject, Watched::Objects { name: Some(_), .. }) {
            return;
        }
        let at = self.recorder.now();
        let last = self.lock.take();
        self.lock = object.and_then(|object| LockRecord::from_object(at, &object.0, None));
        let deleted = || Some(LockRecord { at, version: version.parse().ok()?, holder: "".into(), ..last? });
        if let Some(record) = self.lock.clone().or_else(deleted) {
            self.recorder.record(Event::Lock(record));
        }
    }

    fn record(&self, seen: Seen) {
        let seen = match &self.known {
            Some(Ok(versions)) if self.is_counted() => Seen::Count(versions.len() as u64),
            _ => seen,
        };
        self.recorder.record(Event::Observation(Observation {
            at: self.recorder.now(),
            subject: self.subject.clone(),
            seen,
        }));
    }
}

fn version_of(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()
}
