//! The operators that a scenario runs.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Argv, NamespacedName, ObjectSource,
    error::Mistake,
    shapes::{OneOrMany, Text, exactly_one},
};

const MOST_REPLICAS: u16 = 100;

/// An operator under test.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenOperator")]
#[schemars(with = "WrittenOperator")]
pub struct OperatorSpec {
    /// What it ships for the cluster, if the scenario says.
    pub package: Option<Package>,
    pub runner: Runner,
    pub args: Argv,
    pub env: IndexMap<String, String>,
    pub build: Option<Argv>,
    pub replicas: u16,
    pub restart: RestartPolicy,
    pub service_account: Option<NamespacedName>,
}

/// What an operator ships: objects to apply, among them its own workload.
#[derive(Clone, Debug)]
pub struct Package {
    pub contents: Contents,
    /// The operator's own workload, as `NAME` or `NAME/CONTAINER`.
    pub workload: Option<String>,
    /// Images to run instead of those shipped.
    pub images: IndexMap<String, String>,
}

/// The form of a [`Package`].
#[derive(Clone, Debug)]
pub enum Contents {
    Manifests {
        sources: Vec<ObjectSource>,
        /// Whether `$(name)` is substituted in the files.
        template: bool,
    },
    Helm(Helm),
}

/// How each replica of an operator runs.
#[derive(Clone, Debug)]
pub enum Runner {
    /// As a process. The argv is never empty.
    Command(Argv),
    /// As a process of the Kubernetes binary `NAME@VERSION`.
    Tool(String),
    /// As a container of this image.
    Image(String),
    /// As a Pod of its package's workload, on a node.
    Pod,
}

impl OperatorSpec {
    /// Whether it takes a kubelet.
    pub fn runs_in_pods(&self) -> bool {
        matches!(self.runner, Runner::Pod)
    }

    /// Whether it is a program on this machine that stands in for a Pod.
    pub fn is_local_pod(&self) -> bool {
        self.package.is_some() && !self.runs_in_pods()
    }

    /// The form of its package, if it has one.
    pub fn contents(&self) -> Option<&Contents> {
        self.package.as_ref().map(|package| &package.contents)
    }
}

/// A Helm chart.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Helm {
    /// The chart's folder or archive.
    pub chart: PathBuf,
    /// Values that override the chart's own.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// Files of values. Later ones win, and `values` wins over all.
    #[serde(default)]
    pub values_files: Vec<PathBuf>,
    /// The release's namespace, which is made if need be. The default is `$(namespace)`.
    pub namespace: Option<String>,
}

/// What happens when an operator exits by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestartPolicy {
    /// It stays down.
    #[default]
    Never,
    /// It is started again, as a Pod would be.
    Always,
}

/// An operator: one of `command`, `tool`, `image`, `manifests` and `helm`, and how to run it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenOperator {
    /// A program and its arguments.
    command: Option<Argv>,
    /// A Kubernetes binary at a version, as in `kube-controller-manager@1.30.3`.
    tool: Option<String>,
    /// A container image.
    image: Option<String>,
    /// Manifests, or a kustomization, that deploy it.
    manifests: Option<OneOrMany<ObjectSource>>,
    /// A chart that deploys it.
    helm: Option<Helm>,
    /// More arguments.
    args: Argv,
    /// Environment variables.
    #[schemars(with = "IndexMap<String, Text>")]
    env: IndexMap<String, String>,
    /// A command that builds it, run once per invocation.
    build: Option<Argv>,
    /// How many copies run. The default is 1.
    replicas: Option<u16>,
    /// What happens when it exits by itself.
    restart: RestartPolicy,
    /// Runs it with this ServiceAccount's RBAC. The default is an admin identity of its own.
    service_account: Option<NamespacedName>,
    /// Of `manifests` or `helm`: the operator's Deployment, as `NAME` or `NAME/CONTAINER`, if there are several.
    workload: Option<String>,
    /// Of `manifests` or `helm`: images to run instead of those shipped, by the shipped name with or without its tag.
    images: IndexMap<String, String>,
    /// Of `manifests`: substitutes `$(name)` in the files.
    template: bool,
}

impl TryFrom<WrittenOperator> for OperatorSpec {
    type Error = Mistake;

    fn try_from(written: WrittenOperator) -> Result<Self, Mistake> {
        if [&written.command, &written.build].into_iter().flatten().any(|argv| argv.0.is_empty()) {
            return Err(Mistake::new("a command needs a program to run"));
        }
        if let Some((name, _)) =
            written.env.iter().find(|(name, value)| name.contains(['=', '\0']) || value.contains('\0'))
        {
            return Err(Mistake::new(format!("the environment cannot hold {name:?}")));
        }
        let replicas = written.replicas.unwrap_or(1);
        if !(1..=MOST_REPLICAS).contains(&replicas) {
            return Err(Mistake::new(format!("`replicas` must be from 1 to {MOST_REPLICAS}")));
        }
        let WrittenOperator { args, env, build, restart, service_account, workload, images, template, .. } = written;
        let manifests = written.manifests.map(|sources| Contents::Manifests { sources: sources.items, template });
        let (contents, runner) = exactly_one(
            "thing to run",
            [
                ("command", written.command.map(|argv| (None, Runner::Command(argv)))),
                ("tool", written.tool.map(|tool| (None, Runner::Tool(tool)))),
                ("image", written.image.map(|image| (None, Runner::Image(image)))),
                ("manifests", manifests.map(|manifests| (Some(manifests), Runner::Pod))),
                ("helm", written.helm.map(|chart| (Some(Contents::Helm(chart)), Runner::Pod))),
            ],
        )?;
        if contents.is_some() && service_account.is_some() {
            return Err(Mistake::new(
                "its Pods run under the ServiceAccount that they name; leave out `serviceAccount`",
            ));
        }
        if contents.is_none() && (workload.is_some() || !images.is_empty() || template) {
            return Err(Mistake::new("`workload`, `images` and `template` go with `manifests` or `helm`"));
        }
        let package = contents.map(|contents| Package { contents, workload, images });
        Ok(Self { package, runner, args, env, build, replicas, restart, service_account })
    }
}
