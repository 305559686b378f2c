//! Faults on the Pods of simulated nodes.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{filter::Patterns, selector::Selector};

/// A state that chosen Pods are put in, for as long as the fault is in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodFault {
    pub pods: PodChoice,
    pub state: PodState,
}

/// Selects the Pods that match every key given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PodChoice {
    /// Their labels, as for `kubectl --selector`.
    selector: Option<Selector>,
    /// Their namespace. The default is any.
    namespace: Patterns,
    /// Their name.
    name: Patterns,
}

/// What becomes of a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PodState {
    /// It does not start. One that has started is left alone.
    Pending,
    /// It runs, and is not ready.
    Unready,
    /// Its containers exit with 1, again and again. One that never restarts fails.
    CrashLoop,
    /// Once deleted, it does not go.
    StuckTerminating,
}

impl PodChoice {
    /// Whether this Pod is meant.
    pub fn selects(&self, namespace: &str, name: &str, labels: &BTreeMap<String, String>) -> bool {
        self.namespace.matches(namespace)
            && self.name.matches(name)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }
}

/// As in `unready on Pods with app=db in prod`.
impl fmt::Display for PodFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PodChoice { selector, namespace, name } = &self.pods;
        f.write_str(match self.state {
            PodState::Pending => "pending",
            PodState::Unready => "unready",
            PodState::CrashLoop => "crashLoop",
            PodState::StuckTerminating => "stuckTerminating",
        })?;
        f.write_str(" on Pods")?;
        if !name.is_any() {
            write!(f, " named {name}")?;
        }
        if let Some(selector) = selector {
            write!(f, " with {selector}")?;
        }
        if !namespace.is_any() {
            write!(f, " in {namespace}")?;
        }
        Ok(())
    }
}
