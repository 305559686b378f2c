//! The ways in which a replica can run: as a process, as a process that stands in for a Pod, as a container, or as a Pod
//! on a node.
//!
//! Each has a launcher, which begins one life at a time for the replica's supervisor, points it at the replica's
//! listener, and sends its output to the replica's log.

pub mod container;
mod in_cluster;
pub mod local;
mod pod;
pub mod process;

pub use container::{ContainerLauncher, Image};
pub use pod::{PodLauncher, load_images};
