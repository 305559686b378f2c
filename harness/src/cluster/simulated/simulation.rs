//! Starting the simulation, and holding it.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{error::SimulationError, faults::PodFaults, nodes::Fleet, storage, view::View, worker::Worker};
use crate::{
    access::Access,
    client::Api,
    history::{Event, Recorder, StandIn},
};

/// Simulated nodes at work. Once this is dropped, their objects stay as they are.
pub struct Simulation {
    faults: Arc<PodFaults>,
    _task: AbortOnDropHandle<()>,
}

impl Simulation {
    /// Returns when `count` nodes are ready for Pods. Call it before the controllers start, so that they know them.
    pub async fn start(admin: &Access, count: u16, recorder: Recorder) -> Result<Self, SimulationError> {
        recorder.record(Event::StandIn(StandIn::SimulatedNodes));
        let api = Api::new(admin).await?;
        let (fleet, _) = tokio::try_join!(Fleet::register(&api, count), storage::default_class().send(&api))?;
        let (view, changes) = View::open(&admin.client().await?);
        let (faults, rounds) = PodFaults::new(recorder.clone());
        let task = tokio::spawn(async move {
            let worker = Worker::new(&view, &fleet, recorder);
            tokio::join!(worker.run(&api, changes, rounds), fleet.keep_leases(&api, &view.nodes));
        });
        Ok(Self { faults: faults.into(), _task: AbortOnDropHandle::new(task) })
    }

    /// The faults on its Pods.
    pub fn faults(&self) -> &Arc<PodFaults> {
        &self.faults
    }
}
