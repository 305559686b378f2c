//! The harness's own requests to the apiserver. They bypass the proxy, so no check counts them and no fault hits them.

mod discovery;
mod objects;
mod openapi;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, header};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

pub use self::{
    discovery::Resource,
    objects::{conceal_secret, secret_values},
};
use crate::{
    access::{Access, AccessError},
    cluster::{ExistingError, Permit, Steward},
    history::{Recorder, seconds},
};

/// The apiserver's own default limit.
const REQUEST_PATIENCE: Duration = Duration::from_secs(60);
/// A scenario may set a request timeout that is meant for its operator, and that a busy server misses.
const TRIES_ON_TIMEOUT: usize = 5;

pub const JSON: &str = "application/json";

/// An admin's client, which knows the cluster's resources.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    recorder: Recorder,
    namespace: String,
    steward: Option<Arc<Steward>>,
    /// By `apiVersion`.
    resources: Arc<Mutex<HashMap<String, Vec<Resource>>>>,
}

/// Why a request of the harness failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the apiserver answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the apiserver cannot be reached: {0}")]
    Unreachable(String),
    #[error("the apiserver did not answer within {}", seconds(REQUEST_PATIENCE))]
    Silent,
    #[error("the cluster serves no {kind} in {api_version}{hint}")]
    Unserved { api_version: String, kind: String, hint: String },
    #[error("its definition was not established: {0}")]
    NotEstablished(String),
    #[error("the request cannot be made: {0}")]
    Malformed(#[from] http::Error),
    #[error(transparent)]
    Existing(#[from] ExistingError),
}

impl ApiError {
    /// Whether the apiserver answered with this status.
    pub fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused { code: status.code, message: status.message },
            other => {
                let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
                Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

impl Api {
    pub async fn new(admin: &Access, steward: Option<Arc<Steward>>, recorder: Recorder) -> Result<Self, AccessError> {
        Ok(Self {
            client: admin.client().await?,
            recorder,
            steward,
            namespace: admin.namespace.clone(),
            resources: Arc::default(),
        })
    }

    /// The same, with another namespace for objects that name none.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        patiently(|| self.send(Method::GET, path, JSON, JSON, Vec::new())).await.0
    }

    /// Sends a request, and again after a 429, which says that it was not carried out and when to come back.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Value, ApiError> {
        let body = match self.steward.as_ref().filter(|_| method != Method::GET) {
            None => body,
            Some(steward) => match steward.vet(&method, path, content_type, body).await? {
                Permit::Send(body) => body,
                Permit::Needless(stored) => return Ok(stored),
            },
        };
        let deadline = Instant::now() + REQUEST_PATIENCE;
        loop {
            let request = http::Request::builder().method(&method).uri(path);
            let request = request.header(header::ACCEPT, accept).header(header::CONTENT_TYPE, content_type);
            match timeout_at(deadline, self.client.request(request.body(body.clone())?)).await {
                Ok(Err(kube::Error::Api(status))) if status.code == 429 && Instant::now() < deadline => {
                    let asked = status.details.map_or(0, |details| details.retry_after_seconds);
                    sleep(Duration::from_secs(asked.clamp(1, 5).into())).await;
                }
                Ok(reply) => return Ok(reply?),
                Err(_) => return Err(ApiError::Silent),
            }
        }
    }
}

/// How often a request was sent.
pub enum Tries {
    One,
    /// The earlier ones may have been carried out.
    Several,
}

/// Sends a request, and again if the apiserver's own timeout ends it.
pub async fn patiently<F: Future<Output = Result<Value, ApiError>>>(
    send: impl Fn() -> F,
) -> (Result<Value, ApiError>, Tries) {
    let mut outcome = (send().await, Tries::One);
    for _ in 1..TRIES_ON_TIMEOUT {
        if outcome.0.as_ref().is_err_and(|error| error.is(504)) {
            outcome = (send().await, Tries::Several);
        }
    }
    outcome
}
