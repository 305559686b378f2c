//! Bulk loads.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    ObjectSource, Size,
    shapes::{OneOrMany, Text},
};

/// Many objects at once.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenPopulate")]
#[schemars(with = "WrittenPopulate")]
pub enum Populate {
    /// `template` is as the scenario wrote it, since `$(i)` differs for each object; see `Plan::blueprint`.
    Template {
        template: Value,
        count: u64,
        namespaces: Option<Namespaces>,
    },
    Csvs(Csvs),
}

/// Generated ClusterServiceVersions, copied over namespaces as OLM does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Csvs {
    /// How many in all, copies included.
    pub count: u64,
    /// The namespaces to copy them over.
    pub namespaces: Option<Namespaces>,
    /// The size of each, as JSON.
    pub size: Option<Size>,
}

/// A number of namespaces to make, or their names.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "OneOrMany<String>")]
#[schemars(with = "OneOrMany<Text>")]
pub enum Namespaces {
    Generated(u32),
    Named(Vec<String>),
}

impl TryFrom<OneOrMany<String>> for Namespaces {
    type Error = &'static str;

    fn try_from(written: OneOrMany<String>) -> Result<Self, Self::Error> {
        match written.items.first().filter(|_| !written.is_list).and_then(|text| text.parse::<f64>().ok()) {
            None if !written.items.iter().all(|name| is_namespace_name(name)) => {
                Err("a namespace's name has up to 63 lower-case letters, digits and inner dashes")
            }
            None if written.items.iter().collect::<HashSet<_>>().len() < written.items.len() => {
                Err("a namespace is named twice")
            }
            None if !written.items.is_empty() => Ok(Self::Named(written.items)),
            Some(count @ 1.0..=100_000.0) if count.fract() == 0.0 => Ok(Self::Generated(count as u32)),
            _ => Err("give a number from 1 to 100000, or a list of names"),
        }
    }
}

fn is_namespace_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len()) && name.chars().all(allowed) && name.trim_matches('-') == name
}

/// Many objects, fast: `template` with `count`, or `csvs`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenPopulate {
    /// An object, or the path of one.
    #[schemars(with = "Option<ObjectSource>")]
    template: Option<Value>,
    /// How many in all.
    count: Option<u64>,
    /// The namespaces to spread them over.
    namespaces: Option<Namespaces>,
    /// Generates ClusterServiceVersions.
    csvs: Option<Csvs>,
}

impl TryFrom<WrittenPopulate> for Populate {
    type Error = &'static str;

    fn try_from(written: WrittenPopulate) -> Result<Self, Self::Error> {
        match written {
            WrittenPopulate { template: Some(template), count: Some(count), namespaces, csvs: None } => {
                Ok(Self::Template { template, count, namespaces })
            }
            WrittenPopulate { template: None, count: None, namespaces: None, csvs: Some(csvs) } => Ok(Self::Csvs(csvs)),
            _ => Err("give either {template, count, namespaces} or {csvs: {count, namespaces, size}}"),
        }
    }
}
