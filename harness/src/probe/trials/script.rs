//! Writing the steps of a trial: a healthy run, with something done to it on the way.
//!
//! A script goes through the acts in order, and can expect the healthy state after each. Every check is added here, so each
//! has a purpose and a name of its own.

use std::{collections::HashMap, time::Duration};

use super::{
    claim::Claim,
    trial::{Context, Disturbance, Heed, Trial, Veto},
};
use crate::{
    probe::{
        kind::Kind,
        learning::state::{Count, Present, State},
        offence::Offence,
        subject::Variation,
    },
    scenario::build::{Check, Fault, Filter, Step},
};

/// The name of the step that starts the operator.
pub const START: &str = "probe-start";
/// The name of the step that starts it again.
pub const RESTART: &str = "probe-restart";
/// The name of the step that disturbs the operator, for `since` and `after`.
pub const DISTURBANCE: &str = "probe-fault";
/// For what a trial needs in order to begin, which a slow machine must not turn into a finding.
pub const PRECONDITION: Duration = Duration::from_secs(120);
/// The least time for a state that no disturbance has come before.
const UNDISTURBED_PATIENCE: Duration = Duration::from_secs(30);

const HELD: Offence = Offence::harm(
    "it did not let the deleted object go",
    "Let a finalizer go when what it needs has already gone, and create nothing for an object that is being deleted.",
);

/// A trial that is being written.
pub struct Script<'a> {
    context: &'a Context<'a>,
    trial: Trial,
    /// The acts that have been taken.
    taken: usize,
    /// What its state checks allow beyond the patience.
    allowance: Duration,
    /// The cluster-scoped kinds whose number the trial itself changes.
    uncounted: Vec<String>,
}

/// A duration as a person would write it in a scenario.
pub fn span(duration: Duration) -> String {
    match duration.as_millis() {
        millis if millis % 1000 == 0 || millis > 10_000 => format!("{}s", millis.div_ceil(1000)),
        millis => format!("{millis}ms"),
    }
}

impl<'a> Script<'a> {
    /// `situation` begins a sentence, as in "After its watches were closed".
    pub fn new(context: &'a Context<'a>, kind: Option<Kind>, detail: &str, situation: impl Into<String>) -> Self {
        let trial = Trial {
            kind,
            name: Trial::name_for(kind, detail),
            situation: situation.into(),
            variation: Variation::default(),
            steps: context.subject.setup.clone(),
            purposes: HashMap::new(),
            disturbance: None,
            veto: Veto::None,
            heed: Heed::New,
            lives: Some(1),
            timeout: None,
            is_last: false,
        };
        Self { context, trial, taken: 0, allowance: Duration::ZERO, uncounted: Vec::new() }
    }

    /// Adds a step that is no `expect`.
    pub fn step(&mut self, step: Step) -> &mut Self {
        self.trial.steps.push(step);
        self
    }

    /// Waits for a precondition.
    pub fn wait(&mut self, check: impl Into<Check>) -> &mut Self {
        self.step(Step::wait(check).within(PRECONDITION))
    }

    /// Waits until the run has had a request that `filter` selects.
    pub fn wait_for_request(&mut self, filter: Filter) -> &mut Self {
        self.wait(Check::requests(filter).min(1))
    }

    pub fn sleep(&mut self, duration: Duration) -> &mut Self {
        self.step(Step::sleep(span(duration)))
    }

    /// Lets what is under way come to an end.
    pub fn settle(&mut self) -> &mut Self {
        self.sleep(self.context.settings.settle)
    }

    /// Disturbs the operator with a step, which is named [`DISTURBANCE`]. A check that fails before it is no finding.
    pub fn disturb(&mut self, step: Step) -> &mut Self {
        self.disturb_with(step, false)
    }

    /// Disturbs it with a fault, which [`clear`](Self::clear) ends. The trial is inconclusive unless that fires.
    pub fn inject(&mut self, fault: Fault) -> &mut Self {
        self.disturb_with(Step::inject(fault), true)
    }

    /// Like [`inject`](Self::inject), but if the fault never fires, the trial is skipped for this `reason`.
    pub fn inject_or_skip(&mut self, fault: Fault, reason: &'static str) -> &mut Self {
        self.unless(Veto::Unfired(reason)).disturb_with(Step::inject(fault).optional(), true)
    }

