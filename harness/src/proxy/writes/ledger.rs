//! Works out what a write did, from the versions of its object before and after, and from the writes that raced it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::watch;

use super::fingerprint::Fingerprint;
use crate::{history::Effect, proxy::sync::lock};

/// Between this many and twice as many objects are remembered.
const REMEMBERED: usize = 10_000;

/// How long a reply is held back to learn how the writes that raced it ended.
const RIVAL_PATIENCE: Duration = Duration::from_millis(250);

/// Names an object.
pub type Key = Fingerprint;

/// One version of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub version: u64,
    /// Names the API version and encoding in which it was seen. Contents compare only within one view.
    pub view: Fingerprint,
    /// `None` if the view leaves parts of the object out.
    pub content: Option<Fingerprint>,
    /// Nothing in its metadata holds up its deletion.
    pub released: bool,
}

impl Snapshot {
    fn same_content(&self, other: &Self) -> Option<bool> {
        (self.view == other.view).then_some(self.content? == other.content?)
    }
}

/// How a write ended.
#[derive(Clone, Copy, Debug)]
pub enum Landing {
    /// It has not, or nobody saw how.
    Unseen,
    Refused,
    Stored(Snapshot),
}

/// The latest known version of objects, and the writes under way.
#[derive(Default)]
pub struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    recent: HashMap<Key, Snapshot>,
    older: HashMap<Key, Snapshot>,
    flying: HashMap<Key, Vec<Arc<Progress>>>,
}

struct Progress {
    landing: watch::Sender<Landing>,
    rivals: Mutex<Vec<watch::Receiver<Landing>>>,
}

/// A write under way.
pub struct Flight<'a> {
    ledger: &'a Ledger,
    key: Key,
    progress: Arc<Progress>,
    /// A version that the object had before this write was sent.
    pub before: Option<Snapshot>,
}

impl Ledger {
    /// Notes that a write of an object begins.
    pub fn begin(&self, key: Key) -> Flight<'_> {
        let mut books = lock(&self.0);
        let before = books.recent.get(&key).or(books.older.get(&key)).copied();
        let flying = books.flying.entry(key).or_default();
        let rivals = flying.iter().map(|rival| rival.landing.subscribe()).collect();
        let progress = Arc::new(Progress { landing: watch::Sender::new(Landing::Unseen), rivals: Mutex::new(rivals) });
        flying.iter().for_each(|rival| lock(&rival.rivals).push(progress.landing.subscribe()));
        flying.push(progress.clone());
        Flight { ledger: self, key, progress, before }
    }
}

impl Flight<'_> {
    /// Notes how the write ended.
    pub fn land(&self, landing: Landing) {
        if let Landing::Stored(snapshot) = landing {
            let mut books = lock(&self.ledger.0);
            if books.recent.len() >= REMEMBERED {
                books.older = std::mem::take(&mut books.recent);
            }
            books.recent.insert(self.key, snapshot);
        }
        self.progress.landing.send_replace(landing);
    }

    /// What the write did, given that it left the object as `after`. Moves `before` on to a rival's version, if that
    /// came between.
    pub async fn effect(&mut self, precondition: Option<u64>, after: &Snapshot) -> Effect {
        if let Some(previous) = precondition {
            return compare(previous, self.before.filter(|before| before.version == previous), after);
        }
        let Some(mut before) = self.before else { return Effect::Unknown };
        if before.version != after.version {
            // The new version may be a rival's work, and this write a no-op on top of it.
            let Ok(rivals) = tokio::time::timeout(RIVAL_PATIENCE, self.rivals()).await else { return Effect::Unknown };
            for rival in rivals {
                match rival {
                    Landing::Unseen => return Effect::Unknown,
                    Landing::Stored(rival) if rival.version == after.version => return Effect::Unknown,
                    Landing::Stored(rival) if (before.version..after.version).contains(&rival.version) => {
                        before = if rival.version == before.version { before } else { rival };
                    }
                    Landing::Stored(_) | Landing::Refused => {}
                }
            }
        }
        self.before = Some(before);
        compare(before.version, Some(before), after)
    }

    async fn rivals(&self) -> Vec<Landing> {
        let rivals = std::mem::take(&mut *lock(&self.progress.rivals));
        let landings = rivals.into_iter().map(|mut rival| async move {
            rival.wait_for(|landing| !matches!(landing, Landing::Unseen)).await.map_or(Landing::Unseen, |seen| *seen)
        });
        futures::future::join_all(landings).await
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut books = lock(&self.ledger.0);
        let flying = books.flying.entry(self.key).or_default();
        flying.retain(|progress| !Arc::ptr_eq(progress, &self.progress));
        if flying.is_empty() {
            books.flying.remove(&self.key);
        }
    }
}

