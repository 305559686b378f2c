//! Waiting for a server to serve.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// A probe that fails costs the server little, and every tick of waiting is added to each boot.
const PROBE_EVERY: Duration = Duration::from_millis(20);
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// Returns once a GET of each path has succeeded, or with the last problem after `patience`.
pub async fn answers(client: &kube::Client, paths: &[&str], patience: Duration) -> Result<(), String> {
    let deadline = Instant::now() + patience;
    for path in paths {
        loop {
            let request = http::Request::get(*path).body(Vec::new()).map_err(|error| error.to_string())?;
            let problem = match timeout(PROBE_PATIENCE, client.request_text(request)).await {
                Ok(Ok(_)) => break,
                Ok(Err(kube::Error::Api(status))) => format!("{path} answered {}", status.code),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("{path} did not answer"),
            };
            if Instant::now() >= deadline {
                return Err(problem);
            }
            sleep(PROBE_EVERY).await;
        }
    }
    Ok(())
}
