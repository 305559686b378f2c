//! Objects in memory, and the changes that watches replay.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::{ResourceExt, api::DynamicObject};

/// The objects that a request is about.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Scope {
    fn has(&self, object: &DynamicObject) -> bool {
        let fits = |wanted: &Option<String>, found| wanted.is_none() || wanted == found;
        fits(&self.namespace, &object.metadata.namespace) && fits(&self.name, &object.metadata.name)
    }
}

/// A watch event.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
pub enum Change {
    Added(DynamicObject),
    Modified(DynamicObject),
    Deleted(DynamicObject),
}

pub struct Store {
    objects: BTreeMap<(Option<String>, String), DynamicObject>,
    /// The version at start-up. It comes from the clock, so that versions of an earlier process are too old.
    first_version: u64,
    /// Each raised the version by one.
    changes: Vec<Change>,
}

impl Store {
    pub fn new() -> Self {
        let first_version = Timestamp::now().as_microsecond().unsigned_abs();
        Self { objects: BTreeMap::new(), first_version, changes: Vec::new() }
    }

    pub fn version(&self) -> u64 {
        self.first_version + self.changes.len() as u64
    }

    pub fn list(&self, scope: &Scope) -> Vec<DynamicObject> {
        self.objects.values().filter(|object| scope.has(object)).cloned().collect()
    }

    /// What happened after `version`, or `None` if that is from before this process.
    pub fn changes_after(&self, version: u64, scope: &Scope) -> Option<Vec<Change>> {
        let changes = self.changes.get(usize::try_from(version.checked_sub(self.first_version)?).ok()?..)?;
        let in_scope = |change: &&Change| {
            let (Change::Added(object) | Change::Modified(object) | Change::Deleted(object)) = change;
            scope.has(object)
        };
        Some(changes.iter().filter(in_scope).cloned().collect())
    }

    pub fn put(&mut self, object: DynamicObject) -> DynamicObject {
        let object = self.at_next_version(object);
        let replaced = self.objects.insert((object.namespace(), object.name_any()), object.clone());
        self.changes.push(if replaced.is_some() { Change::Modified } else { Change::Added }(object.clone()));
        object
    }

    pub fn remove(&mut self, object: DynamicObject) -> DynamicObject {
        let object = self.at_next_version(object);
        self.objects.remove(&(object.namespace(), object.name_any()));
        self.changes.push(Change::Deleted(object.clone()));
        object
    }

    fn at_next_version(&self, mut object: DynamicObject) -> DynamicObject {
        object.metadata.resource_version = Some((self.version() + 1).to_string());
        object
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::image_streams;

    #[test]
    fn a_watch_gets_the_later_changes_in_its_scope_or_is_too_old() {
        let stream = |namespace| DynamicObject::new("app", &image_streams::resource()).within(namespace);
        let mut store = Store::new();
        let start = store.version();
        store.put(stream("a"));
        store.put(stream("b"));
        store.remove(stream("a"));

        let scope = Scope { namespace: Some("a".into()), name: None };
        assert!(matches!(store.changes_after(start, &scope).unwrap()[..], [Change::Added(_), Change::Deleted(_)]));
        assert!(matches!(store.changes_after(start + 1, &scope).unwrap()[..], [Change::Deleted(_)]));
        assert!(store.changes_after(start - 1, &scope).is_none());
        assert_eq!(store.list(&Scope::default()).len(), 1);
    }
}
