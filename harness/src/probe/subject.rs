//! What is probed: an operator, its set-up and its workload, as parts of a scenario.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::workload::{self, Act, UserStep};
use crate::{
    history::{Change, History, REDACTED},
    run::Job,
    scenario::{
        Action, Component, Control, Provider, Scenario, ScenarioError, Vars,
        build::{Check, Cluster, Operator, Step},
        literal, unknown,
    },
    schedule::{Error, Options},
    tools::VersionRequest,
};

/// The name of an operator that is given as a command.
const OPERATOR: &str = "operator";

/// The operator that stands in for the cluster's controller-manager.
const HOUSEKEEPER: &str = "housekeeping";

/// The names that stay live in a command from the command line. Any other `$(` there is the shell's.
const COMMAND_NAMES: [&str; 4] = ["$(kubeconfig)", "$(namespace)", "$(replica)", "$(port."];

/// An operator, and what it is given to do.
#[derive(Clone, Debug)]
pub struct Subject {
    pub operator: String,
    /// A run of the scenario that it was taken from.
    pub source: Job,
    /// The vars of every generated scenario.
    vars: Vars,
    cluster: Cluster,
    /// The steps before the operator starts.
    pub setup: Vec<Step>,
    /// Whether the cluster's own controller-manager runs, and steps can act on it.
    pub controls_manager: bool,
    /// The operator that stands in for it.
    housekeeper: Option<Operator>,
    /// The start of the operator, then the workload, then its deletion.
    pub acts: Vec<Act>,
}

/// How a trial runs the operator. The default is one copy, restarted as a Pod would be.
#[derive(Clone, Debug)]
pub struct Variation {
    pub replicas: u16,
    /// Whether it is started again when it exits.
    pub restarts: bool,
    /// Vars beside the subject's own.
    pub vars: Vars,
}

impl Default for Variation {
    fn default() -> Self {
        Self { replicas: 1, restarts: true, vars: Vars::new() }
    }
}

impl Subject {
    /// `command`, run in the current folder.
    pub fn of_command(
        command: &[String],
        apply: &[PathBuf],
        workload: &[PathBuf],
        options: &Options,
    ) -> Result<Self, Error> {
        let live = |word: &String| {
            COMMAND_NAMES.iter().fold(word.replace("$(", "$$("), |word, name| word.replace(&format!("${name}"), name))
        };
        let applied = |path: &PathBuf| Step::apply(literal(&path.to_string_lossy().into()));
        let is_local = options.provider.unwrap_or_default() == Provider::Local;
        let scenario = Scenario::builder("probe")
            .var("command", command.iter().map(live).collect::<Vec<_>>())
            .cluster(Cluster::new().controller_manager(!is_local))
            .operator(OPERATOR, Operator::command_in("command"))
            .steps(apply.iter().map(applied))
            .step(Step::start(OPERATOR))
            .steps(workload.iter().map(applied));
        // The user wrote no scenario, so its lines would mean nothing.
        let plain = |error| match error {
            Error::Scenario(error) => Error::setting("probe", error.message()),
            other => other,
        };
        let scenario = scenario.build().map_err(|error| plain(error.into()))?;
        let mut subject = Self::read(&scenario, None, options).map_err(plain)?;
        if is_local {
            subject.add_housekeeper(subject.source.version);
        }
        Ok(subject)
    }

    /// The operator of this name in `scenario`, or else the one that its steps start last.
    pub fn of_scenario(scenario: &Scenario, operator: Option<&str>, options: &Options) -> Result<Self, Error> {
        crate::schedule::check_together(std::slice::from_ref(scenario), options)?;
        Self::read(scenario, operator, options)
    }

