//! Where clusters come from.
//!
//! A [`Supplier`] turns an [`Order`] into a [`Cluster`], through one of three providers: `local` runs the control
//! plane's binaries, `kind` makes `nodes` on a container [`Engine`], and `existing` borrows a namespace. The rest of
//! the harness sees only the trait, and talks to the apiserver through the client that [`connect`] gives.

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
mod provider;
mod ready;
mod room;
pub mod services;
mod settings;
pub mod simulated;
mod supplier;

pub use self::{
    context::Context,
    engine::{Claim, Engine, EngineError, sweep_containers},
    error::ClusterError,
    existing::sweep_existing,
    local::ETCD_QUOTA,
    nodes::{Cause, Container, Containers, Followed, KindConfig},
    order::Order,
    provider::{Cluster, connect},
    room::Room,
    supplier::Supplier,
};
