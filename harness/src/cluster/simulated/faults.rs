//! The faults on Pods that are in force, as steps and the worker share them.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

use super::error::SimulationError;
use crate::{
    history::{Change, Event, FaultId, Recorder},
    scenario::{Component, PodFault},
};

/// Far more than writing the status of every Pod takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// The faults in force. Each new number asks the worker to go over all Pods.
#[derive(Clone, Default)]
pub struct Round {
    pub number: u64,
    pub faults: Vec<(FaultId, PodFault)>,
}

/// The steps' end.
pub struct PodFaults {
    asked: watch::Sender<Round>,
    done: watch::Receiver<u64>,
    recorder: Recorder,
}

/// The worker's end.
pub struct Rounds {
    pub asked: watch::Receiver<Round>,
    /// The number of the last round in which each Pod's status has been seen to be what it should.
    pub done: watch::Sender<u64>,
}

impl PodFaults {
    pub(super) fn new(recorder: Recorder) -> (Self, Rounds) {
        let (ask, asked) = watch::channel(Round::default());
        let (report, done) = watch::channel(0);
        (Self { asked: ask, done, recorder }, Rounds { asked, done: report })
    }

    /// Puts the fault that the history knows as `id` in force.
    pub fn inject(&self, id: FaultId, fault: PodFault) {
        self.ask(|faults| faults.push((id, fault)));
    }

    /// Ends a fault, from any thread. Returns whether it was in force.
    pub fn clear(&self, id: FaultId) -> bool {
        let is_in_force = self.asked.borrow().faults.iter().any(|(other, _)| *other == id);
        if is_in_force {
            self.ask(|faults| faults.retain(|(other, _)| *other != id));
            self.recorder.record(Event::FaultCleared { at: self.recorder.now(), fault: id });
        }
        is_in_force
    }

    /// Whether a fault is in force that has touched no Pod so far.
    pub fn has_unfired(&self) -> bool {
        let ids: Vec<FaultId> = self.asked.borrow().faults.iter().map(|(id, _)| *id).collect();
        self.recorder
            .read(|history| ids.iter().filter_map(|id| history.faults.get(id.0)).any(|fault| fault.firings.is_empty()))
    }

    /// Waits until the Pods show the faults that are in force now, and the history has their firings. During an
    /// outage they cannot, so it returns at once, and they catch up afterwards.
    pub async fn settled(&self) -> Result<(), SimulationError> {
        if ![Component::Etcd, Component::Apiserver].into_iter().all(|component| self.serves(component)) {
            return Ok(());
        }
        self.ask(|_| {});
        let number = self.asked.borrow().number;
        let mut done = self.done.clone();
        match timeout(PATIENCE, done.wait_for(|done| *done >= number)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(SimulationError::Unsettled(PATIENCE)),
        }
    }

    fn serves(&self, component: Component) -> bool {
        self.recorder.read(|history| {
            let last = history.last_change(&component.replica(), history.latest);
            last.is_some_and(|event| matches!(event.change, Change::Ready | Change::Resumed))
        })
    }

    fn ask(&self, edit: impl FnOnce(&mut Vec<(FaultId, PodFault)>)) {
        self.asked.send_modify(|round| {
            round.number += 1;
            edit(&mut round.faults);
        });
    }
}
