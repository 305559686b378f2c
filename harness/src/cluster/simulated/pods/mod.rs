//! What a kubelet does with a Pod, less the containers.
//!
//! Each Pod has a `life`, which is the truth about its imagined containers, and its `status` is drawn from that. A life
//! moves on only when the apiserver shows its present stage, so a watcher sees every stage and a fault fires only once
//! it can be seen. What a Pod `needs` keeps it from starting.

mod kubelet;
mod life;
mod needs;
mod status;
#[cfg(test)]
mod tests;

pub use self::{kubelet::Kubelet, life::Circumstances, needs::missing};
