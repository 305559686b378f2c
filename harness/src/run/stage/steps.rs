//! Taking steps.

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::{Stage, StepError, rendering::render};
use crate::{
    check::{Moment, subjects},
    cluster::simulated::SimulationError,
    history::{CheckResult, EndReason, Event, StepRecord, Time, Verdict, seconds},
    operator::Surroundings,
    process::output,
    run::progress::Phase,
    scenario::{
        Action, Check, Closes, Component, Control, Object, ObjectSource, Plan, ProcessCheck, RunValues, StepSpec,
        Template,
    },
};

/// A step that comes this soon after a `start` follows it as it would in a scenario.
const AT_ONCE: Duration = Duration::from_secs(1);
/// In characters.
const LONGEST_COMMAND_LABEL: usize = 84;

impl Stage {
    /// Takes the steps of `plan` from `first` on. It is the plan that the stage began with, grown since.
    pub async fn play(&mut self, plan: &Plan, first: usize) -> Result<(), EndReason> {
        let now = self.around.recorder.now();
        let last = self.plan.previews.last().map(|(_, step)| &step.action).filter(|_| first > 0);
        // The window after a start must not miss what the operator did first.
        let just_started = matches!(last, Some(Action::Control(Control::Start | Control::Restart, _)));
        if !just_started || now - self.windows.last_end > AT_ONCE {
            self.windows.last_end = now;
        }
        self.plan = plan.clone();
        self.guarded(&plan.steps[first..]).await?;
        self.await_firings().await;
        Ok(())
    }

