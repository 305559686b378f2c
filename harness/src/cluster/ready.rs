//! Waiting for a server to serve.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::error::{ClusterError, Unready};
use crate::{
    client::{Api, ApiError},
    tools::VersionRequest,
};

/// Every tick of waiting is added to each boot.
const PROBE_EVERY: Duration = Duration::from_millis(20);
/// A slow start means a busy machine, which probes slow further. So a pause may be this part of the time so far.
const PAUSE_SHARE: u32 = 40;
const PROBE_PATIENCE: Duration = Duration::from_secs(10);
const VERSION_PATIENCE: Duration = Duration::from_secs(30);

/// Far more than a start takes, even on a machine that is busy with other clusters.
pub const START_PATIENCE: Duration = Duration::from_secs(120);
/// What an apiserver answers once it serves.
pub const APISERVER: [&str; 2] = ["/readyz", "/api/v1/namespaces/default"];

/// Returns once a GET of each path has succeeded, or with the last problem after `patience`.
pub async fn answers(api: &Api, paths: &[&'static str], patience: Duration) -> Result<(), Box<Unready>> {
    for &path in paths {
        let answer =
            || async move { api.probe(path, PROBE_PATIENCE).await.map_err(|cause| Unready::Request { path, cause }) };
        until(patience, answer).await?;
    }
    Ok(())
}

/// Returns once `probe` has succeeded, or with its last problem after `patience`.
pub async fn until<F: Future<Output = Result<(), Unready>>>(
    patience: Duration,
    probe: impl Fn() -> F,
) -> Result<(), Box<Unready>> {
    let began = Instant::now();
    loop {
        match probe().await {
            Err(_) if began.elapsed() < patience => sleep(PROBE_EVERY.max(began.elapsed() / PAUSE_SHARE)).await,
            outcome => return Ok(outcome?),
        }
    }
}

/// The apiserver's version, if it is one that `wanted` accepts. `origin` names what decided it.
pub async fn require_version(api: &Api, wanted: VersionRequest, origin: &str) -> Result<String, ClusterError> {
    let reply = timeout(VERSION_PATIENCE, api.get("/version")).await.unwrap_or(Err(ApiError::Silent(VERSION_PATIENCE)));
    let reply = reply.map_err(|problem| ClusterError::Unreachable { origin: origin.into(), problem })?;
    let found = reply["gitVersion"].as_str().unwrap_or_default().trim_start_matches('v').to_owned();
    match found.split(['-', '+']).next().unwrap_or_default().parse() {
        Ok(VersionRequest::Exact(version)) if wanted.accepts(version) => Ok(found),
        _ if wanted == VersionRequest::Unspecified => Ok(found),
        _ => Err(ClusterError::WrongVersion { wanted, found, origin: origin.into() }),
    }
}
