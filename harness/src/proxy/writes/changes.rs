//! Names the fields that a write changed.
//!
//! Names are only in JSON. If the client writes in JSON, both versions have usually just passed through, and are
//! compared at once. Otherwise an [`Inquiry`] lists the object as it was at the write's resourceVersion, and at the one
//! before. Those lists are exact whatever has been written since, so the client need not wait for them, and the answer
//! amends its reply in the history.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tokio::sync::Semaphore;

use super::{fingerprint::Fingerprint, paths};
use crate::history::{Detail, Event, Name, Recorder, Reply, RequestId};
use crate::proxy::{
    sync::lock,
    upstream::{Admin, Collection},
};

/// Between this many bytes of recent versions and twice as many are kept.
const KEPT_BYTES: usize = 1 << 20;

/// Few, so that the apiserver has its time for the clients.
const INQUIRIES_AT_ONCE: usize = 2;

/// While this many inquiries wait, further writes go unnamed.
const MOST_INQUIRIES: usize = 1000;

/// An object, in one API version.
#[derive(Clone)]
pub struct Address {
    pub collection: Collection,
    pub name: Name,
}

impl Address {
    fn key(&self, version: u64) -> (Fingerprint, u64) {
        (Fingerprint::of_parts(&[self.collection.as_str(), &self.name]), version)
    }
}

/// Recent versions of objects, in JSON.
#[derive(Default)]
struct Versions {
    recent: HashMap<(Fingerprint, u64), Arc<[u8]>>,
    recent_bytes: usize,
    older: HashMap<(Fingerprint, u64), Arc<[u8]>>,
}

/// Names the changes of all writes.
pub struct Changes {
    admin: Arc<Admin>,
    recorder: Recorder,
    versions: Mutex<Versions>,
    places: Semaphore,
    turns: Semaphore,
}

impl Changes {
    /// `admin` makes the inquiries.
    pub fn new(admin: Arc<Admin>, recorder: Recorder) -> Self {
        let places = Semaphore::new(MOST_INQUIRIES);
        Self { admin, recorder, versions: Mutex::default(), places, turns: Semaphore::new(INQUIRIES_AT_ONCE) }
    }

    /// Keeps a whole object in JSON for a while, since the next write may start from it.
    pub fn keep(&self, object: &Address, version: u64, json: &[u8]) {
        let key = object.key(version);
        let mut versions = lock(&self.versions);
        if versions.recent_bytes >= KEPT_BYTES {
            *versions = Versions { older: std::mem::take(&mut versions.recent), ..Versions::default() };
        }
        versions.recent_bytes += json.len();
        versions.recent.insert(key, json.into());
    }

    /// The fields in which `after` differs from the version `previous`, if that is still kept.
    pub fn since(&self, object: &Address, previous: u64, after: &Value) -> Option<Vec<Name>> {
        let key = object.key(previous);
        let before = {
            let versions = lock(&self.versions);
            versions.recent.get(&key).or(versions.older.get(&key))?.clone()
        };
        Some(self.between(&serde_json::from_slice(&before).ok()?, after))
    }

    fn between(&self, before: &Value, after: &Value) -> Vec<Name> {
        let fit_to_keep = |path: &String| {
            let path: String = self.recorder.redact(path).chars().take(paths::LONGEST_PATH).collect();
            Name::from(path.as_str())
        };
        paths::changed(before, after).iter().map(fit_to_keep).collect()
    }
}

/// A write whose changes only the server can name.
pub struct Inquiry {
    pub(super) changes: Arc<Changes>,
    pub(super) object: Address,
    pub(super) previous: u64,
    pub(super) version: u64,
}

impl Inquiry {
    /// Asks the server, and amends the reply to `request` once that is `recorded` for the last time.
    pub async fn pursue(self, request: RequestId, recorded: impl Future<Output = ()>) {
        let Changes { recorder, places, .. } = &*self.changes;
        let Ok(place) = places.try_acquire() else { return };
        let Some((kind, changed)) = self.ask().await else { return };
        drop(place);
        recorded.await;
        recorder.read_and_record(|history| {
            let reply = history.requests.get(request.0).and_then(|request| request.reply.as_ref());
            let amended = reply.filter(|_| history.end.is_none()).map(|reply| {
                let detail = Detail { kind, changed, ..reply.detail.as_deref().cloned().unwrap_or_default() };
                Event::Reply { request, reply: Reply { detail: Some(detail.shared()), ..reply.clone() } }
            });
            ((), amended)
        });
    }

    /// The object's kind, and the fields that changed.
    async fn ask(&self) -> Option<(Name, Vec<Name>)> {
        let Self { changes, object, previous, version } = self;
        let _turn = changes.turns.acquire().await.ok()?;
        let list_at = |version| changes.admin.list_at(&object.collection, &object.name, version);
        let listing = list_at(*version).await?;
        // An aggregated server may ignore the version that was asked for.
        let after = listing.items.first().filter(|after| version_of(after) == Some(*version))?;
        changes.keep(object, *version, after.to_string().as_bytes());
        let changed = match changes.since(object, *previous, after) {
            Some(changed) => changed,
            // `previous` itself may be so old that the store has compacted it.
            None => changes.between(list_at(version.checked_sub(1)?).await?.items.first()?, after),
        };
        Some((listing.kind.strip_suffix("List").unwrap_or_default().into(), changed))
    }
}

fn version_of(object: &Value) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}
