//! The three durations of an election.

use std::{str::FromStr, time::Duration};

use crate::support::duration;

/// client-go stretches a candidate's retry period by up to this share of it.
const JITTER: f64 = 1.2;

/// Written `DURATION/RENEW-DEADLINE/RETRY-PERIOD`, as in `15s/10s/2s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    /// How long a record must stand unchanged before a candidate takes over.
    pub duration: Duration,
    /// How long a leader tries to renew before it gives up.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl Timings {
    /// A candidate's pause between tries: 1 to 2.2 retry periods.
    pub fn jittered_retry(&self) -> Duration {
        self.retry_period.mul_f64(1.0 + JITTER * rand::random::<f64>())
    }
}

impl FromStr for Timings {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parts = text.split('/').map(duration).collect::<anyhow::Result<Vec<_>>>()?;
        let [duration, renew_deadline, retry_period] = parts[..] else {
            anyhow::bail!("write duration, renew deadline and retry period, as in 15s/10s/2s");
        };
        anyhow::ensure!(duration.subsec_nanos() == 0, "a lock stores its duration in whole seconds");
        anyhow::ensure!(duration > renew_deadline, "the duration must be longer than the renew deadline");
        anyhow::ensure!(
            renew_deadline > retry_period.mul_f64(JITTER),
            "the renew deadline must be longer than {JITTER} retry periods"
        );
        Ok(Self { duration, renew_deadline, retry_period })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_timings_that_cannot_work() {
        for text in ["", "15s/10s", "15/10/2", "10s/10s/2s", "15s/2s/2s", "1500ms/1s/100ms", "15s/10s/0s"] {
            assert!(text.parse::<Timings>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_candidate_sleeps_as_long_as_client_go() {
        let timings: Timings = "6m/4m30s/90s".parse().unwrap();
        assert!((0..1000).all(|_| (90.0..=198.0).contains(&timings.jittered_retry().as_secs_f64())));
    }
}