    /// Takes `steps`, unless the ground gives way under them.
    async fn guarded(&mut self, steps: &[Template]) -> Result<(), EndReason> {
        let Surroundings { cluster, recorder, .. } = self.around.clone();
        let unwritable = async {
            loop {
                match recorder.take_failure() {
                    Some(failure) => break failure,
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        let (reason, name, broken): (_, _, StepError) = tokio::select! {
            biased;
            failure = cluster.failure(Component::Etcd) => (EndReason::ClusterFailed, "cluster", failure.into()),
            failure = cluster.failure(Component::Apiserver) => (EndReason::ClusterFailed, "cluster", failure.into()),
            failure = unwritable => (EndReason::Unwritable, "history", failure.into()),
            taken = self.take_all(steps) => return taken,
        };
        self.conclude(CheckResult::inconclusive(name, broken.to_string()));
        Err(reason)
    }

    /// Takes all of `steps`, or says why not. The history then has the details.
    fn take_all<'a>(&'a mut self, steps: &'a [Template]) -> BoxFuture<'a, Result<(), EndReason>> {
        Box::pin(async move {
            self.look_ahead(steps);
            for (index, template) in steps.iter().enumerate() {
                let step = self.take(template).await?;
                // What a named step wrote may complete a later check.
                if step.name.is_some() || matches!(step.action, Action::Include(_)) {
                    self.look_ahead(&steps[index + 1..]);
                }
            }
            Ok(())
        })
    }

    /// Watches what the checks in `steps` name from now on, since a window may open before its step.
    fn look_ahead(&mut self, steps: &[Template]) {
        for template in steps {
            if let Ok((step, _)) = self.plan.decode_step(template, &self.values) {
                self.watch_for(&step.action);
                if let Action::Include(_) = step.action {
                    self.look_ahead(&self.plan.inner(template, &step.action));
                }
            }
        }
    }

    fn watch_for(&mut self, action: &Action) {
        for subject in action.checks().into_iter().flat_map(|check| subjects(check, &self.values.namespace)) {
            let watching = self.observer.follow(subject);
            if !self.watching.iter().any(|other| std::sync::Arc::ptr_eq(other, &watching)) {
                self.watching.push(watching);
            }
        }
    }

    async fn take(&mut self, template: &Template) -> Result<StepSpec, EndReason> {
        let (recorder, line) = (self.around.recorder.clone(), self.plan.line(template, &[]));
        self.values.skipped = recorder.skipped();
        let included = template.included(&[]);
        let (step, written) = self.plan.decode_step(template, &self.values).map_err(|error| {
            self.conclude(CheckResult {
                line,
                included: included.clone(),
                ..CheckResult::inconclusive("step", error.to_string())
            });
            EndReason::StepFailed
        })?;
        self.watch_for(&step.action);
        // A later window may open here, and must start from a fresh view.
        let began = Moment::at(if step.name.is_some() { self.observer.refresh().await } else { recorder.now() });
        let mut label = recorder.redact(&step.action.to_string());
        if matches!(step.action, Action::Run { .. }) {
            label = format!("{label:.LONGEST_COMMAND_LABEL$}");
        }
        let record = StepRecord {
            began: began.at,
            ended: None,
            name: step.name.clone(),
            label: label.clone(),
            line,
            included: included.clone(),
            awaits_exits: awaited_exits(&step.action),
        };
        tracing::info!(run = &*self.reporter.label, "{label}");
        recorder.record(Event::StepBegan(record));
        self.reporter
            .phase(Phase::Step { label: label.clone(), lasts: longest(&step.action).filter(|_| !step.fast_forward) });

        let outcome = async {
            self.relay_ports()?;
            self.act(&step, template, &written).await
        };
        let outcome = outcome.await;
        let at = recorder.now();
        recorder.record(Event::StepEnded { at });
        self.windows.last_end = match outcome {
            Ok(Ok(earlier)) => earlier.unwrap_or(at),
            Ok(Err(reason)) => return Err(reason),
            Err(error) => {
                if let Some(death) = self.apiserver_death().await {
                    self.conclude(CheckResult::inconclusive("cluster", death.to_string()));
                    return Err(EndReason::ClusterFailed);
                }
                let name = step.name.as_deref().unwrap_or(label.split(' ').next().unwrap_or_default());
                let result = match error {
                    StepError::Unmet { seen, after, was_hopeless } => {
                        let how = if was_hopeless {
                            format!("was given up after {}, since the operator has gone for good", seconds(after))
                        } else {
                            format!("timed out after {}", seconds(after))
                        };
                        CheckResult {
                            name: name.into(),
                            message: format!("`{label}` {how}. {}", seen.message),
                            ..*seen
                        }
                    }
                    other => CheckResult::inconclusive(name, format!("`{label}` failed: {other}")),
                };
                self.conclude(CheckResult { line, included, verdict: Verdict::Inconclusive, ..result });
                return Err(EndReason::StepFailed);
            }
        };
        if let Some(name) = &step.name {
            self.note_version(name).await;
            let ended = Moment { at: self.windows.last_end, fresh: self.observer.refresh().await };
            self.sample();
            self.windows.name(name, began, ended);
        }
        Ok(step)
    }

    /// May return an earlier time than now as the step's end.
    async fn act(
        &mut self,
        step: &StepSpec,
        template: &Template,
        written: &Value,
    ) -> Result<Result<Option<Time>, EndReason>, StepError> {
        if let Some(refusal) = &step.refused {
            let result = self.refused(step, refusal, &written["refused"]).await?;
            let stops = result.verdict == Verdict::Fail && self.stops_at_failure;
            self.conclude(CheckResult {
                line: self.plan.line(template, &[]),
                included: template.included(&[]),
                ..result
            });
            return Ok(if stops { Err(EndReason::CheckFailed) } else { Ok(None) });
        }
        match &step.action {
            Action::Apply(sources) => {
                let stored = self.apply(&self.objects_of(step, sources).await?, &self.values.namespace).await?;
                self.values.written.extend(step.name.clone().map(|name| (name, stored)));
            }
            Action::Patch { sources, status } => {
                for object in self.objects_of(step, sources).await? {
                    let stored = self.api.patch(&object, *status).await?;
                    self.values.written.extend(step.name.clone().map(|name| (name, stored)));
                }
            }
            Action::Delete(sources) => {
                self.api.delete_all(&self.objects_of(step, sources).await?, step.propagation).await?
            }
            Action::Get { source, patience } => {
                for wanted in self.objects_of(step, std::slice::from_ref(source)).await? {
                    let stored = self.read_one(&wanted, *patience).await?;
                    self.values.written.extend(step.name.clone().map(|name| (name, stored)));
                }
            }
            Action::Include(_) => {
                let taken = self.take_all(&self.plan.inner(template, &step.action)).await;
                // The next window opens as it would if the steps stood here.
                return Ok(taken.map(|()| Some(self.windows.last_end)));
            }
            Action::Populate(load) => {
                self.populator.populate(load, step.template, &self.api, &self.plan, &step.values(&self.values)).await?;
            }
            Action::Control(control, target) => match Component::named(&target.name) {
                Some(component) => self.control_component(*control, component).await?,
                None => return self.control_operator(*control, target).await.map(Ok),
            },
            Action::Inject { fault, optional } => {
                let fault = self.completed((**fault).clone())?;
                let id = self.record_fault(&fault, *optional, step, template, written);
                self.around.proxy.inject(id, fault).await;
            }
            Action::InjectPods { fault, optional } => {
                let pods = self.pod_faults().cloned().ok_or(SimulationError::NoNodes)?;
                pods.inject(self.record_fault(fault, *optional, step, template, written), fault.clone());
                pods.settled().await?;
            }
            Action::Clear(name) => self.clear(name).await?,
            Action::Run { argv, timeout } => {
                drop(output(&self.command_in(&step.work_dir, argv)?, None, *timeout).await?)
            }
            Action::Sleep(duration) => self.passage(step).until(self.around.recorder.now() + *duration).await,
            Action::Repeat { times, .. } => {
                let (steps, outer) = (self.plan.inner(template, &step.action), self.watching.len());
                if *times == 0 {
                    self.pass_over(template);
                }
                for round in 0..*times {
                    self.values.rounds.push(round.into());
                    let taken = self.take_all(&steps).await;
                    self.values.rounds.pop();
                    self.watching.truncate(outer);
                    if let Err(reason) = taken {
                        return Ok(Err(reason));
                    }
                }
            }
            Action::Wait(check, window) => {
                self.wait(step, check, &written["wait"], window, &self.passage(step)).await?
            }
            Action::Expect(checks, window) => {
                let results = self.expect(step, checks, &written["expect"], window, &self.passage(step)).await?;
                let failed = results.iter().any(|result| result.verdict == Verdict::Fail);
                for result in results {
                    let line = self.plan.line(template, &["expect", &result.name]);
                    let included = template.included(&["expect", &result.name]);
                    self.conclude(CheckResult { line, included, ..result });
                }
                if failed && self.stops_at_failure {
                    return Ok(Err(EndReason::CheckFailed));
                }
            }
        }
        Ok(Ok(None))
    }

    /// Records the checks of a `repeat` whose steps will not be taken.
    fn pass_over(&self, repeat: &Template) {
        for (template, step) in self.plan.previews.iter().filter(|(inner, _)| inner.lies_in(repeat)) {
            for check in step.check_names() {
                let line = self.plan.line(template, &["expect", check]);
                self.around.recorder.record(Event::Skipped { check: check.into(), line });
            }
        }
    }

    /// The objects in the `sources` of `step`.
    pub(super) async fn objects_of(&self, step: &StepSpec, sources: &[ObjectSource]) -> Result<Vec<Object>, StepError> {
        self.objects(sources, step.template, &step.values(&self.values)).await
    }

    pub(super) async fn objects(
        &self,
        sources: &[ObjectSource],
        template: bool,
        values: &dyn RunValues,
    ) -> Result<Vec<Object>, StepError> {
        render(self.plan.objects(sources, template, values)?, &self.around.programs).await
    }
}

/// The operators and replicas that the checks of `action` want to have ended.
fn awaited_exits(action: &Action) -> Vec<String> {
    let target = |check: &Check| match check {
        Check::Process(ProcessCheck { operator, running: Some(false), .. }) => Some(operator.to_string()),
        _ => None,
    };
    action.checks().into_iter().filter_map(target).collect()
}

/// The most that `action` will take, where the scenario says.
fn longest(action: &Action) -> Option<Duration> {
    match action {
        Action::Sleep(duration) => Some(*duration),
        Action::Wait(_, window) | Action::Expect(_, window) => match window.closes {
            Closes::For(length) | Closes::Within(length) => Some(length),
            Closes::Now => None,
        },
        _ => None,
    }
}
