//! The choice of a replica for each connection to a Service.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    pods::Services,
    selection::{is_endpoint, target_port},
    tunnel::Tunnel,
};
use crate::history::{CallOutcome, Event, Recorder, ServiceCall};

/// Gives the connections to a Service to its ready replicas in turn, and records the calls.
pub struct Router {
    services: Services,
    recorder: Recorder,
    /// How many connections each Service has had, by its UID.
    turns: Mutex<HashMap<String, usize>>,
}

impl Router {
    pub fn new(services: Services, recorder: Recorder) -> Self {
        Self { services, recorder, turns: Mutex::default() }
    }

    /// Connects to a replica behind `port` of `service`, or returns the call that failed.
    pub async fn connect(&self, service: Service, port: u16) -> Result<Tunnel, ServiceCall> {
        let record = |outcome| {
            let call = ServiceCall {
                at: self.recorder.now(),
                namespace: service.namespace().unwrap_or_default().as_str().into(),
                service: service.name_any().as_str().into(),
                port,
                outcome,
            };
            self.recorder.record(Event::ServiceCall(call.clone()));
            call
        };
        let ready = self.services.pods().into_iter().filter(|pod| is_endpoint(&service, pod));
        let mut targets: Vec<_> = ready.filter_map(|pod| Some((target_port(&service, port, &pod)?, pod))).collect();
        targets.sort_by(|(_, one), (_, other)| one.replica.cmp(&other.replica));
        let first = self.next_turn(&service).checked_rem(targets.len()).unwrap_or_default();
        targets.rotate_left(first);
        for (target, pod) in targets {
            match pod.backend.connect(target).await {
                Ok(stream) => {
                    tracing::trace!("a connection to {}:{port} goes to {}:{target}", service.name_any(), pod.name);
                    let call = record(CallOutcome::Reached(pod.replica.clone()));
                    return Ok(Tunnel {
                        stream,
                        pod: Arc::downgrade(&pod),
                        service,
                        call,
                        recorder: self.recorder.clone(),
                    });
                }
                // To try the next would hide a replica that a real cluster would go on sending calls to.
                Err(_) if pod.backend.is_ready() => return Err(record(CallOutcome::RefusedBy(pod.replica.clone()))),
                Err(_) => {}
            }
        }
        Err(record(CallOutcome::NoReadyReplica))
    }

    fn next_turn(&self, service: &Service) -> usize {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        *turns.entry(service.uid().unwrap_or_default()).and_modify(|turn| *turn += 1).or_default()
    }
}
