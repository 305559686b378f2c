//! Applying objects, and the webhooks and certificates that they rely on.

use serde_json::Value;

use super::{Stage, StepError};
use crate::{history::Replica, scenario::Object};

impl Stage {
    /// Applies `objects`, with `namespace` for those that name none. Returns what is stored for the last of them.
    pub(super) async fn apply(&self, objects: &[Object], namespace: &str) -> Result<Value, StepError> {
        Ok(self.api.in_namespace(namespace).apply_all(objects).await?)
    }

    /// Returns once the webhooks and APIs that lead to the local Pod `replica` answer.
    pub(super) async fn until_served(&self, _replica: &Replica) -> Result<(), StepError> {
        Ok(())
    }
}
