//! Which stand-ins a run has.
//!
//! A run with a local Pod gets cert-manager's once something that it applies refers to cert-manager. It gets the service
//! CA's with the first package, since an operator may ask for that with no sign beforehand. A run whose operators are in
//! real Pods gets cert-manager's only where applying would otherwise fail. Any other run gets none.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ObjectList;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    cert_manager::{self, INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET},
    error::IssuerError,
    kinds::{GROUP, certificates, definitions},
    office::Office,
    service_ca,
};
use crate::{
    client::{Api, ApiError},
    history::{Recorder, StandIn},
    scenario::{Object, Plan},
};

/// What the real issuers call themselves.
const CERT_MANAGER: &[&str] = &["cert-manager", "cert-manager-operator"];
const SERVICE_CA: &[&str] = &["service-ca", "service-ca-operator"];

/// Where objects come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// An `apply` step.
    Step,
    /// What an operator ships.
    Package,
}

/// The stand-ins of one run. Dropping it ends them.
#[derive(Default)]
pub struct Issuers {
    cert_manager: Mutex<Post>,
    service_ca: Mutex<Post>,
}

/// Who does an issuer's work.
#[derive(Default)]
enum Post {
    #[default]
    Vacant,
    StandIn {
        _task: AbortOnDropHandle<()>,
    },
    Real,
}

impl Post {
    fn held_by(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::StandIn { _task: AbortOnDropHandle::new(tokio::spawn(work)) }
    }

    /// Gives way if the real issuer, which has one of these `names`, is in the plan or among `objects`.
    fn yield_to(&mut self, names: &[&str], plan: &Plan, objects: &[Object]) {
        let is_shipped =
            |object: &Object| object.kind() == "Deployment" && is_named(&object.value()["metadata"], names);
        if names.iter().any(|name| plan.operators.contains_key(*name)) || objects.iter().any(is_shipped) {
            *self = Self::Real;
        }
    }

    /// Whether it is vacant, and the cluster does not have the real issuer either.
    async fn is_open(&mut self, names: &[&str], api: &Api) -> Result<bool, ApiError> {
        if matches!(self, Self::Vacant) {
            let deployments: ObjectList<Deployment> = api.get_as("/apis/apps/v1/deployments").await?;
            if deployments.iter().any(|deployment| is_named(&json!(deployment.metadata), names)) {
                *self = Self::Real;
            }
        }
        Ok(matches!(self, Self::Vacant))
    }
}

impl Issuers {
    /// Starts or ends stand-ins, as `objects` call for, which are about to be applied.
    pub async fn prepare_for(
        &self,
        objects: &[Object],
        origin: Origin,
        plan: &Plan,
        api: &Api,
        recorder: &Recorder,
    ) -> Result<(), IssuerError> {
        let office = |part| Office::new(api.clone(), recorder.clone(), part);
        let has_local_pods = plan.operators.values().any(|spec| spec.is_local_pod());
        let has_real_pods = plan.operators.values().any(|spec| spec.runs_in_pods());

        let mut post = self.service_ca.lock().await;
        post.yield_to(SERVICE_CA, plan, objects);
        if has_local_pods && origin == Origin::Package && post.is_open(SERVICE_CA, api).await? {
            *post = Post::held_by(service_ca::run(office(StandIn::ServiceCa)));
        }

        let mut post = self.cert_manager.lock().await;
        post.yield_to(CERT_MANAGER, plan, objects);
        let is_called_for = if has_local_pods {
            objects.iter().any(refers_to_cert_manager)
        } else {
            has_real_pods && objects.iter().any(is_of_cert_manager)
        };
        if !is_called_for || !post.is_open(CERT_MANAGER, api).await? {
            return Ok(());
        }
        let office = office(StandIn::CertManager);
        if !objects.iter().any(defines_cert_manager) && !serves_cert_manager(api).await? {
            office.declare();
            api.apply_all(&definitions())
                .await
                .map_err(|(object, cause)| IssuerError::Definition(object, cause.into()))?;
        } else if !has_local_pods {
            return Ok(());
        }
        *post = Post::held_by(cert_manager::run(office));
        Ok(())
    }
}

/// A chart puts its release's name before the Deployment's, and keeps the plain one in a label.
fn is_named(metadata: &Value, names: &[&str]) -> bool {
    names.iter().any(|name| metadata["name"] == *name || metadata["labels"]["app.kubernetes.io/name"] == *name)
}

async fn serves_cert_manager(api: &Api) -> Result<bool, ApiError> {
    let kind = certificates();
    match api.resolve(&kind.api_version, &kind.kind).await {
        Err(ApiError::Unserved { .. }) => Ok(false),
        resolved => resolved.map(|_| true),
    }
}

fn is_of_cert_manager(object: &Object) -> bool {
    object.api_version() == certificates().api_version
}

fn defines_cert_manager(object: &Object) -> bool {
    object.kind() == "CustomResourceDefinition" && object.value()["spec"]["group"] == GROUP
}

/// An operator that makes its Certificates itself shows that only in its RBAC.
fn refers_to_cert_manager(object: &Object) -> bool {
    let annotations = &object.value()["metadata"]["annotations"];
    let rules = object.value()["rules"].as_array().into_iter().flatten();
    let mut granted = rules.filter_map(|rule| rule["apiGroups"].as_array()).flatten();
    is_of_cert_manager(object)
        || defines_cert_manager(object)
        || [INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET].iter().any(|key| annotations[key].is_string())
        || granted.any(|group| group == GROUP)
}
