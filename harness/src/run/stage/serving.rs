//! Applying objects, and the webhooks and certificates that they rely on.

use std::time::Duration;

use indexmap::IndexSet;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Stage, StepError};
use crate::{
    client::ApiError,
    cluster::{issuers::Origin, services::Unanswered},
    history::Replica,
    scenario::Object,
};

const SERVE_PATIENCE: Duration = Duration::from_secs(60);
/// A fault may be meant to keep a replica from getting its certificate.
const PATIENCE_UNDER_FAULTS: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// A pause may be this part of the time so far, since each look makes a connection to the replica.
const PAUSE_SHARE: u32 = 10;

impl Stage {
    /// Applies the objects of a step, with `namespace` for those that name none. Returns what is stored for the last.
    pub(super) async fn apply(&self, objects: &[Object], namespace: &str) -> Result<Value, StepError> {
        self.apply_from(Origin::Step, objects, namespace).await
    }

    /// The same for what an operator ships.
    pub(super) async fn apply_package(&self, objects: &[Object], namespace: &str) -> Result<Value, StepError> {
        self.apply_from(Origin::Package, objects, namespace).await
    }

    async fn apply_from(&self, origin: Origin, objects: &[Object], namespace: &str) -> Result<Value, StepError> {
        // A stand-in acts on the whole cluster, which must therefore be the run's own.
        if self.around.cluster.gate().is_none() {
            self.issuers.prepare_for(objects, origin, &self.plan, &self.api, &self.around.recorder).await?;
        }
        match self.api.in_namespace(namespace).apply_all(objects).await {
            Err((object, cause @ ApiError::Unserved { .. })) => {
                let omit = if origin == Origin::Package { self.unserved_kinds(objects).await } else { Vec::new() };
                Err(StepError::UnknownKind { object, cause: cause.into(), omit })
            }
            applied => Ok(applied?),
        }
    }

    /// All at once, so that the user need not find them run by run.
    async fn unserved_kinds(&self, objects: &[Object]) -> Vec<String> {
        let kinds: IndexSet<_> = objects.iter().map(|object| (object.api_version(), object.kind())).collect();
        let mut unserved = Vec::new();
        for (api_version, kind) in kinds {
            if let Err(ApiError::Unserved { .. }) = self.api.resolve(api_version, kind).await {
                unserved.push(kind.to_owned());
            }
        }
        unserved
    }

    /// Returns once the webhooks and APIs that lead to the local Pod `replica` answer, or it has no life left.
    pub(super) async fn until_served(&self, replica: &Replica) -> Result<(), StepError> {
        if self.components.outage().is_some() {
            return Ok(());
        }
        let has_faults = self.around.proxy.has_faults();
        let route = |address| self.around.cluster.route(address);
        let began = Instant::now();
        loop {
            let latest = self.around.services.pods().into_iter().rfind(|pod| pod.replica == *replica);
            let Some(pod) = latest else { return Ok(()) };
            let Err(cause) = self.reception.check(&self.api, &pod, route).await else { return Ok(()) };
            drop(pod);
            let waited = began.elapsed();
            match cause {
                Unanswered::Unrouted(_) => return Err(StepError::Unrouted(cause.into())),
                _ if has_faults && waited >= PATIENCE_UNDER_FAULTS => return Ok(()),
                _ if waited >= SERVE_PATIENCE => {
                    return Err(StepError::NotServed {
                        replica: replica.clone(),
                        patience: SERVE_PATIENCE,
                        cause: cause.into(),
                    });
                }
                _ => sleep(LOOK_EVERY.max(waited / PAUSE_SHARE)).await,
            }
        }
    }
}