    fn disturb_with(&mut self, step: Step, is_fault: bool) -> &mut Self {
        self.trial.disturbance = Some(Disturbance { step: self.trial.steps.len(), is_fault });
        self.step(step.name(DISTURBANCE))
    }

    pub fn clear(&mut self) -> &mut Self {
        self.step(Step::clear(DISTURBANCE))
    }

    /// Judges `claims` in one step, to which `window` gives its window. With no claim there is no step.
    pub fn expect(&mut self, claims: impl IntoIterator<Item = Claim>, window: impl FnOnce(Step) -> Step) -> &mut Self {
        self.trial.expect(claims, window);
        self
    }

    /// Gives later state checks this much more time.
    pub fn allow(&mut self, extra: Duration) -> &mut Self {
        self.allowance = extra;
        self
    }

    /// Expects no number of the objects of this cluster-scoped kind.
    pub fn without_count_of(&mut self, kind: &str) -> &mut Self {
        self.uncounted.push(kind.into());
        self
    }

    /// Gives `operator` a second replica.
    pub fn double(&mut self, operator: &str) -> &mut Self {
        self.trial.variation.doubled = Some(operator.into());
        self
    }

    /// Leaves the operator down until a step starts it. If it ends by itself, a failure is then no finding.
    pub fn without_restarts(&mut self) -> &mut Self {
        self.trial.variation.restarts = false;
        self.unless(Veto::Exited)
    }

    /// Adds a var, and returns how to spell it.
    pub fn var(&mut self, wish: &str, value: String) -> String {
        let name = self.context.subject.free_var(wish);
        self.trial.variation.vars.insert(name.clone(), value.into());
        format!("$({name})")
    }

    pub fn unless(&mut self, veto: Veto) -> &mut Self {
        self.trial.veto = veto;
        self
    }

    pub fn heed(&mut self, heed: Heed) -> &mut Self {
        self.trial.heed = heed;
        self
    }

    /// Says how many times over the operator may create and delete what it does in a healthy run, if that is known.
    pub fn lives(&mut self, lives: Option<u64>) -> &mut Self {
        self.trial.lives = lives;
        self
    }

    /// Stops the operators. Deleting their locks stands for their expiry, which may take minutes.
    pub fn take_down(&mut self) -> &mut Self {
        let Context { subject, habits, .. } = self.context;
        self.trial.steps.extend(subject.operators.iter().map(Step::stop));
        let locks: Vec<_> = habits.locks.iter().map(|lock| lock.object()).collect();
        if locks.is_empty() { self } else { self.step(Step::delete(locks)) }
    }

    /// [`take_down`](Self::take_down) as the disturbance.
    pub fn disturb_by_taking_down(&mut self) -> &mut Self {
        let first = self.trial.steps.len();
        let mut steps = self.take_down().trial.steps.split_off(first).into_iter();
        if let Some(stop) = steps.next() {
            self.disturb(stop);
        }
        self.trial.steps.extend(steps);
        self
    }

    /// Starts them again, from a step named [`RESTART`], and waits until they listen as they did after their first start.
    pub fn bring_up(&mut self) -> &mut Self {
        let starts = self.context.habits.acts.iter().filter_map(|habit| Some((habit.act.starts.as_ref()?, habit)));
        for (position, (operator, habit)) in starts.enumerate() {
            let start = Step::start(operator);
            self.step(if position == 0 { start.name(RESTART) } else { start });
            let watches = habit.watched.iter().filter(|(client, _)| **client == **operator);
            let watches = watches.map(|(_, resource)| Filter::client(operator).verb("watch").resource(&**resource));
            for filter in [Filter::client(operator)].into_iter().chain(watches) {
                self.step(Step::wait(Check::requests(filter).min(1)).since(RESTART).within(PRECONDITION));
            }
        }
        self
    }

    /// Takes the next act.
    pub fn act(&mut self) -> &mut Self {
        self.act_as(self.context.habits.acts[self.taken].act.step.clone())
    }

    /// Takes `step` in place of the next act.
    pub fn act_as(&mut self, step: Step) -> &mut Self {
        let Context { habits, subject, .. } = self.context;
        self.trial.steps.push(if self.taken == 0 { step.name(START) } else { step });
        self.trial.steps.extend(subject.sequel(&habits.acts[self.taken].act));
        self.taken += 1;
        self
    }

