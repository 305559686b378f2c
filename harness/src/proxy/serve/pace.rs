//! Keeps a throttled body to its rate.

use std::time::Duration;

use tokio::time::Instant;

use crate::proxy::faults::Hit;

/// A throttled body leaves in pieces that each take this long.
const STEP: Duration = Duration::from_millis(20);

/// The pace of one body.
pub struct Pace {
    bytes_per_second: u64,
    hit: Hit,
    /// When the bytes so far are paid for.
    due: Instant,
    has_begun: bool,
}

impl Pace {
    /// For a body that begins now.
    pub fn new(bytes_per_second: u64, hit: Hit) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1), hit, due: Instant::now(), has_begun: false }
    }

    /// The most bytes that leave at once.
    pub fn piece(&self) -> u64 {
        ((self.bytes_per_second as f64 * STEP.as_secs_f64()) as u64).max(1)
    }

    /// Notes that so many bytes leave.
    pub fn charge(&mut self, bytes: usize) {
        // A late timer may be made up for, but a quiet spell earns no burst.
        let earliest = Instant::now().checked_sub(STEP).unwrap_or(self.due);
        self.due = self.due.max(earliest) + self.time_for(bytes as u64);
    }

    /// Whether the `ready` bytes have to wait. The first always do, since a slow link slows a small body too.
    pub fn holds_back(&mut self, ready: usize) -> bool {
        if std::mem::replace(&mut self.has_begun, true) {
            return self.due > Instant::now();
        }
        self.due = Instant::now() + self.time_for(self.piece().min(ready as u64));
        true
    }

    /// Keeps bytes that are ready waiting until they are due. False if the fault has been cleared.
    pub async fn wait(&mut self) -> bool {
        let waited = self.hit.cleared().run_until_cancelled(tokio::time::sleep_until(self.due)).await.is_some();
        if waited {
            self.hit.show();
        }
        waited
    }

    fn time_for(&self, bytes: u64) -> Duration {
        Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64)
    }
}
