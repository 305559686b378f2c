//! The versions of one leader-election lock, from the proxy's records and the harness's own.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    history::{Change, History, LockKind, Name, Replica, Request, Time},
    scenario::LeaseCheck,
};

/// One version of a lock.
#[derive(Clone, Debug)]
pub struct LockVersion {
    pub at: Time,
    /// Empty while nobody holds it.
    pub identity: Name,
    pub renewed: i64,
    /// The replica behind `identity`, and when it last wrote the lock.
    pub owner: Option<(Replica, Time)>,
}

impl LockVersion {
    /// The holder, as a message names it.
    pub fn holder(&self) -> String {
        match &self.owner {
            Some((replica, _)) => replica.to_string(),
            None if self.identity.is_empty() => "nobody".into(),
            None => format!("`{}`", self.identity),
        }
    }
}

/// The versions of a lock, oldest first.
#[derive(Debug)]
pub struct LockHistory<'a> {
    history: &'a History,
    pub versions: Vec<LockVersion>,
}

impl<'a> LockHistory<'a> {
    /// The lock of this kind and `namespace/name`.
    pub fn new(history: &'a History, kind: LockKind, lock: &str) -> Self {
        let mut merged = BTreeMap::new();
        for record in history.locks.iter().filter(|record| record.kind == kind && *record.lock == *lock) {
            let first = merged.entry(record.version).or_insert_with(|| record.clone());
            first.at = first.at.min(record.at);
            first.writer = first.writer.take().or_else(|| record.writer.clone());
        }
        let mut versions: Vec<LockVersion> = Vec::new();
        for record in merged.into_values() {
            let inherited =
                versions.last().filter(|last| last.identity == record.holder).and_then(|last| last.owner.clone());
            let owner =
                record.writer.map(|writer| (writer, record.at)).or(inherited).filter(|_| !record.holder.is_empty());
            versions.push(LockVersion { at: record.at, identity: record.holder, renewed: record.renewed, owner });
        }
        // A version existed no later than the one after it was seen.
        for index in (1..versions.len()).rev() {
            versions[index - 1].at = versions[index - 1].at.min(versions[index].at);
        }
        Self { history, versions }
    }

    /// The version in force at `at`.
    pub fn at(&self, at: Time) -> Option<&LockVersion> {
        self.versions[..self.versions.partition_point(|version| version.at <= at)].last()
    }

    /// The replica that holds the lock at `at`. A new process does not inherit its forerunner's claim.
    pub fn leader(&self, at: Time) -> Option<&Replica> {
        let (replica, claimed) = self.at(at)?.owner.as_ref()?;
        let mut since = self
            .history
            .processes
            .iter()
            .filter(|event| event.replica == *replica && event.at > *claimed && event.at <= at);
        (!since.any(|event| matches!(event.change, Change::Started | Change::Restarted))).then_some(replica)
    }
}

/// The clients that held the lock of `check`, or asked about it.
pub fn contenders<'a>(check: &LeaseCheck, lock: &'a LockHistory<'_>, history: &'a History) -> BTreeSet<&'a Name> {
    let holders = lock.versions.iter().filter_map(|version| Some(&version.owner.as_ref()?.0.name));
    let about_lock = |request: &&Request| {
        *request.resource == *check.lock_kind.resource()
            && *request.namespace == *check.lock.namespace
            && *request.name == *check.lock.name
    };
    holders.chain(history.requests.iter().filter(about_lock).map(|request| &request.client)).collect()
}
