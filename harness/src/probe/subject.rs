//! What is probed: an operator, its set-up and its workload, as parts of a scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde_json::{Value, json};

use super::{
    setup::Setup,
    shipped,
    workload::{self, Act, UserStep},
};
use crate::{
    history::{Change, History, REDACTED},
    run::Job,
    scenario::{
        Action, Component, Object, OperatorSpec, Provider, Scenario, ScenarioError, Vars,
        build::{Check, Cluster, Filter, Operator, Step},
        unknown,
    },
    schedule::{Error, Options},
    tools::VersionRequest,
};

/// The operator that stands in for the cluster's controller-manager.
const HOUSEKEEPER: &str = "housekeeping";
/// The controllers that it runs: those that every cluster has, and that no operator is meant to replace.
const HOUSEWORK: &str = "--controllers=garbagecollector,namespace,serviceaccount,serviceaccount-token,\
    root-ca-cert-publisher,clusterrole-aggregation,pvc-protection,pv-protection,ttl-after-finished";

/// An operator, and what it is given to do.
#[derive(Clone, Debug)]
pub struct Subject {
    /// Those that are probed as one, in the order of their starts. There is at least one.
    pub operators: Vec<String>,
    /// A run of the scenario that it was taken from.
    pub source: Job,
    /// Those of every run.
    pub options: Options,
    /// The vars of every generated scenario.
    vars: Vars,
    cluster: Cluster,
    /// The steps before the operator starts.
    pub setup: Vec<Step>,
    /// Those of the set-up and of the operators that a cluster gets before its snapshot. For 5 s after a definition has been established, the
    /// apiserver holds back each create of its kind by 2 s, which would otherwise be a part of every trial.
    pub definitions: Vec<Object>,
    /// Whether neither the set-up nor an operator's package brings any other.
    has_all_definitions: bool,
    /// The objects that the set-up applies.
    pub fixtures: Vec<Object>,
    /// Whether the cluster's own controller-manager runs, and steps can act on it.
    pub controls_manager: bool,
    /// The operator that stands in for it.
    housekeeper: Option<Operator>,
    /// The start of the operator, then the workload, then its deletion.
    pub acts: Vec<Act>,
}

/// How a trial runs the operators. The default is one copy of each, restarted as a Pod would be.
#[derive(Clone, Debug)]
pub struct Variation {
    /// The operator that has two replicas.
    pub doubled: Option<String>,
    /// Whether it is started again when it exits.
    pub restarts: bool,
    /// Vars beside the subject's own.
    pub vars: Vars,
}

impl Default for Variation {
    fn default() -> Self {
        Self { doubled: None, restarts: true, vars: Vars::new() }
    }
}

impl Subject {
    /// A command, run in the current folder.
    pub fn of_command(setup: &Setup, options: &Options) -> Result<Self, Error> {
        // Nodes are of no use without the controllers that make Pods.
        let is_bare = options.provider.unwrap_or_default() == Provider::Local && setup.nodes.unwrap_or(0) == 0;
        // The user wrote no scenario, so its lines would mean nothing.
        let plain = |error| match error {
            Error::Scenario(error) => Error::setting("probe", error.message()),
            other => other,
        };
        let scenario = setup.scenario(!is_bare).map_err(|error| plain(error.into()))?;
        let mut subject = Self::read(&scenario, &[], options).map_err(plain)?;
        if is_bare {
            subject.add_housekeeper(subject.source.version);
        }
        Ok(subject)
    }

    /// The operators of these names in `scenario`, or else the one that its steps start last.
    pub fn of_scenario(scenario: &Scenario, operators: &[String], options: &Options) -> Result<Self, Error> {
        crate::schedule::check_together(std::slice::from_ref(scenario), options)?;
        Self::read(scenario, operators, options)
    }

