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
    /// The Pod that its program stands in for, if it does.
    pub stands_for: Option<StandsFor>,
    /// With none, it is isolated where this machine allows that.
    pub network: Option<Network>,
    pub args: Argv,
    pub env: IndexMap<String, String>,
    /// Text by its path below `$(scratch)`.
    pub files: IndexMap<String, String>,
    /// The folder that its program runs in, from the scenario's.
    pub work_dir: PathBuf,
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
    /// The kinds that are left out.
    pub omit: Vec<String>,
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
    /// The folder of an OLM bundle.
    Bundle(PathBuf),
}

/// The Pod that a program on this machine stands in for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StandsFor {
    /// That of its package's workload.
    Shipped,
    /// That of a workload which an operator or a step creates, as `NAME` or `NAME/CONTAINER`.
    Created(String),
    /// One that no manifest describes.
    Plain,
}

/// What a program that runs as a Pod can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// The apiserver and the scenario's `$(port.NAME)` ports. Its own ports clash with no other's.
    Isolated,
    /// All that this machine can reach. Its ports are this machine's.
    Host,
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
        self.stands_for.is_some()
    }

    /// Its workload, as `NAME` or `NAME/CONTAINER`, if the scenario names one.
    pub fn workload(&self) -> Option<&str> {
        match &self.stands_for {
            Some(StandsFor::Created(workload)) => Some(workload),
            _ => self.package.as_ref()?.workload.as_deref(),
        }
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

/// An operator: what runs (`command`, `tool` or `image`), what it ships (`manifests`, `helm` or `bundle`), or a
/// `command` or `tool` that runs as the Pod of what it ships.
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
    /// The folder of an OLM bundle that deploys it.
    bundle: Option<PathBuf>,
    /// Gives a `command` or `tool` a Pod's files, environment and ports, with no manifests.
    pod: bool,
    /// What a `command` or `tool` that runs as a Pod can reach. By default it is isolated where the machine allows that.
    network: Option<Network>,
    /// More arguments.
    args: Argv,
    /// Environment variables.
    #[schemars(with = "IndexMap<String, Text>")]
    env: IndexMap<String, String>,
    /// Text to write for each replica, by its path below `$(scratch)`.
    #[schemars(with = "IndexMap<String, Text>")]
    files: IndexMap<String, String>,
    /// The folder that a `command` or `tool` runs in, as the `WORKDIR` of an image. The default is the scenario's.
    work_dir: Option<PathBuf>,
    /// A command that builds it, run once per invocation.
    build: Option<Argv>,
    /// How many copies run. The default is 1.
    replicas: Option<u16>,
    /// What happens when it exits by itself.
    restart: RestartPolicy,
    /// Runs it with this ServiceAccount's RBAC. The default is an admin identity of its own.
    service_account: Option<NamespacedName>,
    /// The operator's Deployment, as `NAME` or `NAME/CONTAINER`: one of several that it ships, or, with only a
    /// `command`, one that another operator or a step creates.
    workload: Option<String>,
    /// Of what it ships: images to run instead of those shipped, by the shipped name with or without its tag.
    images: IndexMap<String, String>,
    /// Of what it ships: kinds to leave out, such as a ServiceMonitor on a cluster without Prometheus.
    omit: Vec<String>,
    /// Of `manifests`: substitutes `$(name)` in the files.
    template: bool,
}

impl TryFrom<WrittenOperator> for OperatorSpec {
    type Error = Mistake;

    fn try_from(mut written: WrittenOperator) -> Result<Self, Mistake> {
        written.check_values()?;
        let contents = written.take_contents()?;
        let runner = written.take_runner(contents.is_some())?;
        let stands_for = written.stands_for(&runner, contents.is_some())?;
        written.check_companions(&runner, contents.as_ref(), stands_for.as_ref())?;
        let WrittenOperator { args, env, files, build, restart, service_account, workload, images, omit, .. } = written;
        Ok(Self {
            package: contents.map(|contents| Package { contents, workload, images, omit }),
            runner,
            stands_for,
            network: written.network,
            args,
            env,
            files,
            work_dir: written.work_dir.unwrap_or_default(),
            build,
            replicas: written.replicas.unwrap_or(1),
            restart,
            service_account,
        })
    }
}

impl WrittenOperator {
    fn check_values(&self) -> Result<(), Mistake> {
        if [&self.command, &self.build].into_iter().flatten().any(|argv| argv.0.is_empty()) {
            return Err(Mistake::new("a command needs a program to run"));
        }
        if let Some((name, _)) =
            self.env.iter().find(|(name, value)| name.contains(['=', '\0']) || value.contains('\0'))
        {
            return Err(Mistake::new(format!("the environment cannot hold {name:?}")));
        }
        if self.replicas.is_some_and(|replicas| !(1..=MOST_REPLICAS).contains(&replicas)) {
            return Err(Mistake::new(format!("`replicas` must be from 1 to {MOST_REPLICAS}")));
        }
        let stays_inside =
            |name: &str| !name.contains('\0') && name.split('/').all(|part| !["", ".", ".."].contains(&part));
        match self.files.keys().find(|name| !stays_inside(name)) {
            Some(name) => {
                Err(Mistake::new(format!("{name:?} is not a path below `$(scratch)`, such as conf/app.yaml"))
                    .under("files"))
            }
            None => Ok(()),
        }
    }

