//! The lives of all Pods, and the writes that make the apiserver show them.

use std::{
    collections::{HashMap, HashSet},
    net::Ipv4Addr,
};

use k8s_openapi::api::core::v1::Pod;

use super::{
    life::{Circumstances, Life, Stage},
    status::render,
};
use crate::{
    cluster::simulated::{
        addresses::Pool,
        subject::{Kind, Subject},
        write::{Decision, Write},
    },
    history::{Event, FaultId, Recorder},
};

/// One kubelet for all the simulated nodes.
pub struct Kubelet {
    tenants: HashMap<Subject, Tenant>,
    addresses: Pool,
    recorder: Recorder,
}

struct Tenant {
    life: Life,
    /// A fault fires once for each Pod.
    fired: HashSet<FaultId>,
}

impl Kubelet {
    pub fn new(recorder: Recorder) -> Self {
        Self { tenants: HashMap::new(), addresses: Pool::for_pods(), recorder }
    }

    /// The Pods that it knows.
    pub fn subjects(&self) -> Vec<Subject> {
        self.tenants.keys().cloned().collect()
    }

    /// Lets go of a Pod that has gone.
    pub fn forget(&mut self, pod: &Subject) {
        if let Some(address) = self.tenants.remove(pod).and_then(|tenant| tenant.life.address) {
            self.addresses.release(address);
        }
    }

    /// The next step for `pod`, which is on the node with the address `host`.
    pub fn decide(&mut self, pod: &Pod, host: Ipv4Addr, around: &Circumstances) -> Decision {
        let subject = Kind::Pod.of(pod);
        let is_known = self.tenants.get(&subject).is_some_and(|tenant| tenant.life.uid == pod.metadata.uid);
        if !is_known {
            self.forget(&subject);
        }
        let admit = || Tenant { life: Life::new(pod, self.addresses.take(), around), fired: HashSet::new() };
        let tenant = self.tenants.entry(subject).or_insert_with(admit);
        tenant.life.accept_end(pod, around);
        if is_known && let Some(write) = tenant.publish(pod, host, around, &self.recorder) {
            return Decision::Write(write);
        }
        let due = tenant.life.advance(pod, around);
        if let Some(write) = tenant.publish(pod, host, around, &self.recorder) {
            return Decision::Write(write);
        }
        // With no grace left, only finalizers keep it.
        let is_in_grace = pod.metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0);
        match (&tenant.life.stage, due) {
            (_, Some(due)) => Decision::Until(due),
            (Stage::Ended(_), _) if is_in_grace => Decision::Write(Write::delete(pod)),
            (Stage::Waiting(Some(missing)), _) => Decision::Await(missing.subject.clone()),
            _ => Decision::Rest,
        }
    }
}

impl Tenant {
    /// The write that `pod` needs to show its life. If it needs none, the faults behind its stage have been seen.
    fn publish(&mut self, pod: &Pod, host: Ipv4Addr, around: &Circumstances, recorder: &Recorder) -> Option<Write> {
        let status = render(pod, pod.spec.as_ref()?, &self.life, host, &around.stamp);
        if pod.status.as_ref() != Some(&status) {
            return Some(Write::status(pod, status));
        }
        for &fault in self.life.causes.iter().filter(|fault| self.fired.insert(**fault)) {
            recorder.record(Event::FaultFired { at: recorder.now(), fault, request: None });
        }
        None
    }
}
