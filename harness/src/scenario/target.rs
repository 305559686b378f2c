//! The processes that a step acts on, or that a check is about: a name, and which of its replicas.

use std::{fmt, str::FromStr};

use super::scalar::{ScalarError, scalar};
use crate::history::Replica;

/// A component, an operator, or one of an operator's replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub name: String,
    pub which: Which,
}

/// Which replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    All,
    Index(u16),
    Leader,
}

impl Target {
    /// Whether it names `replica`. Only steps may say `NAME/leader`, and they find the replica first.
    pub fn covers(&self, replica: &Replica) -> bool {
        *replica.name == *self.name && (self.which == Which::All || self.which == Which::Index(replica.index))
    }
}

impl FromStr for Target {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        let wrong = |_| ScalarError::Target(text.into());
        let (name, which) = match text.split_once('/') {
            None => (text, Which::All),
            Some((name, "leader")) => (name, Which::Leader),
            Some((name, index)) => (name, Which::Index(index.parse().map_err(wrong)?)),
        };
        Ok(Self { name: name.into(), which })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.which {
            Which::All => f.write_str(&self.name),
            Which::Index(index) => write!(f, "{}/{index}", self.name),
            Which::Leader => write!(f, "{}/leader", self.name),
        }
    }
}

scalar!(Target, "A component, an operator, NAME/0 or NAME/leader");
