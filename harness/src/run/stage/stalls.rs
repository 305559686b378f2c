//! Notices when the machine does not run the harness.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::history::{Event, Interval, Recorder, Time};

const TICK: Duration = Duration::from_millis(50);
/// A shorter delay is ordinary scheduling on a busy machine.
const SHORTEST_STALL: Duration = Duration::from_millis(200);

/// Records stalls until it is dropped.
pub struct StallMeter {
    recorder: Recorder,
    ticks: watch::Receiver<Time>,
    _task: AbortOnDropHandle<()>,
}

impl StallMeter {
    pub fn start(recorder: &Recorder) -> Self {
        let (tick, ticks) = watch::channel(recorder.now());
        let clock = recorder.clone();
        let measure = async move {
            loop {
                let due = *tick.borrow() + TICK;
                tokio::time::sleep(TICK).await;
                let late = Interval { from: due, to: clock.now() };
                if late.length() >= SHORTEST_STALL {
                    clock.record(Event::Stall(late));
                }
                tick.send_replace(late.to);
            }
        };
        Self { recorder: recorder.clone(), ticks, _task: AbortOnDropHandle::new(tokio::spawn(measure)) }
    }

    /// After a stall every timer fires at once. This returns once that stall is in the history.
    pub async fn caught_up(&self) {
        let now = self.recorder.now();
        let _ = self.ticks.clone().wait_for(|last| now - *last < SHORTEST_STALL).await;
    }
}
