//! Leads the cluster's Services to the Pods that run on this machine.
//!
//! The apiserver calls webhooks and aggregated APIs at the cluster IP of a Service. A local one is told to open such
//! connections through our socket (`egress`), where the `router` picks a ready replica among the `pods`, and a `tunnel`
//! carries the bytes. TLS runs from end to end, so no configuration has to change. The aggregator also wants to see
//! `endpoints`. A start waits in `reception` until the `hooks` that lead to its replica would be answered: the replica's
//! certificate must be one that they `trust`, and the apiserver must have taken them up (`uptake`).

mod egress;
mod endpoints;
mod hooks;
mod pods;
mod reception;
mod router;
mod selection;
mod trust;
mod tunnel;
mod uptake;

pub use self::{
    egress::{Egress, EgressError},
    pods::{Backend, LocalPod, Services},
    reception::{Reception, Unanswered},
};
