//! Which of the scenarios found are run.

use std::{path::PathBuf, str::FromStr};

use regex::Regex;

use super::Options;
use crate::{
    report::{Launcher, Part, Whole},
    scenario::{Scenario, ScenarioError, discover},
};

/// Marks a scenario that is too slow to run unasked.
pub const NIGHTLY: &str = "nightly";

/// One of several parts, as in `2/3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

/// A text that is no [`Shard`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not I/N with I from 1 to N, as in 2/3")]
pub struct BadShard(String);

impl FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Self, BadShard> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index @ 1.., count)) if index <= count => Ok(Self { index: index - 1, count }),
            _ => Err(BadShard(text.into())),
        }
    }
}

impl Shard {
    /// Keeps every Nth in the order of names, so the parts are even and do not depend on paths or their order.
    pub fn take(self, scenarios: &mut Vec<Scenario>, command: Launcher, options: &Options) -> Part {
        let mut names: Vec<String> = scenarios.iter().map(|scenario| scenario.name().into()).collect();
        names.sort();
        let position = |name: &str| names.partition_point(|other| other.as_str() < name);
        scenarios.retain(|scenario| position(scenario.name()) % self.count == self.index);
        let provider = options.provider.map(|provider| provider.to_string());
        let whole =
            Whole { shards: self.count, command, provider, kubernetes: options.kubernetes.clone(), scenarios: names };
        Part { shard: self.index + 1, of: whole }
    }
}

/// The scenarios that the user asked for.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub paths: Vec<PathBuf>,
    pub filter: Option<Regex>,
    /// A scenario needs one of them, if any is given.
    pub tags: Vec<String>,
}

/// What a [`Selection`] found.
#[derive(Debug, Default)]
pub struct Selected {
    pub chosen: Vec<Scenario>,
    /// Those in a folder that were left out for being `nightly`.
    pub nightly: Vec<Scenario>,
}

impl Selection {
    /// A `nightly` scenario is chosen only by its file's name, by a filter, or by that tag.
    pub fn find(&self) -> Result<Selected, ScenarioError> {
        let mut selected = Selected::default();
        let mut seen = Vec::new();
        for path in &self.paths {
            for scenario in discover(path)? {
                let tags = scenario.document()?.tags;
                let identity = (scenario.file().and_then(|file| file.canonicalize().ok()), scenario.name().to_owned());
                let wanted = self.filter.as_ref().is_none_or(|filter| filter.is_match(scenario.name()))
                    && (self.tags.is_empty() || self.tags.iter().any(|tag| tags.contains(tag)));
                // Paths may overlap. Two of one name in one path are left for the check on names.
                if !wanted || seen.iter().any(|(earlier, other)| *earlier != path && *other == identity) {
                    continue;
                }
                seen.push((path, identity));
                let asked = !path.is_dir() || self.filter.is_some() || self.tags.iter().any(|tag| tag == NIGHTLY);
                let waits = !asked && tags.iter().any(|tag| tag == NIGHTLY);
                if waits { &mut selected.nightly } else { &mut selected.chosen }.push(scenario);
            }
        }
        Ok(selected)
    }
}
