//! How one step lets time pass: by waiting, or by skipping what it can.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::forwarder::{Company, Forwarder};
use crate::history::{Recorder, Time};

/// The time of one step.
pub struct Passage<'a> {
    recorder: &'a Recorder,
    /// `None` unless the step may skip.
    skipping: Option<(&'a Forwarder, Company<'a>)>,
    /// A [`pause`](Self::pause) before this is real.
    from: Time,
}

/// How much the history had of what can make a check pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct News(usize);

impl<'a> Passage<'a> {
    /// It waits.
    pub fn real(recorder: &'a Recorder) -> Self {
        Self { recorder, skipping: None, from: Time::ZERO }
    }

    /// It skips, once the time is `from`.
    pub fn fast(recorder: &'a Recorder, forwarder: &'a Forwarder, company: Company<'a>, from: Time) -> Self {
        forwarder.begin_step();
        Self { recorder, skipping: Some((forwarder, company)), from }
    }

    /// Returns at `goal`.
    pub async fn until(&self, goal: Time) {
        let Some((forwarder, company)) = &self.skipping else { return sleep(goal - self.recorder.now()).await };
        let mut jumper = forwarder.turn().await;
        while self.recorder.now() < goal {
            if let Some(leap) = jumper.prepare(company, goal).await {
                jumper.take(leap);
            }
        }
    }

    /// For [`Self::pause`]. Ask before the look at the history.
    pub fn news(&self) -> News {
        News(self.recorder.read(|history| {
            history.requests.len() + history.observations.len() + history.processes.len() + history.logs.len()
        }))
    }

    /// The time between two looks at a check: `real_time`, or less if `goal` comes first. No time is skipped once there is
    /// more than is `known`, so that a step ends at the moment at which its check came true.
    pub async fn pause(&self, real_time: Duration, goal: Time, known: News) {
        let Some((forwarder, company)) = self.skipping.as_ref().filter(|_| self.recorder.now() >= self.from) else {
            return sleep(real_time.min(goal - self.recorder.now())).await;
        };
        let began = Instant::now();
        let mut jumper = forwarder.turn().await;
        while self.recorder.now() < goal {
            match jumper.prepare(company, goal).await {
                Some(_) if self.news() != known => return,
                Some(leap) => jumper.take(leap),
                None if began.elapsed() >= real_time => return,
                None => {}
            }
        }
    }
}