    /// Expects what the last act leads to in a healthy run.
    pub fn outcome(&mut self) -> &mut Self {
        let habit = &self.context.habits.acts[self.taken - 1];
        self.reaches(&habit.act.name, &habit.state);
        if self.trial.disturbance.is_none() {
            // The next act must find it listening.
            for (client, resource) in &habit.watched {
                self.wait_for_request(Filter::client(&**client).verb("watch").resource(&**resource).code(200));
            }
            if let Some(operator) = habit.act.starts.as_ref().filter(|_| habit.watched.is_empty()) {
                self.wait_for_request(Filter::client(operator));
            }
        }
        self
    }

    /// Expects `state`. The names of the checks begin with `moment`.
    pub fn reaches(&mut self, moment: &str, state: &State) -> &mut Self {
        self.within_patience(Claim::objects(moment, state).into_iter().chain(self.counts(moment, state)))
    }

    /// The same, and again after a pause: the operator may not yet have noticed what was done.
    pub fn settles_at(&mut self, moment: &str, state: &State) -> &mut Self {
        self.reaches(moment, state).settle().reaches(&format!("{moment}-settled"), state)
    }

    /// Counts again after a pause: a duplicate may come after the moment when all was right.
    pub fn recount(&mut self) -> &mut Self {
        let habit = &self.context.habits.acts[self.taken - 1];
        let counts = self.counts(&format!("{}-settled", habit.act.name), &habit.state);
        self.settle().within_patience(counts)
    }

    /// The claim that a deleted object goes.
    pub fn release(label: &str, reference: &serde_json::Value) -> Claim {
        Claim::conduct(format!("goes/{label}"), HELD, Check::absent(reference))
    }

    /// Expects that `object`, which has been deleted, goes.
    pub fn loses(&mut self, object: &Present) -> &mut Self {
        self.within_patience([Self::release(&object.label, &object.reference())])
    }

    /// Takes the acts until the whole workload is in place, and lets the operator come to rest. A race of its own may undo
    /// the healthy state meanwhile, which must not be blamed on what follows.
    pub fn until_steady(&mut self) -> &mut Self {
        let habits = self.context.habits;
        self.until(habits.steady() + 1).settle().within_patience(Claim::objects("at-rest", habits.steady_state()))
    }

    /// Takes the acts before number `act`, as in a healthy run.
    pub fn until(&mut self, act: usize) -> &mut Self {
        while self.taken < act {
            self.until_serving().act().outcome();
        }
        self
    }

    /// Waits for the operators' webhooks, without which the apiserver would refuse the next act. After a disturbance an
    /// operator may rightly be on its way back, and `start` ends once a Pod serves.
    fn until_serving(&mut self) -> &mut Self {
        let Context { habits, subject, .. } = self.context;
        if self.trial.disturbance.is_some() && self.trial.variation.doubled.is_none() {
            let started = habits.acts[..self.taken].iter().filter_map(|habit| habit.act.starts.as_ref());
            self.trial.steps.extend(started.filter(|operator| subject.is_pod(operator)).map(Step::start));
        }
        self
    }

    /// Takes the acts that are left.
    pub fn finish(&mut self) -> Trial {
        self.until(self.context.habits.acts.len()).stop()
    }

    /// Ends the trial here.
    pub fn stop(&mut self) -> Trial {
        self.trial.clone()
    }

    /// The counts of `state` that the trial itself does not change.
    fn counts(&self, moment: &str, state: &State) -> Vec<Claim> {
        let adds_pod = self.trial.variation.doubled.as_ref().is_some_and(|name| self.context.subject.is_pod(name));
        let is_changed = |Count { scope, .. }: &Count| {
            scope.namespace.is_none() && self.uncounted.contains(&scope.kind) || adds_pod && scope.kind == "Pod"
        };
        state.counts.iter().filter(|count| !is_changed(count)).flat_map(|count| Claim::count(moment, count)).collect()
    }

    /// Judges `claims` in one step, with the time that the operator has to recover.
    pub fn within_patience(&mut self, claims: impl IntoIterator<Item = Claim>) -> &mut Self {
        let patience = self.context.settings.patience + self.allowance;
        let within = if self.trial.disturbance.is_some() { patience } else { patience.max(UNDISTURBED_PATIENCE) };
        self.expect(claims, |step| step.within(span(within)))
    }
}
