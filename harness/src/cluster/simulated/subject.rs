//! The names of the objects that the simulation looks at.

use kube::{Resource, ResourceExt};

/// The kinds that are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Pod,
    Secret,
    ConfigMap,
    Claim,
    Volume,
    Class,
    Service,
}

/// An object, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Kind {
    /// The subject that `object` is.
    pub fn of(self, object: &impl Resource) -> Subject {
        Subject { kind: self, namespace: object.namespace(), name: object.name_any() }
    }

    /// The one of this name in the namespace of `neighbour`.
    pub fn beside(self, neighbour: &impl Resource, name: &str) -> Subject {
        Subject { kind: self, namespace: neighbour.namespace(), name: name.into() }
    }

    /// The one of this name, for a kind that has no namespace.
    pub fn named(self, name: &str) -> Subject {
        Subject { kind: self, namespace: None, name: name.into() }
    }
}