fn compare(previous: u64, before: Option<Snapshot>, after: &Snapshot) -> Effect {
    let same_content = before.and_then(|before| before.same_content(after));
    match (previous == after.version, same_content) {
        // The write that removes the last finalizer deletes the object, and is answered with the old version.
        (true, None | Some(false)) if after.released => Effect::Changed,
        (true, _) => Effect::Noop,
        (false, Some(true)) => Effect::TimestampsOnly,
        (false, Some(false)) => Effect::Changed,
        (false, None) => Effect::NewVersion,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Fingerprint {
        Fingerprint::of_parts(&[name])
    }

    fn at(version: u64, content: &str) -> Snapshot {
        Snapshot { version, view: named("json"), content: Some(named(content)), released: false }
    }

    async fn effect(
        before: Option<Snapshot>,
        precondition: Option<u64>,
        rivals: &[Landing],
        after: Snapshot,
    ) -> Effect {
        let ledger = Ledger::default();
        let mut flight = ledger.begin(named("object"));
        flight.before = before;
        rivals.iter().for_each(|landing| ledger.begin(named("object")).land(*landing));
        ledger.begin(named("another object")).land(Landing::Stored(after));
        flight.effect(precondition, &after).await
    }

    #[tokio::test]
    async fn a_lone_write_is_judged_by_the_version_before_it() {
        let before = Some(at(5, "a"));
        assert_eq!(effect(before, None, &[], at(5, "a")).await, Effect::Noop);
        assert_eq!(effect(before, None, &[], at(6, "a")).await, Effect::TimestampsOnly);
        assert_eq!(effect(before, None, &[], at(6, "b")).await, Effect::Changed);
        assert_eq!(effect(before, None, &[], Snapshot { view: named("v2"), ..at(6, "a") }).await, Effect::NewVersion);
        assert_eq!(effect(before, None, &[], Snapshot { released: true, ..at(5, "b") }).await, Effect::Changed);
        assert_eq!(effect(None, None, &[], at(6, "a")).await, Effect::Unknown);
    }

    #[tokio::test]
    async fn a_precondition_outranks_a_stale_memory_and_any_rival() {
        let stale = Some(at(3, "a"));
        assert_eq!(effect(stale, Some(5), &[Landing::Unseen], at(5, "b")).await, Effect::Noop);
        assert_eq!(effect(stale, Some(5), &[Landing::Unseen], at(6, "a")).await, Effect::NewVersion);
    }

    #[tokio::test]
    async fn a_version_that_a_rival_may_have_made_is_not_claimed() {
        let (before, after) = (Some(at(5, "a")), at(7, "b"));
        for (rival, expected) in [
            (Landing::Stored(after), Effect::Unknown),
            (Landing::Unseen, Effect::Unknown),
            (Landing::Refused, Effect::Changed),
            (Landing::Stored(at(6, "b")), Effect::TimestampsOnly),
            (Landing::Stored(at(8, "b")), Effect::Changed),
        ] {
            assert_eq!(effect(before, None, &[rival], after).await, expected, "{rival:?}");
        }
    }

    #[test]
    fn memory_is_bounded_and_keeps_the_latest() {
        let (ledger, snapshot) = (Ledger::default(), at(1, "a"));
        let keys: Vec<_> = (0..=2 * REMEMBERED).map(|index| named(&index.to_string())).collect();
        keys.iter().for_each(|key| ledger.begin(*key).land(Landing::Stored(snapshot)));
        assert_eq!(ledger.begin(keys[0]).before, None);
        assert_eq!(ledger.begin(keys[REMEMBERED]).before, Some(snapshot));
        assert!(lock(&ledger.0).flying.is_empty());
    }
}
