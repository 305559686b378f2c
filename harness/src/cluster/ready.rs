//! Waiting for a server to serve.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// Every tick of waiting is added to each boot.
const PROBE_EVERY: Duration = Duration::from_millis(20);
/// A slow start means a busy machine, which probes slow further. So a pause may be this part of the time so far.
const PAUSE_SHARE: u32 = 40;
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// Far more than a start takes, even on a machine that is busy with other clusters.
pub const START_PATIENCE: Duration = Duration::from_secs(120);
/// What an apiserver answers once it serves.
pub const APISERVER: [&str; 2] = ["/readyz", "/api/v1/namespaces/default"];

/// Returns once a GET of each path has succeeded, or with the last problem after `patience`.
pub async fn answers(client: &kube::Client, paths: &[&str], patience: Duration) -> Result<(), String> {
    let answer = async |path: &str| {
        let request = http::Request::get(path).body(Vec::new()).map_err(|error| error.to_string())?;
        match timeout(PROBE_PATIENCE, client.request_text(request)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(kube::Error::Api(status))) => Err(format!("{path} answered {}", status.code)),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("{path} did not answer")),
        }
    };
    for path in paths {
        until(patience, || answer(path)).await?;
    }
    Ok(())
}

/// Returns once `probe` has succeeded, or with its last problem after `patience`.
pub async fn until<F: Future<Output = Result<(), String>>>(
    patience: Duration,
    probe: impl Fn() -> F,
) -> Result<(), String> {
    let began = Instant::now();
    loop {
        match probe().await {
            Err(_) if began.elapsed() < patience => sleep(PROBE_EVERY.max(began.elapsed() / PAUSE_SHARE)).await,
            outcome => return outcome,
        }
    }
}
