//! Why a load is refused, or fails.

use crate::{
    client::ApiError,
    scenario::{Mistake, ScenarioError, bytes},
};

/// Why a load is refused, or fails.
#[derive(Debug, thiserror::Error)]
pub enum PopulateError {
    #[error("the template: {0}")]
    Template(Mistake),
    #[error("a ClusterServiceVersion needs at least {least} bytes, and `size` is {size}")]
    TinyCsv { size: u64, least: u64 },
    #[error("each object has {}, and etcd takes at most {}", bytes(*size), bytes(*most))]
    HugeObject { size: u64, most: u64 },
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

// By hand, since `#[from]` would make the mistake a source too, and a chain of causes would tell it twice.
impl From<Mistake> for PopulateError {
    fn from(mistake: Mistake) -> Self {
        Self::Template(mistake)
    }
}

impl From<(String, ApiError)> for PopulateError {
    fn from((object, cause): (String, ApiError)) -> Self {
        Self::Object { object, cause }
    }
}
