//! The operators that a scenario runs.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Argv, NamespacedName, ObjectSource,
    shapes::{OneOrMany, Text, exactly_one},
};

const MOST_REPLICAS: u16 = 100;

/// An operator under test.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenOperator")]
#[schemars(with = "WrittenOperator")]
pub struct OperatorSpec {
    pub source: OperatorSource,
    pub args: Argv,
    pub env: IndexMap<String, String>,
    pub build: Option<Argv>,
    pub replicas: u16,
    pub restart: RestartPolicy,
    pub service_account: Option<NamespacedName>,
    pub deployment: Deployment,
}

/// How manifests or a chart become Pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    /// `NAME` or `NAME/CONTAINER`.
    pub workload: Option<String>,
    pub images: IndexMap<String, String>,
    pub template: bool,
}

/// What to run.
#[derive(Clone, Debug)]
pub enum OperatorSource {
    /// Never empty.
    Command(Argv),
    /// `NAME@VERSION`.
    Tool(String),
    Image(String),
    Manifests(Vec<ObjectSource>),
    Helm(Helm),
}

impl OperatorSource {
    /// Whether it takes a kubelet.
    pub fn runs_in_pods(&self) -> bool {
        matches!(self, Self::Manifests(_) | Self::Helm(_))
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
    type Error = String;

    fn try_from(written: WrittenOperator) -> Result<Self, String> {
        if [&written.command, &written.build].into_iter().flatten().any(|argv| argv.0.is_empty()) {
            return Err("a command needs a program to run".into());
        }
        if let Some((name, _)) =
            written.env.iter().find(|(name, value)| name.contains(['=', '\0']) || value.contains('\0'))
        {
            return Err(format!("the environment cannot hold {name:?}"));
        }
        let replicas = written.replicas.unwrap_or(1);
        if !(1..=MOST_REPLICAS).contains(&replicas) {
            return Err(format!("`replicas` must be from 1 to {MOST_REPLICAS}"));
        }
        let source = exactly_one(
            "thing to run",
            [
                ("command", written.command.map(OperatorSource::Command)),
                ("tool", written.tool.map(OperatorSource::Tool)),
                ("image", written.image.map(OperatorSource::Image)),
                ("manifests", written.manifests.map(|sources| OperatorSource::Manifests(sources.items))),
                ("helm", written.helm.map(OperatorSource::Helm)),
            ],
        )?;
        let WrittenOperator { args, env, build, restart, service_account, workload, images, template, .. } = written;
        let deployment = Deployment { workload, images, template };
        if source.runs_in_pods() && service_account.is_some() {
            return Err("its Pods run under the ServiceAccount that they name; leave out `serviceAccount`".into());
        }
        if !source.runs_in_pods() && deployment != Deployment::default() {
            return Err("`workload`, `images` and `template` go with `manifests` or `helm`".into());
        }
        Ok(Self { source, args, env, build, replicas, restart, service_account, deployment })
    }
}
