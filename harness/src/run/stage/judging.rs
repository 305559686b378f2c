//! `wait`, `expect` and `refused`: letting a window pass, and handing it to the judge.
//!
//! Nothing here decides a verdict. It waits until the history has all that bears on a window, asks the judge, and marks
//! the window in the history at the very point at which it asked.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    path::Path,
    time::{Duration, Instant},
};

use futures::future::{join, join_all};
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Stage, StepError, attempts::pause_after, forward::Passage, survey::Asked};
use crate::{
    check::{Cut, Judgement, Moment, Want, is_hopeless, judge, outline, storable, subjects},
    history::{CheckResult, CommandOutcome, Demand, Event, Frame, Interval, Verdict, WindowMark},
    scenario::{Argv, Check, Refusal, StepSpec, Window},
};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Judging holds up the recording, so it gets no more than one part in this many of the time.
const LOOK_SHARE: u32 = 20;
/// How long a request that was in flight at the close is given to end.
const SETTLE_PATIENCE: Duration = Duration::from_secs(5);
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// A check that is being judged.
#[derive(Clone, Copy)]
struct Case<'a> {
    /// Empty for a `wait`.
    name: &'a str,
    check: &'a Check,
    written: &'a Value,
    /// Where its command runs, if it has one.
    work_dir: &'a Path,
}

impl Stage {
    /// `written` is the check as the scenario gave it.
    pub(super) async fn wait(
        &self,
        step: &StepSpec,
        check: &Check,
        written: &Value,
        window: &Window,
        passage: &Passage<'_>,
    ) -> Result<(), StepError> {
        let now = self.now_with_fresh_view(step).await;
        let cut = self.windows.of_wait(window, now, &self.values.namespace)?;
        let seen = self.eventually(Case { name: "", check, written, work_dir: &step.work_dir }, &cut, passage).await;
        if seen.verdict == Verdict::Pass {
            return Ok(());
        }
        let closed = seen.window.map_or(cut.closes, |window| window.to);
        Err(StepError::Unmet { seen: seen.into(), after: closed - now.at, was_hopeless: closed < cut.closes })
    }

    /// `written` has the checks by name, as the scenario gave them.
    pub(super) async fn expect(
        &self,
        step: &StepSpec,
        checks: &IndexMap<String, Check>,
        written: &Value,
        window: &Window,
        passage: &Passage<'_>,
    ) -> Result<Vec<CheckResult>, StepError> {
        let cut = self.windows.of_expect(window, self.now_with_fresh_view(step).await, &self.values.namespace)?;
        let work_dir = &*step.work_dir;
        let cases = checks.iter().map(|(name, check)| Case { name, check, written: &written[name], work_dir });
        if cut.demand == Demand::Eventually {
            return Ok(join_all(cases.map(|case| self.eventually(case, &cut, passage))).await);
        }
        self.sample();
        let closing = async {
            passage.until(cut.closes).await;
            self.sample();
            self.flush_logs();
            self.now_with_fresh_view(step).await.fresh
        };
        let commands = checks.values().filter_map(Check::command);
        let attempts = commands.map(|argv| self.keep_attempting(argv, work_dir, cut.closes));
        let (fresh, _) = join(closing, join_all(attempts)).await;
        Ok(join_all(cases.map(|case| self.settled(case, cut.closed(case.check, fresh)))).await)
    }

    /// Makes the writes of `step`, and judges their answers. `written` is its `refused`, as the scenario gave it.
    pub(super) async fn refused(
        &self,
        step: &StepSpec,
        refusal: &Refusal,
        written: &Value,
    ) -> Result<CheckResult, StepError> {
        let from = self.around.recorder.now();
        self.attempt_writes(step).await?;
        let window = Interval { from, to: self.around.recorder.now() };
        let check = Check::Refused(refusal.clone());
        let case = Case {
            name: step.refusal_name().unwrap_or_default(),
            written: &json!({check.key(): written}),
            check: &check,
            work_dir: &step.work_dir,
        };
        Ok(self.settled(case, Frame { namespace: self.values.namespace.clone(), ..Frame::over(window) }).await)
    }

    /// The view is that of the checks of `step`.
    async fn now_with_fresh_view(&self, step: &StepSpec) -> Moment {
        let at = self.around.recorder.now();
        let watched: Vec<_> =
            step.action.checks().into_iter().flat_map(|one| subjects(one, self.namespace())).collect();
        Moment { at, fresh: self.observer.refresh_only(&watched).await }
    }

