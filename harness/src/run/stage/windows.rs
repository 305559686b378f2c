//! `wait` and `expect`: when a window opens and closes, and when its checks are judged.

use std::time::{Duration, Instant};

use futures::future::join_all;
use indexmap::IndexMap;
use tokio::time::{sleep, timeout};

use super::{Stage, StepError};
use crate::{
    check::{Demand, Frame, Judgement, judge, names_unserved},
    history::{CheckResult, Interval, Time, Verdict},
    scenario::{Check, Closes, Opens, Window},
};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Judging holds up the recording, so it gets no more than one part in this many of the time.
const LOOK_SHARE: u32 = 20;
/// How long a request that was in flight at the close is given to end.
const SETTLE_PATIENCE: Duration = Duration::from_secs(5);
const SURVEY_EVERY: Duration = Duration::from_secs(1);

/// A point where a window can open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub at: Time,
    /// When the history's view of objects had caught up with it.
    pub fresh: Time,
}

impl Moment {
    pub fn at(at: Time) -> Self {
        Self { at, fresh: at }
    }
}

/// The two ends of a named step.
pub struct Mark {
    pub began: Moment,
    pub ended: Moment,
}

impl Stage {
    pub(super) async fn wait(&self, check: &Check, window: &Window) -> Result<(), StepError> {
        let began = self.around.recorder.now();
        let opened = self.open(&window.opens, Time::ZERO).await?;
        let (Closes::Within(patience) | Closes::For(patience)) = window.closes else { return Ok(()) };
        let (judgement, window) = self.eventually(check, opened, began + patience).await;
        match judgement.verdict {
            Verdict::Pass => Ok(()),
            _ => Err(StepError::Unmet(judgement.named("wait", window).into())),
        }
    }

    pub(super) async fn expect(
        &self,
        checks: &IndexMap<String, Check>,
        window: &Window,
    ) -> Result<Vec<CheckResult>, StepError> {
        let opened = self.open(&window.opens, self.last_end.at).await?;
        let judged = match window.closes {
            Closes::Within(length) => {
                join_all(checks.values().map(|check| self.eventually(check, opened, opened.at + length))).await
            }
            Closes::For(length) => self.at_close(checks, opened, Some(opened.at + length)).await,
            Closes::Now => self.at_close(checks, opened, None).await,
        };
        Ok(checks.keys().zip(judged).map(|(name, (judgement, window))| judgement.named(name, window)).collect())
    }

    async fn open(&self, opens: &Opens, by_default: Time) -> Result<Moment, StepError> {
        let mark = |name: &String| self.marks.get(name).ok_or_else(|| StepError::NotTaken(name.clone()));
        Ok(match opens {
            Opens::ByDefault => Moment { at: by_default, fresh: self.observer.refresh().await },
            Opens::Since(name) => mark(name)?.began,
            Opens::After(name) => mark(name)?.ended,
        })
    }

    /// Returns as soon as `check` passes, or else at `deadline`.
    async fn eventually(&self, check: &Check, opened: Moment, deadline: Time) -> (Judgement, Interval) {
        let recorder = &self.around.recorder;
        let deadline = deadline.max(opened.fresh);
        let mut surveyed: Option<Instant> = None;
        while recorder.now() < deadline {
            if surveyed.is_none_or(|last| last.elapsed() >= SURVEY_EVERY) {
                self.survey_for(check).await;
                surveyed = Some(Instant::now());
            }
            let (window, began) = (Interval { from: opened.at, to: deadline.min(recorder.now()) }, Instant::now());
            let judgement = self.judge(check, opened, window, Demand::Eventually);
            if judgement.verdict == Verdict::Pass {
                if matches!(check, Check::Lease(_)) {
                    // Or the next step might cut off a holder that has yet to learn that it leads.
                    let _ = timeout(SETTLE_PATIENCE, self.around.proxy.lock_writers_answered()).await;
                }
                return (judgement, window);
            }
            sleep(LOOK_EVERY.max(began.elapsed() * LOOK_SHARE).min(deadline - recorder.now())).await;
        }
        self.settled(check, opened, Interval { from: opened.at, to: deadline }, Demand::Eventually).await
    }

    /// Judges `checks` over a window that closes at `deadline`, or else now.
    async fn at_close(
        &self,
        checks: &IndexMap<String, Check>,
        opened: Moment,
        deadline: Option<Time>,
    ) -> Vec<(Judgement, Interval)> {
        let now = self.around.recorder.now();
        let closes = deadline.unwrap_or(now);
        self.sample();
        sleep(closes - now).await;
        self.sample();
        let fresh = self.observer.refresh().await;
        let demand = if deadline.is_some() { Demand::Throughout } else { Demand::Settled };
        let judging = checks.values().map(|check| {
            // A change just before the close reaches the history just after it.
            let lags = check.filter().is_none() && closes >= now;
            self.settled(check, opened, Interval { from: opened.at, to: if lags { fresh } else { closes } }, demand)
        });
        join_all(judging).await
    }

    /// The last word on a window that has closed.
    async fn settled(&self, check: &Check, opened: Moment, window: Interval, demand: Demand) -> (Judgement, Interval) {
        self.survey_for(check).await;
        self.stalls.caught_up().await;
        let began = Instant::now();
        loop {
            let looked = Instant::now();
            let judgement = self.judge(check, opened, window, demand);
            if !judgement.unsettled || began.elapsed() >= SETTLE_PATIENCE {
                return (judgement, window);
            }
            sleep(LOOK_EVERY.max(looked.elapsed() * LOOK_SHARE)).await;
        }
    }

    fn judge(&self, check: &Check, opened: Moment, window: Interval, demand: Demand) -> Judgement {
        let frame = Frame { window, states_from: opened.fresh, demand, namespace: self.values.namespace.clone() };
        self.around.recorder.read(|history| judge(check, history, &frame))
    }

    /// An operator may have defined the resource that `check` names since discovery was last read.
    async fn survey_for(&self, check: &Check) {
        if !self.observer.is_away() && self.around.recorder.read(|history| names_unserved(check, history)) {
            // If discovery cannot be read, the check says that the resource is not known to be served.
            let _ = self.api.survey().await;
        }
    }
}
