//! Follows the state of one subject: a list, then a watch, and at each order a new list.

use futures::StreamExt;
use kube::api::WatchEvent;
use tokio::sync::watch;

use super::{
    paging::version_of,
    source::{Order, POLL_EVERY, Source, Versions},
};
use crate::{
    client::{ApiError, Resource},
    history::{Event, LockRecord, ObservedObject, Seen},
};

pub struct Follower {
    source: Source,
    /// The last order that it carried out.
    done: watch::Sender<u64>,
    /// What the history says of the objects, or why it says nothing.
    known: Option<Result<Versions, Seen>>,
    /// The last version of a lock.
    lock: Option<LockRecord>,
}

impl Follower {
    pub fn new(source: Source, done: watch::Sender<u64>) -> Self {
        Self { source, done, known: None, lock: None }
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
        let listed = match self.source.hindrance(&order) {
            Some(reason) => Err(Seen::Blind(reason)),
            None => self.list().await.map_err(|error| self.source.unreadable(&error)),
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

    /// Records all that exist, and returns where to watch from.
    async fn list(&mut self) -> Result<(Resource, String), ApiError> {
        let listing = self.source.list().await?;
        let versions = listing.versions();
        let unversioned = versions.values().any(String::is_empty);
        if self.known.replace(Ok(versions.clone())) != Some(Ok(versions)) || unversioned {
            self.note_lock(listing.objects.first(), &listing.version);
            self.record(Seen::Listed(listing.objects));
        }
        Ok((listing.resource, listing.version))
    }

    async fn watch(&mut self, resource: &Resource, version: &str) -> Result<(), ApiError> {
        let mut events = self.source.watch(resource, version, &[]).await?;
        while let Some(event) = events.next().await {
            let (object, exists) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => break,
            };
            let (Some(object), Some(Ok(versions))) = (self.source.tidy(object, resource), &mut self.known) else {
                continue;
            };
            let name = object.name().to_owned();
            let version = version_of(&object.0);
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

    /// Writes that did not go through the proxy are known only from here. A deleted lock has no holder.
    fn note_lock(&mut self, object: Option<&ObservedObject>, version: &str) {
        if self.source.name().is_none() {
            return;
        }
        let at = self.source.recorder.now();
        let last = self.lock.take();
        self.lock = object.and_then(|object| LockRecord::from_object(at, &object.0, None));
        let deleted = || Some(LockRecord { at, version: version.parse().ok()?, holder: "".into(), ..last? });
        if let Some(record) = self.lock.clone().or_else(deleted) {
            self.source.recorder.record(Event::Lock(record));
        }
    }

    fn record(&self, seen: Seen) {
        self.source.record(match &self.known {
            Some(Ok(versions)) if self.source.is_counted() => Seen::Count(versions.len() as u64),
            _ => seen,
        });
    }
}
