//! Where clusters come from.
//!
//! A [`Supplier`] turns an [`Order`] into a [`Cluster`], through one of three providers: `local` runs the control
//! plane's binaries, `kind` makes `nodes` on a container [`Engine`], and `existing` borrows a namespace. The rest of
//! the harness sees only the trait, and talks to the apiserver through the client that [`connect`] gives. A local
//! cluster may wait in a [`Pool`] after its run, to be reset for another.

mod blocking;
mod context;
mod engine;
mod error;
mod existing;
pub mod issuers;
mod kind;
mod local;
mod nodes;
mod order;
mod pool;
mod provider;
mod ready;
mod room;
mod servers;
pub mod services;
mod settings;
pub mod simulated;
mod supplier;

pub use self::{
    context::Context,
    engine::{Claim, Engine, EngineError, Network, sweep_containers},
    error::ClusterError,
    existing::sweep_existing,
    local::ETCD_QUOTA,
    nodes::{Cause, Container, Containers, Followed, KindConfig},
    order::Order,
    pool::{Pool, Seat},
    provider::{Cluster, connect},
    room::Room,
    servers::{Origin, Pattern, Unshared},
    supplier::Supplier,
};
