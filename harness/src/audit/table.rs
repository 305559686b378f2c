//! Requests counted by the columns that were asked for.

use std::{
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    str::FromStr,
};

use super::{
    log::Call,
    recent::FastMap,
    store::{Action, Caller, Stage},
};
use crate::{
    history::{Effect, Name},
    scenario::unknown,
};

/// A column to count by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    User,
    Agent,
    Verb,
    Group,
    Resource,
    Subresource,
    Namespace,
    Object,
    Code,
}

const NAMES: [(&str, Key); 9] = [
    ("user", Key::User),
    ("agent", Key::Agent),
    ("verb", Key::Verb),
    ("group", Key::Group),
    ("resource", Key::Resource),
    ("subresource", Key::Subresource),
    ("namespace", Key::Namespace),
    ("object", Key::Object),
    ("code", Key::Code),
];

/// A text that names no [`Key`].
#[derive(Debug, thiserror::Error)]
#[error("{}", unknown("column", .0, NAMES.map(|(name, _)| name)))]
pub struct UnknownKey(String);

impl FromStr for Key {
    type Err = UnknownKey;

    fn from_str(text: &str) -> Result<Self, UnknownKey> {
        let wanted = if text == "client" { "user" } else { text.trim() };
        let known = NAMES.iter().find(|(name, _)| *name == wanted);
        known.map(|(_, key)| *key).ok_or_else(|| UnknownKey(text.into()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(_, key)| key == self).map_or("", |(name, _)| name))
    }
}

/// All that a row can be told by.
pub struct Fields<'a> {
    pub caller: &'a Caller,
    pub action: &'a Action,
    pub namespace: &'a str,
    pub name: &'a str,
    /// 0 if there is none.
    pub code: u16,
}

/// `namespace/name`, `name`, or nothing if there is no name.
pub fn object_name(namespace: &str, name: &str) -> String {
    if namespace.is_empty() || name.is_empty() { name.into() } else { format!("{namespace}/{name}") }
}

impl Fields<'_> {
    /// The text of a column other than `code`. That of `object` lacks its namespace.
    #[inline]
    fn text(&self, key: Key) -> &str {
        match key {
            Key::User => &self.caller.user,
            Key::Agent => &self.caller.agent,
            Key::Verb => &self.action.word,
            Key::Group => &self.action.group,
            Key::Resource => &self.action.resource,
            Key::Subresource => &self.action.subresource,
            Key::Namespace => self.namespace,
            Key::Object => self.name,
            Key::Code => "",
        }
    }

    #[inline]
    fn hash(&self, key: Key, hasher: &mut impl Hasher) {
        match key {
            Key::Code => self.code.hash(hasher),
            Key::Object if !self.name.is_empty() => (self.namespace, self.name).hash(hasher),
            _ => self.text(key).hash(hasher),
        }
    }

    fn cell(&self, key: Key) -> Name {
        match key {
            Key::Code if self.code != 0 => self.code.to_string().as_str().into(),
            Key::Object => object_name(self.namespace, self.name).as_str().into(),
            _ => self.text(key).into(),
        }
    }
}

/// The figures of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub requests: u64,
    /// Requests whose end is not in the log.
    pub open: u64,
    /// Accepted updates and patches that are known to have changed nothing, and those of which that is not known.
    pub noops: u64,
    pub undecided: u64,
    /// From metrics: replies that were broken off, and requests that the server ended to protect itself.
    pub aborted: u64,
    pub terminated: u64,
}

impl Counts {
    /// The no-ops that are certain. Never 0 if there may be some.
    pub fn noop(&self) -> Option<u64> {
        (self.noops > 0 || self.undecided == 0).then_some(self.noops)
    }
}

/// The requests that agree in every column.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub cells: Vec<Name>,
    pub counts: Counts,
}

/// A finished table, with the busiest row first.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub by: Vec<Key>,
    pub rows: Vec<Row>,
}

/// A table being counted.
pub struct Table {
    by: Vec<Key>,
    rows: FastMap<u64, Row>,
}

impl Table {
    pub fn new(keys: &[Key]) -> Self {
        let firsts = keys.iter().enumerate().filter(|(index, key)| !keys[..*index].contains(key));
        Self { by: firsts.map(|(_, key)| *key).collect(), rows: FastMap::default() }
    }

    #[inline]
    pub fn counts(&mut self, fields: &Fields<'_>) -> &mut Counts {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        self.by.iter().for_each(|key| fields.hash(*key, &mut hasher));
        let new = || Row { cells: self.by.iter().map(|key| fields.cell(*key)).collect(), counts: Counts::default() };
        &mut self.rows.entry(hasher.finish()).or_insert_with(new).counts
    }

    #[inline]
    pub fn add(&mut self, call: &Call<'_>) {
        let Call { caller, action, namespace, name, head, .. } = call;
        let counts = self.counts(&Fields { caller, action, namespace, name, code: head.code });
        counts.requests += 1;
        counts.open += u64::from(head.stage < Stage::Complete);
        counts.noops += u64::from(call.effect == Some(Effect::Noop));
        counts.undecided += u64::from(call.is_undecided());
    }

    pub fn finish(self) -> Rows {
        let mut rows: Vec<Row> = self.rows.into_values().collect();
        rows.sort_unstable_by(|a, b| b.counts.requests.cmp(&a.counts.requests).then_with(|| a.cells.cmp(&b.cells)));
        Rows { by: self.by, rows }
    }
}
