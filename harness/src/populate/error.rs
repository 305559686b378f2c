//! Why a load is refused, or fails.

use super::{capacity::LARGEST_OBJECT, csv::SMALLEST_SIZE};
use crate::{
    client::ApiError,
    scenario::{ScenarioError, bytes},
};

/// Why a load is refused, or fails.
#[derive(Debug, thiserror::Error)]
pub enum PopulateError {
    #[error("the template: {0}")]
    Template(String),
    #[error("a ClusterServiceVersion needs at least {SMALLEST_SIZE} bytes, and `size` is {0}")]
    TinyCsv(u64),
    #[error("each object has {}, and etcd takes at most {}", bytes(*.0), bytes(LARGEST_OBJECT))]
    HugeObject(u64),
    #[error(
        "{objects} objects need about {} in etcd, whose quota is {}; make them fewer or smaller",
        bytes(*needed), bytes(*quota)
    )]
    OverQuota { objects: u64, needed: u64, quota: u64 },
    #[error(
        "{objects} objects need about {} of memory, and {} is available; make them fewer or smaller",
        bytes(*needed), bytes(*available)
    )]
    OverMemory { objects: u64, needed: u64, available: u64 },
    #[error("{0} exists already; give the objects of each `populate` their own names or namespaces")]
    Exists(String),
    #[error("{object}: {cause}")]
    Object { object: String, cause: ApiError },
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
}

impl From<(String, ApiError)> for PopulateError {
    fn from((object, cause): (String, ApiError)) -> Self {
        Self::Object { object, cause }
    }
}
