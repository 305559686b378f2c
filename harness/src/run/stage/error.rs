//! Why a run cannot go on.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;

use crate::{
    access::AccessError,
    check::NotTaken,
    client::ApiError,
    cluster::{ClusterError, issuers::IssuerError, services::Unanswered, simulated::SimulationError},
    history::{CheckResult, Replica, StoreError, seconds},
    operator::OperatorError,
    populate::PopulateError,
    process::{CommandError, ScratchError},
    proxy::ProxyError,
    scenario::{ScenarioError, Target},
};

/// Why set-up or a step failed. Each makes the run inconclusive.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("the state after the step `{0}` is not known; name a step that is taken while the apiserver is up")]
    NoVersion(String),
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
    #[error("{0}{hint}", hint = webhook_hint(.0))]
    Api(#[from] ApiError),
    #[error(transparent)]
    Populate(#[from] PopulateError),
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    #[error("{object}: {cause}{}", webhook_hint(cause))]
    Object { object: String, cause: ApiError },
    /// `omit` has the kinds to leave out, if the object is from a package.
    #[error("{object}: {cause}\n{}", kind_hint(omit))]
    UnknownKind { object: String, cause: Box<ApiError>, omit: Vec<String> },
    #[error(transparent)]
    Issuer(#[from] IssuerError),
    #[error(
        "the webhooks of {replica} did not answer within {}: {cause}.\nSee its log. If it is not meant to serve this, \
         leave the kind out with `omit`.",
        seconds(*patience)
    )]
    NotServed { replica: Replica, patience: Duration, cause: Box<Unanswered> },
    #[error(
        "{0}. Use the `local` provider, run the operator's image in place of a `command`, or leave the kind out with `omit`."
    )]
    Unrouted(Box<Unanswered>),
    #[error("{0} is not running")]
    NotRunning(Target),
    #[error("no replica of {0} holds a lock; first `wait` for a `lease` check with `heldBy`")]
    NoLeader(String),
    #[error("several replicas of {0} hold locks; name one by its number")]
    SeveralLeaders(String),
    #[error("{0} did not get to work; see logs/{0}.log")]
    Idle(crate::scenario::Component),
    #[error("{0} did not get to work.{1}")]
    NoWork(Replica, String),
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

fn kind_hint(omit: &[String]) -> String {
    if omit.is_empty() {
        return "If the kind is a custom one, `apply` its CustomResourceDefinition first.".into();
    }
    format!(
        "To leave out what the cluster lacks, give the operator `omit: [{}]`, or a probe `--omit {}`. To keep it, \
         `apply` its CustomResourceDefinition before the operator starts.",
        omit.join(", "),
        omit.join(",")
    )
}

/// How the apiserver says that it could not connect to a webhook behind a Service, whose name and namespace it gives.
static UNREACHED_WEBHOOK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let reasons = "not found|no endpoints|connection re(?:fused|set)|EOF|dial tcp|deadline exceeded|Client.Timeout";
    Regex::new(&format!(r#"webhook.*Post "?https://([^./]+)\.([^./]+)\.svc:.*(?:{reasons})"#)).ok()
});

/// A line on what to do, if `error` comes from a webhook that nothing serves.
fn webhook_hint(error: &ApiError) -> String {
    let ApiError::Refused { code: 500.., message } = error else { return String::new() };
    let Some(found) = UNREACHED_WEBHOOK.as_ref().and_then(|pattern| pattern.captures(message)) else {
        return String::new();
    };
    let (_, [name, namespace]) = found.extract();
    format!(
        "\nNothing answered for the webhook behind the Service {namespace}/{name}. For an operator to serve it, give \
         that operator its `manifests`, `helm` or `bundle` together with its `command`, and have it running at this step."
    )
}
