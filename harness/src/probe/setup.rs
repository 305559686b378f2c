//! An operator as the command line gives it, and the scenario that says the same.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::scenario::{
    Scenario, ScenarioError,
    build::{Cluster, Operator, Step},
};

/// The name of an operator that is given as a command.
const OPERATOR: &str = "operator";
/// The var that holds the command, so that `verify` can replace it in a finding.
const COMMAND: &str = "command";
/// The names that stay live in a command. Any other `$(` there is the shell's.
const COMMAND_NAMES: [&str; 6] = ["$(kubeconfig)", "$(namespace)", "$(replica)", "$(port.", "$(scratch)", "$(tls)"];

/// A command, and what surrounds it. Paths are relative to the current folder.
#[derive(Clone, Debug)]
pub struct Setup {
    pub command: Vec<String>,
    pub form: Form,
    /// Of several workloads that it ships, its own.
    pub deployment: Option<String>,
    /// The kinds to leave out of what it ships.
    pub omit: Vec<String>,
    pub nodes: Option<u16>,
    /// What is applied before it starts.
    pub apply: Vec<PathBuf>,
    /// What is applied after.
    pub workload: Vec<PathBuf>,
}

/// What the command runs as.
#[derive(Clone, Debug)]
pub enum Form {
    Process,
    /// A Pod that no manifest describes.
    Pod,
    /// The Pod of these manifests.
    Manifests(Vec<PathBuf>),
    /// The Pod of this chart.
    Helm(PathBuf),
    /// The Pod of this OLM bundle.
    Bundle(PathBuf),
}

impl Setup {
    pub(super) fn scenario(&self, controller_manager: bool) -> Result<Scenario, ScenarioError> {
        let live = |word: &String| {
            COMMAND_NAMES.iter().fold(escaped(word), |word, name| word.replace(&format!("${name}"), name))
        };
        let applied = |path: &PathBuf| Step::apply(spelt(path));
        let cluster = Cluster::new().controller_manager(controller_manager);
        Scenario::builder("probe")
            .var(COMMAND, self.command.iter().map(live).collect::<Vec<_>>())
            .cluster(self.nodes.into_iter().fold(cluster, Cluster::nodes))
            .operator(OPERATOR, self.operator())
            .steps(self.apply.iter().map(applied))
            .step(Step::start(OPERATOR))
            .steps(self.workload.iter().map(applied))
            .build()
    }

    fn operator(&self) -> Operator {
        let operator = match &self.form {
            Form::Process => Operator::command(&self.command),
            Form::Pod => Operator::command(&self.command).pod(),
            Form::Manifests(paths) => Operator::manifests(paths.iter().map(|path| spelt(path)).collect::<Vec<_>>()),
            Form::Helm(chart) => Operator::helm(spelt(chart), json!({})),
            Form::Bundle(folder) => Operator::bundle(spelt(folder)),
        };
        let operator = self.deployment.iter().fold(operator, Operator::workload);
        self.omit.iter().fold(operator, Operator::omit).command_in(COMMAND)
    }
}

fn escaped(text: &str) -> String {
    text.replace("$(", "$$(")
}

/// A path as a scenario must spell it.
fn spelt(path: &Path) -> String {
    escaped(&path.to_string_lossy())
}
