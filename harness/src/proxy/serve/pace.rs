//! Keeps a throttled body to its rate.

use std::time::Duration;

use tokio::time::Instant;

use crate::proxy::faults::{Hit, NOTICEABLE};

/// A throttled body leaves in pieces that each take this long.
const STEP: Duration = Duration::from_millis(20);

/// The pace of one body.
pub struct Pace {
    bytes_per_second: u64,
    hit: Hit,
    /// When the bytes so far are paid for.
    due: Instant,
    /// How long bytes have been kept waiting.
    waited: Duration,
}

impl Pace {
    /// For a body that begins now.
    pub fn new(bytes_per_second: u64, hit: Hit) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1), hit, due: Instant::now(), waited: Duration::ZERO }
    }

    /// The most bytes that leave at once.
    pub fn piece(&self) -> u64 {
        ((self.bytes_per_second as f64 * STEP.as_secs_f64()) as u64).max(1)
    }

    /// Notes that so many bytes leave.
    pub fn charge(&mut self, bytes: usize) {
        // A late timer may be made up for, but a quiet spell earns no burst.
        let earliest = Instant::now().checked_sub(STEP).unwrap_or(self.due);
        self.due = self.due.max(earliest) + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
    }

    /// Whether the next piece may leave.
    pub fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// Keeps bytes that are ready waiting until they are due. False if the fault has been cleared.
    pub async fn wait(&mut self) -> bool {
        let wait = self.due.saturating_duration_since(Instant::now());
        if self.hit.cleared().run_until_cancelled(tokio::time::sleep_until(self.due)).await.is_none() {
            return false;
        }
        self.waited += wait;
        if self.waited >= NOTICEABLE {
            self.hit.show();
        }
        true
    }
}
