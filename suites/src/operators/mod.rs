//! One module for each operator.

pub mod cloud_credential;
pub mod cluster_policy;
pub mod custodian;
pub mod gardener;
pub mod image_api;
pub mod multiclusterhub;
pub mod network;
pub mod service_ca;
