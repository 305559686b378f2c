//! A cluster with no scenario, for `exec` and `doctor`.

use serde_json::{Value, json};

use super::{Error, Invocation, Job, invocation::end, stage::Stage};
use crate::{
    history::Software,
    scenario::{Scenario, to_yaml},
};

/// What came of work on a bare cluster.
pub struct Bare<T> {
    /// The work's own result, or why there was no cluster.
    pub outcome: Result<T, String>,
    pub software: Vec<Software>,
}

impl Invocation {
    /// Starts the cluster that `cluster` describes, does `work` on it, and removes it.
    pub async fn on_bare_cluster<T>(
        &self,
        name: &str,
        cluster: Value,
        work: impl AsyncFnOnce(&Stage) -> T,
    ) -> Result<Bare<T>, Error> {
        let document =
            json!({"apiVersion": "kubefault/v1", "kind": "Scenario", "name": name, "cluster": cluster, "steps": []});
        let job = Job::new(&Scenario::from_yaml(&to_yaml(&document))?, None, None, &self.options, &self.out)?;
        let job = Job { open_ended: true, ..job };
        let reporter = self.reporter(&job);
        let (recorder, stage) = self.boot(&job, &reporter).await?;
        let mut done = None;
        if let Some(stage) = stage {
            done = Some(work(&stage).await);
            self.close(stage, &recorder, &reporter).await;
        }
        let result = end(&recorder, &job.artifacts, &reporter);
        let reason = || result.checks.last().map(|check| check.message.clone()).unwrap_or_default();
        Ok(Bare { outcome: done.ok_or_else(reason), software: result.software.clone() })
    }
}
