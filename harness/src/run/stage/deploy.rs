//! Operators that run in Pods: applying what they ship with, and explaining why they do not get to work.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{Stage, StepError};
use crate::run::values::Scope;
use crate::{
    history::{History, Interval, Replica, Request, Time},
    operator::{Deployed, OperatorError, Shipment, dns_label, load_images, render_bundle, render_chart},
    scenario::Contents,
};

/// An operator that has sent nothing for this long may simply have nothing to say.
const FIRST_WORD_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const MOST_REFUSALS: usize = 5;

impl Stage {
    /// Applies the manifests or the chart of the operator `name`, unless that is done or it has none.
    pub(super) async fn deploy(&mut self, name: &str) -> Result<(), StepError> {
        if self.deployed.contains_key(name) {
            return Ok(());
        }
        let scope = Scope::Replica { values: &self.values, index: 0, kubeconfig: &self.values.kubeconfig };
        let spec = self.plan.decode_operator(name, &scope)?;
        let (objects, namespace) = match spec.contents() {
            Some(Contents::Manifests { sources, template }) => (self.objects(sources, *template).await?, None),
            Some(Contents::Helm(helm)) => {
                let kinds = self.api.survey().await?.into_iter();
                let served = kinds.flat_map(|one| [format!("{}/{}", one.api_version, one.kind), one.api_version]);
                let served: Vec<String> = served.collect::<BTreeSet<_>>().into_iter().collect();
                (render_chart(helm, &dns_label(name), &served, &self.around).await?, helm.namespace.as_deref())
            }
            Some(Contents::Bundle(folder)) => {
                let rendered = render_bundle(&self.plan.folder.join(folder), &self.values.namespace);
                (rendered.map_err(|cause| OperatorError::Bundle(cause.into()))?, None)
            }
            None => return Ok(()),
        };
        let namespace = namespace.unwrap_or(&self.values.namespace);
        let mut shipment = Shipment::new(&objects, &spec).map_err(OperatorError::from)?;
        load_images(&mut shipment, name, &self.around).await?;
        self.apply_package(&shipment.objects(), namespace).await?;
        let namespace = shipment.metadata("namespace").unwrap_or(namespace).into();
        self.deployed.insert(name.into(), Arc::new(Deployed { shipment, namespace }));
        Ok(())
    }

    /// Fails if the Pod of `replica`, started at `from`, exits or is refused before it has read or written anything.
    pub(super) async fn until_pod_works(&self, replica: &Replica, from: Time) -> Result<(), StepError> {
        // A fault may be meant to keep it from working.
        if self.around.proxy.has_faults() {
            return Ok(());
        }
        let (recorder, supervised) = (&self.around.recorder, self.replicas[replica].supervised());
        let works = async {
            let is_work = |request: &Request| request.accepted() && !request.resource.is_empty();
            while !recorder.read(|history| sent(history, replica, from).any(is_work)) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let problem = tokio::select! {
            biased;
            () = works => return Ok(()),
            exit = supervised.exited() => {
                format!(" It ended with {exit}.{} The end of its log:\n{}", self.refusals(replica, from), supervised.tail())
            }
            () = tokio::time::sleep(FIRST_WORD_PATIENCE) => self.refusals(replica, from),
        };
        if problem.is_empty() { Ok(()) } else { Err(StepError::NoWork(replica.clone(), problem)) }
    }

    /// A sentence on what the apiserver has forbidden `replica` since `from`, or nothing.
    fn refusals(&self, replica: &Replica, from: Time) -> String {
        let refused: BTreeSet<String> = self.around.recorder.read(|history| {
            let forbidden = sent(history, replica, from).filter(|request| request.code() == Some(403));
            forbidden.map(|request| format!("{} {}", request.verb, request.resource)).collect()
        });
        let shown: Vec<String> = refused.into_iter().take(MOST_REFUSALS).collect();
        if shown.is_empty() {
            return String::new();
        }
        format!(" {replica} was forbidden to {}; check its RBAC.", shown.join(", "))
    }
}

fn sent<'a>(history: &'a History, replica: &'a Replica, from: Time) -> impl Iterator<Item = &'a Request> {
    history.requests_in(Interval { from, to: history.latest }).iter().filter(|request| request.sender() == *replica)
}
