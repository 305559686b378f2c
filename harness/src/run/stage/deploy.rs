//! Operators that run as Pods: applying what they ship with, or finding the workload that another has created.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::{Instant, sleep};

use super::{Stage, StepError};
use crate::run::values::Scope;
use crate::{
    operator::{Deployed, LocalPodError, OperatorError, Shipment, dns_label, load_images, render_bundle, render_chart},
    scenario::{Contents, Object, OperatorSpec, StandsFor, items_mut},
};

/// An operator that has just started may first have to be elected.
const MAY_BE_CREATED: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Stage {
    /// Applies what the operator `name` ships, unless that is done or it ships nothing.
    pub(super) async fn deploy(&mut self, name: &str) -> Result<(), StepError> {
        let kubeconfig = &self.values.kubeconfig;
        let scope = Scope::Replica { values: &self.values, index: 0, kubeconfig, scratch: self.around.scratch.path() };
        let spec = self.plan.decode_operator(name, &scope)?;
        if let Some(StandsFor::Created(workload)) = &spec.stands_for {
            return self.adopt(name, &spec, workload).await;
        }
        if self.deployed.contains_key(name) {
            return Ok(());
        }
        let (objects, namespace) = match spec.contents() {
            Some(Contents::Manifests { sources, template }) => {
                (self.objects(sources, *template, &self.values).await?, None)
            }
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
        if spec.runs_in_pods() {
            load_images(&mut shipment, name, &self.around).await?;
        }
        let mut objects = shipment.objects();
        // To apply a large definition again would cost the apiserver a second.
        objects.retain(|object| !self.around.cluster.came_with(object));
        self.apply_package(&objects, namespace).await?;
        let namespace = shipment.metadata("namespace").unwrap_or(namespace).into();
        self.deployed.insert(name.into(), Arc::new(Deployed { shipment, namespace }));
        Ok(())
    }

    /// Reads the workload that the operator `name` stands for, once something has created it.
    async fn adopt(&mut self, name: &str, spec: &OperatorSpec, wanted: &str) -> Result<(), StepError> {
        // Each start has the workload as it is then, unless that cannot be known.
        if self.observer.is_away() && self.deployed.contains_key(name) {
            return Ok(());
        }
        let workload = wanted.split_once('/').map_or(wanted, |(workload, _)| workload);
        let deadline = Instant::now() + MAY_BE_CREATED;
        let found = loop {
            let found = self.workloads_named(workload).await?;
            match &found[..] {
                [_] => break found,
                [] if Instant::now() < deadline => sleep(LOOK_EVERY).await,
                [] => return Err(OperatorError::from(LocalPodError::NoWorkload(workload.into())).into()),
                several => {
                    let place = |one: &Object| format!("a {} in {}", one.kind(), one.namespace().unwrap_or_default());
                    let places = several.iter().map(place).collect::<Vec<_>>().join(", ");
                    let error = LocalPodError::SeveralWorkloads { name: workload.into(), places };
                    return Err(OperatorError::from(error).into());
                }
            }
        };
        let shipment = Shipment::new(&found, spec).map_err(OperatorError::from)?;
        let namespace = shipment.metadata("namespace").unwrap_or_default().into();
        self.deployed.insert(name.into(), Arc::new(Deployed { shipment, namespace }));
        Ok(())
    }

    async fn workloads_named(&self, name: &str) -> Result<Vec<Object>, StepError> {
        let mut found = Vec::new();
        for (kind, plural) in
            [("Deployment", "deployments"), ("StatefulSet", "statefulsets"), ("DaemonSet", "daemonsets")]
        {
            let selector = utf8_percent_encode(name, NON_ALPHANUMERIC);
            let mut list =
                self.api.get(&format!("/apis/apps/v1/{plural}?fieldSelector=metadata.name%3D{selector}")).await?;
            for item in items_mut(&mut list, "items").iter_mut().filter(|item| item.is_object()) {
                item["apiVersion"] = "apps/v1".into();
                item["kind"] = kind.into();
                found.extend(Object::try_from(item.take()).ok());
            }
        }
        Ok(found)
    }
}
