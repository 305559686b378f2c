//! What is probed: an operator, its set-up and its workload, as parts of a scenario.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::workload::{self, Act};
use crate::{
    history::REDACTED,
    run::Job,
    scenario::{Action, Component, Control, Provider, Scenario, literal, to_yaml, unknown},
    schedule::{Error, Options},
    tools::VersionRequest,
};

/// The name of an operator that is given as a command.
const OPERATOR: &str = "operator";

/// The names that stay live in a command from the command line. Any other `$(` there is the shell's.
const COMMAND_NAMES: [&str; 4] = ["$(kubeconfig)", "$(namespace)", "$(replica)", "$(port."];

/// An operator, and what it is given to do.
#[derive(Clone, Debug)]
pub struct Subject {
    pub operator: String,
    /// A run of the scenario that it was taken from.
    pub source: Job,
    /// The keys that every generated scenario has: `dir`, `vars`, `cluster` and `operators`.
    base: Map<String, Value>,
    /// The steps before the operator starts.
    pub setup: Vec<Value>,
    /// Whether the cluster's own controller-manager runs, and steps can act on it.
    pub controls_manager: bool,
    /// The operators that stand in for it.
    pub housekeepers: Vec<String>,
    /// The start of the operator, then the workload, then its deletion.
    pub acts: Vec<Act>,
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
        let steps = |paths: &[PathBuf]| -> Vec<Value> {
            paths.iter().map(|path| json!({"apply": literal(&path.to_string_lossy().into())})).collect()
        };
        let steps = [steps(apply), vec![json!({"start": OPERATOR})], steps(workload)].concat();
        let is_local = options.provider.unwrap_or_default() == Provider::Local;
        let document = json!({
            "apiVersion": "kubefault/v1", "kind": "Scenario", "name": "probe",
            "vars": {"command": command.iter().map(live).collect::<Vec<_>>()},
            "cluster": {"controllerManager": !is_local},
            "operators": {OPERATOR: {"command": "$(command)"}},
            "steps": steps,
        });
        // The user wrote no scenario, so its lines would mean nothing.
        let plain = |error| match error {
            Error::Scenario(error) => Error::setting("probe", error.message()),
            other => other,
        };
        let scenario = Scenario::from_yaml(&to_yaml(&document)).map_err(|error| plain(error.into()))?;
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
        let (plan, document) = (&job.plan, &job.plan.document);
        let steps: Vec<(&Value, &Action)> =
            document.steps.iter().zip(plan.top_level().map(|step| &step.action)).collect();
        let started = |action: &Action| match action {
            Action::Control(Control::Start, target) if Component::named(&target.name).is_none() => {
                Some(target.name.clone())
            }
            _ => None,
        };
        let first_start = |name: &str| steps.iter().position(|(_, action)| started(action).as_deref() == Some(name));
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
        let mut setup: Vec<Value> =
            before.iter().filter(|(_, action)| prepares(action)).map(|(step, _)| (*step).clone()).collect();
        let controls_manager = plan.cluster.controller_manager && job.provider != Provider::Existing;
        if controls_manager && !setup.is_empty() {
            // Its garbage collector would take 30 s to notice new CRDs.
            setup.push(json!({"restart": Component::ControllerManager.name()}));
        }

        let mut cluster = document.cluster.clone().filter(Value::is_object).unwrap_or_else(|| json!({}));
        if job.provider != Provider::Local || !cluster["provider"].is_null() {
            cluster["provider"] = job.provider.to_string().into();
        }
        if let (true, Some(version)) = (cluster["version"].is_null(), &options.kubernetes) {
            cluster["version"] = version.clone().into();
        }
        // A secret that came with --set is not saved.
        let (defaults, mut vars) = (scenario.document()?.vars, job.header().vars);
        vars.iter_mut()
            .filter(|(_, value)| *value == REDACTED)
            .for_each(|(name, value)| *value = defaults[name].clone());
        let base = [
            ("dir", plan.folder.to_string_lossy().into()),
            ("vars", json!(vars)),
            ("cluster", cluster),
            ("operators", json!(document.operators)),
        ];
        Ok(Self {
            acts: workload::acts(plan, operator, after),
            operator: operator.into(),
            source: job.clone(),
            base: base.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            setup,
            controls_manager,
            housekeepers: Vec::new(),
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
        let name = "housekeeping";
        self.base["operators"][name] = json!({"tool": tool, "args": args, "restart": "always"});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        self.setup.extend([json!({"start": name}), json!({"wait": {"object": account}, "within": "2m"})]);
        self.housekeepers.push(name.into());
    }

    /// The name of a var that the subject does not have.
    pub fn free_var(&self, wish: &str) -> String {
        let mut name = wish.to_owned();
        while self.base["vars"].get(&name).is_some() {
            name.push('_');
        }
        name
    }

    /// The text of a scenario with these `steps`. `changes` are merged into the operator, and `vars` into the vars.
    pub fn scenario(
        &self,
        name: &str,
        description: &str,
        changes: &Value,
        vars: &Map<String, Value>,
        steps: &[Value],
    ) -> String {
        let mut document =
            json!({"apiVersion": "kubefault/v1", "kind": "Scenario", "name": name, "description": description});
        for (key, value) in &self.base {
            document[key] = value.clone();
        }
        vars.iter().for_each(|(name, value)| document["vars"][name] = value.clone());
        // One copy, restarted as a Pod would be, unless the trial needs otherwise.
        let operator = &mut document["operators"][&self.operator];
        if operator.is_object() {
            (operator["replicas"], operator["restart"]) = (1.into(), "always".into());
            changes.as_object().into_iter().flatten().for_each(|(key, value)| operator[key] = value.clone());
        }
        document["steps"] = steps.into();
        to_yaml(&document)
    }
}
