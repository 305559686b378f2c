//! Waiting for a server to serve.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// Every tick of waiting is added to each boot.
const PROBE_EVERY: Duration = Duration::from_millis(20);
/// A slow start means a busy machine, which probes slow further. So a pause may be this part of the time so far.
const PAUSE_SHARE: u32 = 40;
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// Returns once a GET of each path has succeeded, or with the last problem after `patience`.
pub async fn answers(client: &kube::Client, paths: &[&str], patience: Duration) -> Result<(), String> {
    let began = Instant::now();
    for path in paths {
        loop {
            let request = http::Request::get(*path).body(Vec::new()).map_err(|error| error.to_string())?;
            let problem = match timeout(PROBE_PATIENCE, client.request_text(request)).await {
                Ok(Ok(_)) => break,
                Ok(Err(kube::Error::Api(status))) => format!("{path} answered {}", status.code),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("{path} did not answer"),
            };
            if began.elapsed() >= patience {
                return Err(problem);
            }
            sleep(PROBE_EVERY.max(began.elapsed() / PAUSE_SHARE)).await;
        }
    }
    Ok(())
}
