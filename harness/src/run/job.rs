//! One run to be made, checked as far as it can be without a cluster.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;

use super::{Reuse, foresight, preflight, reuse, secrets};
use crate::{
    cluster::Supplier,
    history::{Header, Redactor, Side},
    scenario::{Contents, Loaded, Plan, Provider, Runner, ScenarioError},
    tools::VersionRequest,
};

/// One run of one scenario.
#[derive(Clone, Debug)]
pub struct Job {
    pub plan: Plan,
    pub provider: Provider,
    pub supplier: Supplier,
    pub version: VersionRequest,
    pub reuse: Reuse,
    /// Whether a check that fails ends the run.
    pub stops_at_failure: bool,
    pub haste: Option<Haste>,
    /// How long its steps may take in real time, unless `--timeout` says.
    pub timeout: Option<Duration>,
    pub side: Option<Side>,
    /// From 0; `None` if there is only one.
    pub round: Option<u32>,
    /// Its folder, as an absolute path.
    pub artifacts: PathBuf,
    /// The command line that repeats it.
    pub command: Option<String>,
    /// Whether a session may add steps.
    pub open_ended: bool,
}

/// Lets an `expect` that is kept waiting skip the rest of its `within`, as if it had `fastForward`.
#[derive(Clone, Copy, Debug)]
pub struct Haste {
    /// It holds for the steps after the one of this name.
    pub after_step: &'static str,
    /// How long such a step waits in real time first.
    pub real_time: Duration,
}

impl Job {
    /// Adds all of `steps`, or none. Returns their [`secrets`](Self::secrets).
    pub fn append(&mut self, steps: Vec<Value>) -> Result<Vec<String>, ScenarioError> {
        let grown = self.plan.with_steps(steps)?;
        let mut new = Self { plan: grown.clone(), ..self.clone() };
        new.plan.previews.drain(..self.plan.previews.len());
        preflight::check_commands(&new.plan)?;
        self.plan = grown;
        Ok(new.secrets())
    }

    /// As in `lease-outage (before, 2)`.
    pub fn label(&self) -> String {
        let side = self.side.map(|side| side.to_string());
        let details: Vec<String> = side.into_iter().chain(self.round.map(|round| (round + 1).to_string())).collect();
        let name = &self.plan.document.name;
        if details.is_empty() { name.clone() } else { format!("{name} ({})", details.join(", ")) }
    }

    /// Whether anything in it may call kubectl.
    pub fn needs_kubectl(&self) -> bool {
        let runs_commands = self.plan.operators.values().any(|spec| {
            matches!(spec.runner, Runner::Command(_)) || matches!(spec.contents(), Some(Contents::Manifests { .. }))
        });
        self.open_ended
            || runs_commands
            || self.plan.previews.iter().any(|(_, step)| !step.action.commands().is_empty())
            || foresight::objects(&self.plan).any(|loaded| matches!(loaded, Loaded::Kustomization(_)))
    }

    /// The values that must not be stored.
    pub fn secrets(&self) -> Vec<String> {
        secrets::of(&self.plan)
    }

    /// The first line of its history.
    pub fn header(&self) -> Header {
        let (document, secrets) = (&self.plan.document, self.secrets());
        let redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.learn(secret));
        let shown = |(name, value): (&String, _)| (name.clone(), secrets::shown(name, value, &secrets, &redactor));
        Header {
            scenario: document.name.clone(),
            description: document.description.as_ref().map(|text| redactor.clean(text).into()),
            reference: document.reference.clone(),
            file: self.plan.file().map(|file| file.display().to_string()),
            vars: document.vars.iter().map(shown).collect(),
            side: self.side,
            fails: document.verify.as_ref().map(|verify| verify.fails.clone()).unwrap_or_default(),
            round: self.round.unwrap_or_default(),
            provider: self.provider.to_string(),
            command: self.command.clone(),
            ..Header::default()
        }
    }

    /// Whether its cluster will hold little, and nothing measures the servers. A session's later steps are not known.
    pub(super) fn is_light(&self) -> bool {
        match &self.reuse {
            Reuse::Leaves(pattern) | Reuse::Shares(pattern) => pattern.is_light,
            Reuse::Off | Reuse::Barred(_) => !self.open_ended && reuse::is_light(&self.plan),
        }
    }
}
