//! The proxy and its faults, as real clients see them. Each test takes one cluster through many cases.

mod control_plane;
mod expiry;
mod kube_faults;
mod kubectl;
mod kubectl_faults;
mod lists;
mod passing;
mod record;
pub mod rig;
mod writes;