    fn read(scenario: &Scenario, chosen: &[String], options: &Options) -> Result<Self, Error> {
        let job = Job::new(scenario, None, None, options, Path::new(""))?;
        let plan = &job.plan;
        let steps: Vec<UserStep<'_>> = plan.outline().collect();
        let first_start = |name: &str| steps.iter().position(|(_, step)| workload::started(&step.action) == Some(name));
        let names = || plan.operators.keys().map(String::as_str);
        let last = names().max_by_key(|name| first_start(name));
        let last = last.ok_or_else(|| plan.error(&["operators"], "there is no operator to probe"))?;
        let mut starts = BTreeMap::new();
        for name in chosen.iter().map(String::as_str).chain(chosen.is_empty().then_some(last)) {
            if !plan.operators.contains_key(name) {
                return Err(Error::setting("--operator", unknown("operator", name, names())));
            }
            let start = first_start(name).ok_or_else(|| plan.error(&["steps"], format!("no step starts `{name}`")))?;
            starts.insert(start, name.to_owned());
        }
        let (before, after) = steps.split_at(starts.keys().next().copied().unwrap_or_default());
        let operators: Vec<String> = starts.into_values().collect();
        // The scenario's own faults and checks have no place in a healthy run.
        let prepares = |action: &Action| {
            workload::changes_objects(action)
                || workload::started(action).is_some()
                || matches!(action, Action::Wait(..))
        };
        let mut setup: Vec<Step> =
            before.iter().filter(|(_, step)| prepares(&step.action)).map(|(written, _)| Step::of(written)).collect();
        let controls_manager = plan.cluster.controller_manager && job.provider != Provider::Existing;
        let ships = operators.first().is_some_and(|first| plan.operators[first].package.is_some());
        if controls_manager && !setup.is_empty() && !ships {
            // Its garbage collector would take 30 s to notice new CRDs. The start of a package has that for its sequel.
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
        let mut definitions = workload::leading_definitions(plan, before);
        definitions.extend(operators.iter().flat_map(|name| shipped::definitions(plan, &plan.operators[name])));
        let fixtures = workload::applied(plan, before);
        let is_late = |object: &Object| workload::is_definition(object) && !definitions.contains(object);
        let is_known = |spec: &OperatorSpec| {
            shipped::are_all_known(plan, spec) && !shipped::objects(plan, spec).iter().any(is_late)
        };
        let only_applies = before.iter().all(|(_, step)| matches!(step.action, Action::Apply(_)));
        Ok(Self {
            has_all_definitions: only_applies && !fixtures.iter().any(is_late) && plan.operators.values().all(is_known),
            acts: workload::acts(plan, &operators, after),
            operators,
            source: job.clone(),
            options: options.clone(),
            vars,
            cluster,
            setup,
            definitions,
            fixtures,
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
            HOUSEWORK,
            "--service-account-private-key-file=$(pki)/service-accounts.key",
            "--root-ca-file=$(pki)/ca.crt",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--secure-port=0",
        ];
        args.extend((minor <= 22).then_some("--port=0"));
        self.housekeeper = Some(Operator::tool(tool).args(args).restart_always());
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        let authority = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kube-root-ca.crt"}});
        self.setup.extend([Step::start(HOUSEKEEPER), Step::wait(Check::object([account, authority])).within("2m")]);
    }

    /// The kinds that its operators ship and that a throw-away cluster will lack, such as ServiceMonitor.
    pub fn foreign_kinds(&self) -> BTreeSet<String> {
        let plan = &self.source.plan;
        let shipped: Vec<_> =
            self.operators.iter().flat_map(|name| shipped::objects(plan, &plan.operators[name])).collect();
        if self.source.provider == Provider::Existing {
            BTreeSet::new()
        } else {
            shipped::foreign_kinds(&shipped, &self.fixtures)
        }
    }

    /// The cluster's own controllers, or what stands in for them, as steps name them.
    pub fn bystanders(&self) -> Vec<&'static str> {
        let housekeeper = self.housekeeper.as_ref().map(|_| HOUSEKEEPER);
        housekeeper.into_iter().chain(self.controls_manager.then_some(Component::ControllerManager.name())).collect()
    }

    /// Whether anything removes dependents, and the contents of a deleted namespace.
    pub fn collects_garbage(&self) -> bool {
        self.source.provider != Provider::Local || !self.bystanders().is_empty()
    }

    /// Whether the cluster has simulated nodes.
    pub fn simulates_nodes(&self) -> bool {
        self.source.provider == Provider::Local && self.source.plan.cluster.nodes > 0
    }

    /// Whether `client` is one of the operators.
    pub fn includes(&self, client: &str) -> bool {
        self.operators.iter().any(|operator| operator == client)
    }

    /// Selects the requests of the operators.
    pub fn clients(&self) -> Filter {
        self.operators.iter().fold(Filter::all(), Filter::or_client)
    }

    /// Whether `operator` runs as a Pod, and so may serve webhooks and has a Pod in the cluster.
    pub fn is_pod(&self, operator: &str) -> bool {
        self.source.plan.operators.get(operator).is_some_and(|spec| spec.is_local_pod() || spec.runs_in_pods())
    }

    /// The steps that follow the step of `act` at once.
    pub fn sequel(&self, act: &Act) -> Vec<Step> {
        let started = act.starts.as_ref().and_then(|operator| self.source.plan.operators.get(operator));
        // A package brings CRDs, which a garbage collector would take 30 s to notice.
        let brings_kinds = started.is_some_and(|spec| spec.package.is_some());
        self.bystanders().into_iter().filter(|_| brings_kinds).map(Step::restart).collect()
    }

    /// `steps` for a cluster that has had its `definitions` from its boot, whose controllers need no restart to know them.
    pub fn on_prepared_cluster(&self, steps: &[Step]) -> Vec<Step> {
        let is_needless = |step: &Step| {
            let restarts = |written: Value| self.bystanders().iter().any(|name| written["restart"] == *name);
            self.has_all_definitions && step.clone().written().is_ok_and(restarts)
        };
        steps.iter().filter(|step| !is_needless(step)).cloned().collect()
    }

    /// Whether the cluster has the kind of `object` before the operators start.
    pub fn set_up_serves(&self, object: &Value) -> bool {
        Object::try_from(object.clone())
            .is_ok_and(|object| shipped::foreign_kinds(&[object], &self.fixtures).is_empty())
    }

    /// What tells `operator` from the others in the name of a trial.
    pub fn tag<'a>(&self, operator: &'a str) -> &'a str {
        if self.operators.len() > 1 { operator } else { "" }
    }

    /// What a sentence calls `operator`.
    pub fn noun<'a>(&self, operator: &'a str) -> &'a str {
        if self.operators.len() > 1 { operator } else { "it" }
    }

    /// How an operator ended, each time that it did so by itself.
    pub fn exits(&self, history: &History) -> Vec<String> {
        let own = history.processes.iter().filter(|event| self.includes(&event.replica.name));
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
        scenario = scenario.cluster(self.cluster.clone()).operators_of(plan);
        for name in &self.operators {
            let replicas: u16 = if variation.doubled.as_ref() == Some(name) { 2 } else { 1 };
            scenario = scenario.edit_operator(name, |operator| {
                let operator = operator.replicas(replicas);
                if variation.restarts { operator.restart_always() } else { operator.restart_never() }
            });
        }
        if let Some(housekeeper) = &self.housekeeper {
            scenario = scenario.operator(HOUSEKEEPER, housekeeper.clone());
        }
        scenario.steps(steps.iter().cloned()).yaml()
    }
}
