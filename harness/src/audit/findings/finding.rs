//! One thing that looks wrong: who, what, how many, how fast and when.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::{burst::Growth, symptom::Symptom};
use crate::{
    audit::{
        clock::Stretch,
        figures::{self, per_second},
        log::Call,
        recent::FastMap,
        table::object_name,
    },
    history::Name,
};

/// How many users and objects a finding remembers, and how many a message names.
const REMEMBERED: usize = 1000;
const NAMED: usize = 3;

/// The bursts of one symptom that belong together.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub symptom: Symptom,
    pub users: BTreeSet<Name>,
    /// Empty if the requests went to several, or to none.
    pub resource: Name,
    objects: FastMap<u64, (String, u64)>,
    pub count: u64,
    pub during: Stretch,
    /// How much of that time the bursts took.
    active: Duration,
    gaps: u64,
}

impl Finding {
    pub fn new(symptom: Symptom, resource: Name, first: Growth) -> Self {
        let during = Stretch { to: first.during.from, ..first.during };
        let (users, objects) = Default::default();
        Self { symptom, users, resource, objects, count: 0, during, active: Duration::ZERO, gaps: 0 }
    }

    pub fn grow(&mut self, growth: Growth) {
        self.count += growth.count;
        self.gaps += growth.gaps;
        self.active += growth.during.to.since(growth.during.from.max(self.during.to));
        self.active += self.during.from.since(growth.during.from);
        self.during = self.during.join(Some(growth.during));
    }

    pub fn blame(&mut self, user: &Name) {
        if self.users.len() < REMEMBERED && !self.users.contains(user) {
            self.users.insert(user.clone());
        }
    }

    /// Counts `count` toward the object of `call`.
    pub fn locate(&mut self, call: &Call<'_>, count: u64) {
        if !call.name.is_empty() && (self.objects.len() < REMEMBERED || self.objects.contains_key(&call.object)) {
            self.objects.entry(call.object).or_insert_with(|| (object_name(call.namespace, call.name), 0)).1 += count;
        }
    }

    /// Whether `other` names every user and object that this does.
    pub fn lies_within(&self, other: &Self) -> bool {
        self.users.is_subset(&other.users) && self.objects.keys().all(|object| other.objects.contains_key(object))
    }

    /// The objects, the busiest first.
    fn objects(&self) -> Vec<&(String, u64)> {
        let mut objects: Vec<_> = self.objects.values().collect();
        objects.sort_by_key(|(name, count)| (std::cmp::Reverse(*count), name));
        objects
    }

    pub fn who(&self) -> String {
        let shown = |user: &Name| if user.is_empty() { "an unauthenticated client".into() } else { user.to_string() };
        let named: Vec<String> = self.users.iter().take(NAMED).map(shown).collect();
        match self.users.len() {
            2 => named.join(" and "),
            ..=NAMED => named.join(", "),
            all => format!("{} and {} more", named.join(", "), all - NAMED),
        }
    }

    pub fn what(&self) -> String {
        let did = self.symptom.phrase(self.count, if self.resource.is_empty() { "the API" } else { &self.resource });
        match &self.objects()[..] {
            [] => did,
            [(only, _)] => format!("{did}: {only}"),
            all => {
                let named: Vec<_> = all.iter().take(NAMED).map(|(name, count)| format!("{name} ({count})")).collect();
                format!("{did}: {}{}", named.join(", "), if all.len() > NAMED { ", …" } else { "" })
            }
        }
    }

    pub fn when(&self) -> String {
        match (per_second(self.gaps, self.active), self.during) {
            (Some(rate), Stretch { from, to }) => format!("{}/s from {from} to {to}", figures::rate(rate)),
            (None, Stretch { from, .. }) => format!("all at once, at {from}"),
        }
    }

    pub fn message(&self) -> String {
        format!("{} {}; {}.", self.who(), self.what(), self.when())
    }

    pub fn json(&self) -> Value {
        let objects = self.objects().into_iter().take(20).map(|(name, count)| json!({"object": name, "count": count}));
        json!({
            "kind": self.symptom.kind(),
            "message": self.message(),
            "users": self.users,
            "resource": self.resource,
            "objects": objects.collect::<Value>(),
            "count": self.count,
            "rate": per_second(self.gaps, self.active),
            "from": self.during.from,
            "to": self.during.to,
        })
    }
}