    fn read(scenario: &Scenario, operator: Option<&str>, options: &Options) -> Result<Self, Error> {
        let job = Job::new(scenario, None, None, options, Path::new(""))?;
        let plan = &job.plan;
        let steps: Vec<UserStep<'_>> = plan.steps.iter().zip(plan.top_level()).collect();
        let started = |action: &Action| match action {
            Action::Control(Control::Start, target) if Component::named(&target.name).is_none() => {
                Some(target.name.clone())
            }
            _ => None,
        };
        let first_start =
            |name: &str| steps.iter().position(|(_, step)| started(&step.action).as_deref() == Some(name));
        let names = || plan.operators.keys().map(String::as_str);
        let operator = match operator {
            Some(name) if plan.operators.contains_key(name) => name,
            Some(name) => return Err(Error::setting("--operator", unknown("operator", name, names()))),
            None => names()
                .max_by_key(|name| first_start(name))
                .ok_or_else(|| plan.error(&["operators"], "there is no operator to probe"))?,
        };
        let start =
            first_start(operator).ok_or_else(|| plan.error(&["steps"], format!("no step starts `{operator}`")))?;
        let (before, after) = steps.split_at(start);
        // The scenario's own faults and checks have no place in a healthy run.
        let prepares = |action: &Action| {
            workload::changes_objects(action) || started(action).is_some() || matches!(action, Action::Wait(..))
        };
        let mut setup: Vec<Step> =
            before.iter().filter(|(_, step)| prepares(&step.action)).map(|(written, _)| Step::of(written)).collect();
        let controls_manager = plan.cluster.controller_manager && job.provider != Provider::Existing;
        if controls_manager && !setup.is_empty() {
            // Its garbage collector would take 30 s to notice new CRDs.
            setup.push(Step::restart(Component::ControllerManager.name()));
        }

        let mut cluster = Cluster::of(plan);
        if job.provider != Provider::Local || plan.cluster.provider.is_some() {
            cluster = cluster.provider(job.provider);
        }
        if let (None, Some(version)) = (&plan.cluster.version, &options.kubernetes) {
            cluster = cluster.version(version);
        }
        // A secret that came with --set is not saved.
        let defaults = scenario.document()?.vars;
        let mut vars: Vars = job.header().vars.into_iter().collect();
        vars.iter_mut()
            .filter(|(_, value)| *value == REDACTED)
            .for_each(|(name, value)| *value = defaults[name].clone());
        Ok(Self {
            acts: workload::acts(plan, operator, after),
            operator: operator.into(),
            source: job.clone(),
            vars,
            cluster,
            setup,
            controls_manager,
            housekeeper: None,
        })
    }

    /// A whole controller-manager might do the operator's work for it, so only the controllers that tidy up run.
    fn add_housekeeper(&mut self, version: VersionRequest) {
        let (tool, minor) = match version {
            VersionRequest::Unspecified => ("kube-controller-manager".into(), u32::MAX),
            VersionRequest::Series(_, minor) => (format!("kube-controller-manager@{version}"), minor),
            VersionRequest::Exact(exact) => (format!("kube-controller-manager@{exact}"), exact.minor),
        };
        let mut args = vec![
            "--kubeconfig=$(kubeconfig)",
            "--controllers=garbagecollector,namespace,serviceaccount",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--secure-port=0",
        ];
        args.extend((minor <= 22).then_some("--port=0"));
        self.housekeeper = Some(Operator::tool(tool).args(args).restart_always());
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        self.setup.extend([Step::start(HOUSEKEEPER), Step::wait(Check::object(account)).within("2m")]);
    }

    /// The cluster's own controllers, or what stands in for them, as steps name them.
    pub fn bystanders(&self) -> Vec<&'static str> {
        let housekeeper = self.housekeeper.as_ref().map(|_| HOUSEKEEPER);
        housekeeper.into_iter().chain(self.controls_manager.then_some(Component::ControllerManager.name())).collect()
    }

    /// How the operator ended, each time that it did so by itself.
    pub fn exits(&self, history: &History) -> Vec<String> {
        let own = history.processes.iter().filter(|event| *event.replica.name == *self.operator);
        own.filter_map(
            |event| if let Change::Exited { status } = &event.change { Some(status.to_string()) } else { None },
        )
        .collect()
    }

    /// The name of a var that the subject does not have.
    pub fn free_var(&self, wish: &str) -> String {
        let mut name = wish.to_owned();
        while self.vars.contains_key(&name) {
            name.push('_');
        }
        name
    }

    /// The text of a scenario that takes `steps`, and runs from any folder.
    pub fn scenario(
        &self,
        name: &str,
        description: &str,
        variation: &Variation,
        steps: &[Step],
    ) -> Result<String, ScenarioError> {
        let plan = &self.source.plan;
        let mut scenario = Scenario::builder(name).description(description).dir(&*plan.folder.to_string_lossy());
        for (name, value) in self.vars.iter().chain(&variation.vars) {
            scenario = scenario.var(name, value);
        }
        scenario =
            scenario.cluster(self.cluster.clone()).operators_of(plan).edit_operator(&self.operator, |operator| {
                let operator = operator.replicas(variation.replicas);
                if variation.restarts { operator.restart_always() } else { operator.restart_never() }
            });
        if let Some(housekeeper) = &self.housekeeper {
            scenario = scenario.operator(HOUSEKEEPER, housekeeper.clone());
        }
        scenario.steps(steps.iter().cloned()).yaml()
    }
}
