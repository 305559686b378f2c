//! Why a run cannot go on.

use std::time::Duration;

use crate::{
    access::AccessError,
    check::NotTaken,
    client::ApiError,
    cluster::{ClusterError, simulated::SimulationError},
    history::{CheckResult, StoreError},
    operator::OperatorError,
    populate::PopulateError,
    process::{CommandError, ScratchError},
    proxy::ProxyError,
    scenario::{ScenarioError, Target},
};

/// Why set-up or a step failed. Each makes the run inconclusive.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Operator(#[from] OperatorError),
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Scratch(#[from] ScratchError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Populate(#[from] PopulateError),
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    #[error("{object}: {cause}")]
    Object { object: String, cause: ApiError },
    #[error("{0} is not running")]
    NotRunning(Target),
    #[error("no replica of {0} holds a lock; first `wait` for a `lease` check with `heldBy`")]
    NoLeader(String),
    #[error("several replicas of {0} hold locks; name one by its number")]
    SeveralLeaders(String),
    #[error("{0} did not get to work; see logs/{0}.log")]
    Idle(crate::scenario::Component),
    #[error("{0} did not get to work.{1}")]
    NoWork(crate::history::Replica, String),
    #[error(transparent)]
    NotTaken(#[from] NotTaken),
    /// A `wait` ended unmet, `after` this long.
    #[error("{}", seen.message)]
    Unmet { seen: Box<CheckResult>, after: Duration, was_hopeless: bool },
}

impl From<(String, ApiError)> for StepError {
    fn from((object, cause): (String, ApiError)) -> Self {
        Self::Object { object, cause }
    }
}