    /// Returns as soon as the check passes, or else at the close. A `wait` also ends when it can no longer be met.
    async fn eventually(&self, case: Case<'_>, cut: &Cut, passage: &Passage<'_>) -> CheckResult {
        if let Some(argv) = case.check.command() {
            return self.retried(case, argv, cut).await;
        }
        let recorder = &self.around.recorder;
        let mut asked = Asked::default();
        let mut flushed = Instant::now();
        while recorder.now() < cut.closes {
            let began = Instant::now();
            let known = passage.news();
            let frame = cut.so_far(recorder.now());
            let is_done = |seen: &Judgement| seen.verdict == Verdict::Pass && asked.covers(&seen.wants);
            let seen = match self.ask(case, &frame, is_done) {
                Break(result) => {
                    if matches!(case.check, Check::Lease(_)) {
                        // Or the next step might cut off a holder that has yet to learn that it leads.
                        let _ = timeout(SETTLE_PATIENCE, self.around.proxy.lock_writers_answered()).await;
                    }
                    return result;
                }
                Continue(seen) => seen,
            };
            let pause = LOOK_EVERY.max(began.elapsed() * LOOK_SHARE);
            // What could only explain a failure is left for the close.
            if seen.verdict != Verdict::Fail && asked.is_due(&seen.wants) {
                self.survey(&seen.wants, &mut asked).await;
                continue;
            }
            if cut.demand == Demand::Awaited && recorder.read(|history| is_hopeless(case.check, history)) {
                self.drain_logs().await;
                return self.settled(case, cut.so_far(self.observer.refresh().await)).await;
            }
            if flushed.elapsed() >= FLUSH_EVERY {
                self.flush_logs();
                flushed = Instant::now();
            }
            passage.pause(pause, cut.closes, known).await;
        }
        self.flush_logs();
        self.settled(case, cut.so_far(cut.closes)).await
    }

    /// The same for a check that runs a command, which tells more only when it is run again.
    async fn retried(&self, case: Case<'_>, argv: &Argv, cut: &Cut) -> CheckResult {
        let recorder = &self.around.recorder;
        let began = recorder.now();
        while recorder.now() < cut.closes {
            let outcome = self.attempt(argv, case.work_dir, cut.closes - recorder.now()).await;
            let gives_up =
                || cut.demand == Demand::Awaited && recorder.read(|history| is_hopeless(case.check, history));
            if matches!(outcome, CommandOutcome::Succeeded | CommandOutcome::NotRun(_)) || gives_up() {
                break;
            }
            sleep(pause_after(recorder.now() - began).min(cut.closes - recorder.now())).await;
        }
        self.settled(case, cut.so_far(recorder.now())).await
    }

    /// The last word on a window that has closed.
    async fn settled(&self, case: Case<'_>, frame: Frame) -> CheckResult {
        self.stalls.caught_up().await;
        self.drain_logs().await;
        let began = Instant::now();
        let mut asked = Asked::default();
        loop {
            let looked = Instant::now();
            let is_done =
                |seen: &Judgement| asked.covers(&seen.wants) && (!seen.unsettled || began.elapsed() >= SETTLE_PATIENCE);
            match self.ask(case, &frame, is_done) {
                Break(result) => return result,
                Continue(seen) if asked.is_due(&seen.wants) => self.survey(&seen.wants, &mut asked).await,
                Continue(_) => sleep(LOOK_EVERY.max(looked.elapsed() * LOOK_SHARE)).await,
            }
        }
    }

    /// Asks the judge. If the answer `is_done`, it is the result, and its window is marked. If not, it is handed back.
    fn ask(
        &self,
        case: Case<'_>,
        frame: &Frame,
        is_done: impl Fn(&Judgement) -> bool,
    ) -> ControlFlow<CheckResult, Judgement> {
        let recorder = &self.around.recorder;
        recorder.read_and_record(|history| {
            let judgement = judge(case.check, history, frame);
            if !is_done(&judgement) {
                return (Continue(judgement), None);
            }
            let check = storable(case.check, case.written, history, frame)
                .filter(|stored| !history.redactor.would_clean(stored));
            let mark = WindowMark { name: case.name.into(), check, frame: frame.clone() };
            let spec = outline(case.check, case.written).filter(|outline| !history.redactor.would_clean(outline));
            (Break(CheckResult { spec, ..judgement.named(case.name, frame.window) }), Some(Event::Window(mark.into())))
        })
    }

    async fn survey(&self, wants: &[Want], asked: &mut Asked) {
        if !self.observer.is_away() {
            self.surveyor.survey(wants).await;
        }
        asked.note(wants);
    }
}
