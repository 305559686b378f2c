//! What a scenario needs of its provider, checked before anything starts.

use super::{Error, Options};
use crate::{
    cluster::{Context, KindConfig, Supplier},
    scenario::{Action, Check, Component, Filter, OperatorSpec, Plan, Provider, ScenarioError, StandsFor},
};

/// Where the clusters of `plan` come from, if `provider` has all that it needs.
pub fn supplier(provider: Provider, plan: &Plan, options: &Options) -> Result<Supplier, Error> {
    for (name, spec) in &plan.operators {
        can_run(spec, provider).map_err(|unfit| plan.error(&["operators", name], unfit))?;
    }
    let pod_fault = plan.previews.iter().find(|(_, step)| matches!(step.action, Action::InjectPods { .. }));
    if let Some((template, _)) = pod_fault.filter(|_| provider != Provider::Local) {
        let message =
            format!("a fault on Pods needs simulated nodes, which the {provider} provider lacks; use --provider local");
        return Err(plan.step_error(template, message).into());
    }
    Ok(match provider {
        Provider::Local => Supplier::Local,
        Provider::Kind => {
            plan.cluster.kind_config.as_deref().map(KindConfig::read).transpose()?;
            Supplier::Kind
        }
        Provider::Existing => {
            leaves_the_cluster_alone(plan)?;
            Supplier::Existing(options.existing()?.ok_or_else(|| {
                let problem = "`existing` never guesses a cluster; give --kubeconfig FILE or --context NAME \
                               (KUBEFAULT_KUBECONFIG, KUBEFAULT_CONTEXT)";
                Error::setting("--provider", problem)
            })?)
        }
    })
}

/// Why a provider cannot run an operator.
#[derive(Debug, thiserror::Error)]
enum Unfit {
    #[error(
        "it runs in Pods, which the {0} provider cannot watch; use --provider kind, or add a `command` to run in \
         place of its image"
    )]
    NoNodes(Provider),
    #[error("the existing provider's cluster could not call a Pod on this machine; use --provider local or kind")]
    Unreachable,
    #[error("the {0} provider would run that workload's own Pods beside this program; use --provider local")]
    Doubled(Provider),
}

fn can_run(spec: &OperatorSpec, provider: Provider) -> Result<(), Unfit> {
    match (&spec.stands_for, provider) {
        (None, Provider::Local | Provider::Existing) if spec.runs_in_pods() => Err(Unfit::NoNodes(provider)),
        (Some(StandsFor::Shipped), Provider::Existing) => Err(Unfit::Unreachable),
        (Some(StandsFor::Created(_)), Provider::Kind | Provider::Existing) => Err(Unfit::Doubled(provider)),
        _ => Ok(()),
    }
}

impl Options {
    /// The existing cluster, if one is named.
    pub(crate) fn existing(&self) -> Result<Option<Context>, Error> {
        let flag = match (&self.kubeconfig, &self.context) {
            (None, None) => return Ok(None),
            (_, Some(_)) => "--context",
            (Some(_), None) => "--kubeconfig",
        };
        let read = Context::read(self.kubeconfig.as_deref(), self.context.as_deref());
        read.map(Some).map_err(|error| Error::setting(flag, error))
    }
}

fn leaves_the_cluster_alone(plan: &Plan) -> Result<(), ScenarioError> {
    let lacks = |what: &str| format!("the existing provider cannot {what}; use --provider local or kind");
    if !plan.cluster.apiserver_args.0.is_empty() {
        return Err(plan.error(&["cluster", "apiserverArgs"], lacks("set the apiserver's flags")));
    }
    if !plan.cluster.controller_manager {
        return Err(plan.error(&["cluster", "controllerManager"], lacks("turn off the controller-manager")));
    }
    for (name, operator) in &plan.document.operators {
        if operator.to_string().contains("$(host") {
            return Err(plan.error(&["operators", name], lacks("have its cluster call this machine")));
        }
    }
    let client_of = |filter: &Filter| Component::ALL.into_iter().find(|one| filter.covers_client(one.name()));
    for (template, step) in &plan.previews {
        let watched = |check: &Check| match check {
            Check::Process(process) => Component::named(&process.operator.name),
            _ => client_of(&check.filter()?),
        };
        let touched = match &step.action {
            Action::Control(_, target) => Component::named(&target.name),
            Action::Inject { fault, .. } => client_of(&fault.filter),
            other => other.checks().into_iter().find_map(watched),
        };
        if let Some(component) = touched {
            return Err(plan.step_error(template, lacks(&format!("control or watch the {component}"))));
        }
    }
    Ok(())
}
