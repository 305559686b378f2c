//! A whole scenario, and its cluster, in code.

use std::{path::Path, sync::Arc};

use serde::Serialize;

use super::{
    Operator, Step,
    draft::{Draft, OrText, builder, words},
};
use crate::scenario::{Provider, Scenario, ScenarioError, Vars};

builder! {
    /// A scenario under construction; see [`Scenario::builder`].
    ScenarioBuilder
}

impl Scenario {
    /// Begins a scenario in code. By default its paths are relative to the current folder, which under `cargo test` is
    /// the package's.
    pub fn builder(name: impl Into<String>) -> ScenarioBuilder {
        let heading = Draft::of("apiVersion", "kubefault/v1").set("kind", "Scenario").set("name", name.into());
        ScenarioBuilder(heading.push("steps", Vec::new()))
    }
}

impl ScenarioBuilder {
    /// What must hold, in a sentence.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self(self.0.set("description", text.into()))
    }

    /// Where the bug is described.
    pub fn reference(self, text: impl Into<String>) -> Self {
        Self(self.0.set("reference", text.into()))
    }

    /// The folder that paths are relative to, and that commands run in. The default is the current one.
    pub fn dir(self, folder: impl AsRef<Path>) -> Self {
        Self(self.0.set("dir", folder.as_ref()))
    }

    /// Adds a tag.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        Self(self.0.push("tags", words([tag])))
    }

    /// Declares `$(name)`, with a default that [`Options::set`](crate::Options::set) overrides.
    pub fn var(self, name: &str, default: impl Serialize) -> Self {
        Self(self.0.add("vars", name, default))
    }

    /// Declares `$(name)` with no default, so that [`Options::set`](crate::Options::set) must give it. `what` says what it is.
    pub fn needs(self, name: &str, what: &str) -> Self {
        Self(self.0.add("needs", name, what))
    }

    /// For [`Scenario::verify`]: the value of a var on the bad build.
    pub fn before(self, name: &str, value: impl Serialize) -> Self {
        Self(self.0.within("verify", |verify| verify.add("before", name, value)))
    }

    /// For [`Scenario::verify`]: the value of a var on the good build.
    pub fn after(self, name: &str, value: impl Serialize) -> Self {
        Self(self.0.within("verify", |verify| verify.add("after", name, value)))
    }

    /// For [`Scenario::verify`]: exactly these checks must fail on the bad build.
    pub fn fails(self, checks: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.within("verify", |verify| verify.push("fails", words(checks))))
    }

    /// The cluster, if it is not the default one.
    pub fn cluster(self, cluster: Cluster) -> Self {
        Self(self.0.set("cluster", cluster.0))
    }

    /// Adds an operator.
    pub fn operator(self, name: &str, operator: Operator) -> Self {
        Self(self.0.add("operators", name, operator.0))
    }

    /// Adds a step.
    pub fn step(self, step: Step) -> Self {
        Self(self.0.push_draft("steps", step.0))
    }

    /// Adds steps.
    pub fn steps(self, steps: impl IntoIterator<Item = Step>) -> Self {
        steps.into_iter().fold(self, Self::step)
    }

    /// Validates the scenario, with its vars at their defaults.
    pub fn build(self) -> Result<Scenario, ScenarioError> {
        let scenario = Scenario { value: self.0.finish()?, origin: Arc::default() };
        scenario.plan(&Vars::new())?;
        Ok(scenario)
    }
}

builder! {
    /// The cluster of a scenario.
    #[derive(Default)]
    Cluster
}

impl Cluster {
    /// The default: etcd, kube-apiserver and kube-controller-manager, on this machine.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where it comes from, unless [`Options::provider`](crate::Options::provider) says otherwise.
    pub fn provider(self, provider: Provider) -> Self {
        Self(self.0.set("provider", provider.to_string()))
    }

    /// The Kubernetes version, as in `1.34` or `1.30.3`.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self(self.0.set("version", version.into()))
    }

    /// Whether kube-controller-manager runs. It does by default.
    pub fn controller_manager(self, runs: impl OrText<bool>) -> Self {
        Self(self.0.set("controllerManager", runs.written()))
    }

    /// Whether kube-scheduler runs. It does not by default.
    pub fn scheduler(self, runs: impl OrText<bool>) -> Self {
        Self(self.0.set("scheduler", runs.written()))
    }

    /// On `local`, this many simulated nodes, whose Pods become ready though no container runs. There are none by
    /// default. It implies the scheduler. Other providers use the real nodes that they have.
    pub fn nodes(self, count: impl OrText<u16>) -> Self {
        Self(self.0.set("nodes", count.written()))
    }

    /// Adds flags for kube-apiserver. They win over the harness's own.
    pub fn apiserver_args(self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.push("apiserverArgs", words(args)))
    }

    /// A kind config, to merge with what the harness needs.
    pub fn kind_config(self, path: impl AsRef<Path>) -> Self {
        Self(self.0.set("kindConfig", path.as_ref()))
    }
}
