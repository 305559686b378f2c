//! A fault that lasts as long as a value.

use std::{fmt, sync::Weak};

use crate::{
    cluster::simulated::PodFaults,
    history::{FaultId, Recorder},
    proxy::Proxy,
    schedule::on_runtime,
};

/// A fault in force. Dropping it clears the fault.
#[must_use = "dropping the guard clears the fault at once"]
pub struct FaultGuard {
    pub(super) id: FaultId,
    pub(super) proxy: Weak<Proxy>,
    pub(super) pods: Weak<PodFaults>,
    pub(super) recorder: Recorder,
}

impl FaultGuard {
    /// How often it has fired so far. A fault on Pods fires once for each Pod.
    pub fn firings(&self) -> usize {
        self.recorder.read(|history| history.faults.get(self.id.0).map_or(0, |fault| fault.firings.len()))
    }

    /// Clears the fault, as a drop does, and also waits until the connections that it closed are gone, or
    /// until the status of the Pods no longer shows it.
    pub async fn clear(self) {
        if let Some(pods) = self.pods.upgrade().filter(|pods| pods.clear(self.id)) {
            // Pods that cannot be written now recover later, and the test's next check tells.
            let _ = on_runtime(pods.settled()).await;
        } else if let Some(proxy) = self.proxy.upgrade() {
            proxy.clear(self.id).await;
        }
    }
}

impl Drop for FaultGuard {
    fn drop(&mut self) {
        if let Some(pods) = self.pods.upgrade() {
            pods.clear(self.id);
        }
        if let Some(proxy) = self.proxy.upgrade() {
            proxy.clear_now(self.id);
        }
    }
}

impl fmt::Debug for FaultGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultGuard").field("firings", &self.firings()).finish_non_exhaustive()
    }
}
