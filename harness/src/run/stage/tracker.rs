//! Follows every change of one subject.
//!
//! A new list would fold several changes into one, and hide an object that came and went. So a tracker keeps one watch
//! through all orders, and uses a list only to learn how far that watch must get. If the watch ends, it goes on from the
//! last version that it saw. Only if the server no longer has that version does it record a list, which tells the judge
//! that there is a gap.

use std::time::Duration;

use futures::StreamExt;
use kube::api::WatchEvent;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    paging::version_of,
    source::{Events, Order, POLL_EVERY, Source, Versions},
};
use crate::{
    client::{ApiError, Resource},
    history::Seen,
};

/// A watch that is further behind than this is given up.
const LAG_PATIENCE: Duration = Duration::from_secs(10);
/// A list cannot tell of an object that is gone again, so the watch is read for this long after it has caught up.
const DRAIN: Duration = Duration::from_millis(10);
/// They keep the version to go on from recent while nothing changes.
const BOOKMARKS: (&str, &str) = ("allowWatchBookmarks", "true");

pub struct Tracker {
    source: Source,
    /// The last order that it carried out.
    done: watch::Sender<u64>,
    position: Option<Position>,
    events: Option<Events>,
    /// Why the history is behind, if it says that it is.
    trouble: Option<Seen>,
}

/// How far the history has got.
struct Position {
    resource: Resource,
    version: String,
    objects: Versions,
}

/// What came of reading the watch.
#[derive(PartialEq, Eq)]
enum Read {
    Event,
    End,
    Error,
}

impl Tracker {
    pub fn new(source: Source, done: watch::Sender<u64>) -> Self {
        Self { source, done, position: None, events: None, trouble: None }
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
        let caught_up = match self.source.hindrance(&order) {
            Some(reason) => Err(Seen::Blind(reason)),
            None => self.catch_up().await.map_err(|error| self.source.unreadable(&error)),
        };
        if let Err(trouble) = caught_up {
            self.report(trouble);
        }
        self.done.send_replace(order.number);
        self.read_to_end().await;
        sleep(POLL_EVERY).await;
    }

    /// Brings the history up to now: by the watch if that can be, and else by a list.
    async fn catch_up(&mut self) -> Result<(), ApiError> {
        if self.events.is_none() {
            self.resume().await?;
        }
        if self.events.is_some() {
            let wanted = self.source.list().await?.versions();
            let _ = timeout(LAG_PATIENCE, self.read_until(&wanted)).await;
            let is_level = self.is_at(&wanted);
            let _ = timeout(DRAIN, self.read_to_end()).await;
            if is_level && self.events.is_some() {
                if self.trouble.take().is_some() {
                    self.source.record(Seen::Resumed);
                }
                return Ok(());
            }
            self.lose_watch();
        }
        let listing = self.source.list().await?;
        self.events = Some(self.open(&listing.resource, &listing.version, &[BOOKMARKS]).await?);
        let objects = listing.versions();
        self.position = Some(Position { resource: listing.resource, version: listing.version, objects });
        self.trouble = None;
        self.source.record(Seen::Listed(listing.objects));
        Ok(())
    }

    /// Opens the watch again where it ended, if the server can still tell what came after that.
    async fn resume(&mut self) -> Result<(), ApiError> {
        // A server accepts any version, and only then sends an error. So the proof is a short watch that ends without one.
        let Some(Position { resource, version, .. }) = &self.position else { return Ok(()) };
        let (resource, version) = (resource.clone(), version.clone());
        let mut trial = self.open(&resource, &version, &[("timeoutSeconds", "1")]).await?;
        let read_trial = async {
            loop {
                match self.take(trial.next().await) {
                    Read::Event => {}
                    last => break last,
                }
            }
        };
        let went_through = timeout(LAG_PATIENCE, read_trial).await == Ok(Read::End);
        if let Some(version) = self.position.as_ref().filter(|_| went_through).map(|now| now.version.clone()) {
            self.events = Some(self.open(&resource, &version, &[BOOKMARKS]).await?);
        }
        Ok(())
    }

    /// It takes `&mut self` because a stream cannot be shared among threads.
    async fn open(&mut self, resource: &Resource, version: &str, more: &[(&str, &str)]) -> Result<Events, ApiError> {
        let opening = timeout(LAG_PATIENCE, self.source.watch(resource, version, more));
        opening.await.unwrap_or(Err(ApiError::Silent(LAG_PATIENCE)))
    }

    fn is_at(&self, wanted: &Versions) -> bool {
        self.position.as_ref().is_some_and(|position| position.objects == *wanted)
    }

    async fn read_until(&mut self, wanted: &Versions) {
        while !self.is_at(wanted) && self.read_one().await {}
    }

    async fn read_to_end(&mut self) {
        while self.read_one().await {}
    }

    /// Whether the watch goes on.
    async fn read_one(&mut self) -> bool {
        let Some(events) = &mut self.events else { return false };
        let event = events.next().await;
        let goes_on = self.take(event) == Read::Event;
        if !goes_on {
            self.lose_watch();
        }
        goes_on
    }

    fn take(&mut self, event: Option<Result<WatchEvent<serde_json::Value>, ApiError>>) -> Read {
        let Some(position) = &mut self.position else { return Read::Error };
        let (object, exists) = match event {
            Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object))) => (object, true),
            Some(Ok(WatchEvent::Deleted(object))) => (object, false),
            Some(Ok(WatchEvent::Bookmark(bookmark))) => {
                position.version = bookmark.metadata.resource_version;
                return Read::Event;
            }
            Some(Ok(WatchEvent::Error(_)) | Err(_)) => return Read::Error,
            None => return Read::End,
        };
        position.version = version_of(&object);
        match self.source.tidy(object, &position.resource) {
            Some(object) if exists => {
                position.objects.insert(object.name().into(), position.version.clone());
                self.source.record(Seen::Changed(object));
            }
            Some(object) => {
                position.objects.remove(object.name());
                self.source.record(Seen::Deleted(object.name().into()));
            }
            None => {}
        }
        Read::Event
    }

    fn lose_watch(&mut self) {
        self.events = None;
        if self.trouble.is_none() {
            self.report(Seen::Blind("the watch had broken off".into()));
        }
    }

    fn report(&mut self, trouble: Seen) {
        if self.trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            self.source.record(trouble);
        }
    }
}
