//! Which run a history belongs to, and which programs took part in it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `provider` of a history that was made from audit logs.
pub const AUDIT_LOG: &str = "audit log";

/// Which run a history belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    /// The version of the file format.
    pub format: u32,
    /// The scenario's name.
    pub scenario: String,
    pub description: Option<String>,
    pub reference: Option<String>,
    /// The scenario's path, as the user gave it.
    pub file: Option<String>,
    /// The vars in force.
    pub vars: IndexMap<String, Value>,
    /// Which side of a `verify` this is.
    pub side: Option<Side>,
    /// The checks that `verify.fails` names.
    pub fails: Vec<String>,
    /// Which of several runs of the same thing this is, from 0.
    pub round: u32,
    /// `local`, `kind` or `existing`.
    pub provider: String,
    /// The command line that repeats it, if one began it.
    pub command: Option<String>,
    /// The wall-clock time of the start of the run.
    pub started: jiff::Timestamp,
}

/// A side of a `verify`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The bad build.
    Before,
    /// The good build.
    After,
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Before => "before",
            Self::After => "after",
        })
    }
}

/// A program or image that took part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Software {
    /// The component or operator.
    pub name: String,
    /// Its version, image reference or file name.
    pub version: String,
    /// `sha256:…` of the binary or image.
    pub digest: Option<String>,
}
