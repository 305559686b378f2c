//! What every operator needs.

mod controller;
pub mod image_streams;
mod process;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::api::{ApiResource, GroupVersionKind};

pub use controller::{Watched, control};
pub use process::{Process, tls_provider};

/// Writes one line to the log.
pub fn log(message: impl std::fmt::Display) {
    eprintln!("{:.3} {message}", Timestamp::now());
}

/// Reads a duration above zero, such as `500ms` or `2m30s`.
pub fn duration(text: &str) -> anyhow::Result<Duration> {
    let duration: SignedDuration = text.parse()?;
    anyhow::ensure!(duration.is_positive(), "{text} is not above zero");
    anyhow::ensure!(duration <= SignedDuration::from_hours(24), "{text} is more than a day");
    Ok(duration.unsigned_abs())
}

/// The pause before trying again, after `failures` in a row.
pub fn backoff(failures: u32) -> Duration {
    (Duration::from_millis(50) * 2u32.pow(failures.min(10))).min(Duration::from_secs(30))
}

/// A custom resource whose plural is regular.
pub fn custom(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}