    fn take_contents(&mut self) -> Result<Option<Contents>, Mistake> {
        let template = self.template;
        let forms = [
            (
                "manifests",
                self.manifests.take().map(|sources| Contents::Manifests { sources: sources.items, template }),
            ),
            ("helm", self.helm.take().map(Contents::Helm)),
            ("bundle", self.bundle.take().map(Contents::Bundle)),
        ];
        if forms.iter().all(|(_, form)| form.is_none()) {
            return Ok(None);
        }
        exactly_one("thing to deploy", forms).map(Some)
    }

    fn take_runner(&mut self, has_package: bool) -> Result<Runner, Mistake> {
        let runners = [
            ("command", self.command.take().map(Runner::Command)),
            ("tool", self.tool.take().map(Runner::Tool)),
            ("image", self.image.take().map(Runner::Image)),
        ];
        match (runners.iter().any(|(_, runner)| runner.is_some()), has_package) {
            (true, _) => exactly_one("thing to run", runners),
            (false, true) => Ok(Runner::Pod),
            (false, false) => Err(Mistake::new("give one thing to run: command, tool, image, manifests, helm, bundle")),
        }
    }

    fn stands_for(&self, runner: &Runner, has_package: bool) -> Result<Option<StandsFor>, Mistake> {
        match runner {
            Runner::Image(_) if has_package => Err(Mistake::new(
                "`image` does not go with `manifests`, `helm` or `bundle`; replace theirs in `images`",
            )),
            Runner::Image(_) | Runner::Pod if self.pod => Err(Mistake::new("`pod` goes with `command` or `tool`")),
            Runner::Image(_) | Runner::Pod => Ok(None),
            Runner::Command(_) | Runner::Tool(_) if has_package => Ok(Some(StandsFor::Shipped)),
            Runner::Command(_) | Runner::Tool(_) => {
                Ok(self.workload.clone().map(StandsFor::Created).or(self.pod.then_some(StandsFor::Plain)))
            }
        }
    }

    /// Refuses the keys that would have no effect.
    fn check_companions(
        &self,
        runner: &Runner,
        contents: Option<&Contents>,
        stands_for: Option<&StandsFor>,
    ) -> Result<(), Mistake> {
        let has_workload = contents.is_some() || matches!(stands_for, Some(StandsFor::Created(_)));
        let problem = if has_workload && self.service_account.is_some() {
            "its Pods run under the ServiceAccount that they name; leave out `serviceAccount`"
        } else if contents.is_none() && (!self.images.is_empty() || !self.omit.is_empty() || self.template) {
            "`images`, `omit` and `template` go with `manifests`, `helm` or `bundle`"
        } else if !has_workload && self.workload.is_some() {
            "`workload` goes with `manifests`, `helm`, `bundle`, `command` or `tool`"
        } else if stands_for.is_none() && self.network.is_some() {
            "`network` goes with a `command` or `tool` that runs as a Pod; add `pod: true`"
        } else if matches!(runner, Runner::Image(_) | Runner::Pod) && !self.files.is_empty() {
            "`files` goes with `command` or `tool`"
        } else if matches!(runner, Runner::Image(_) | Runner::Pod) && self.work_dir.is_some() {
            "`workDir` goes with `command` or `tool`"
        } else {
            return Ok(());
        };
        Err(Mistake::new(problem))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scenario::decode;

    #[test]
    fn a_key_that_would_have_no_effect_and_a_file_outside_its_folder_are_refused() {
        for (keys, hint) in [
            (json!({"manifests": "m", "bundle": "b"}), "not both"),
            (json!({"manifests": "m", "image": "i"}), "`images`"),
            (json!({"image": "i", "pod": true}), "`pod` goes with"),
            (json!({"command": "c", "network": "host"}), "add `pod: true`"),
            (json!({"command": "c", "workload": "w", "serviceAccount": "n/a"}), "leave out `serviceAccount`"),
            (json!({"manifests": "m", "files": {"a": ""}}), "`files` goes with"),
            (json!({"image": "i", "workDir": "a"}), "`workDir` goes with"),
            (json!({"command": "c", "files": {"../a": ""}}), "not a path below"),
            (json!({"command": "c", "files": {"/a": ""}}), "not a path below"),
        ] {
            let mistake = decode::<OperatorSpec>(&keys).unwrap_err();
            assert!(mistake.message.contains(hint), "{mistake}");
        }
    }
}
