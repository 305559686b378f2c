//! Why simulated nodes cannot do what is asked.

use std::time::Duration;

use crate::{access::AccessError, client::ApiError, history::seconds};

/// Why simulated nodes cannot do what is asked.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error("the simulated nodes could not be registered: {0}")]
    Unregistered(#[from] ApiError),
    #[error("a fault on Pods needs simulated nodes; set `cluster.nodes`, and use --provider local")]
    NoNodes,
    #[error(
        "the simulated nodes could not write the status of their Pods within {}; look for `pods/status` in audit.log",
        seconds(*.0)
    )]
    Unsettled(Duration),
}
