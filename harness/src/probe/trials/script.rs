//! Writing the steps of a trial: a healthy run, with something done to it on the way.

use std::{collections::HashMap, time::Duration};

use serde_json::{Map, Value, json};

use super::{Context, Trial, Veto};
use crate::{probe::Kind, schedule::file_name};

/// For what a trial needs in order to begin, which a slow machine must not turn into a finding.
const PRECONDITION: &str = "2m";

/// A trial that is being written.
pub struct Script<'a> {
    context: &'a Context<'a>,
    trial: Trial,
    /// The acts that have been taken.
    taken: usize,
    /// What its state checks allow beyond the patience.
    allowance: Duration,
    /// Checks that cannot hold in it.
    dropped: Vec<String>,
}

/// A duration as a scenario spells it.
pub fn span(duration: Duration) -> Value {
    match duration.as_millis() {
        millis if millis % 1000 == 0 || millis > 10_000 => format!("{}s", millis.div_ceil(1000)).into(),
        millis => format!("{millis}ms").into(),
    }
}

impl<'a> Script<'a> {
    /// `situation` begins a sentence, as in "After its watches were closed".
    pub fn new(context: &'a Context<'a>, kind: Option<Kind>, detail: &str, situation: impl Into<String>) -> Self {
        let words =
            kind.map(|kind| kind.to_string()).into_iter().chain((!detail.is_empty()).then(|| detail.to_owned()));
        let name = words.collect::<Vec<_>>().join("-").replace(|c: char| !c.is_alphanumeric(), "-");
        let trial = Trial {
            kind,
            name: file_name(&name),
            situation: situation.into(),
            complaints: HashMap::new(),
            operator: json!({}),
            vars: Map::new(),
            steps: context.subject.setup.clone(),
            disturbed_from: 0,
            veto: Veto::None,
        };
        Self { context, trial, taken: 0, allowance: Duration::ZERO, dropped: Vec::new() }
    }

    pub fn step(&mut self, step: Value) -> &mut Self {
        self.trial.steps.push(step);
        self
    }

    pub fn wait(&mut self, check: Value) -> &mut Self {
        self.step(json!({"wait": check, "within": PRECONDITION}))
    }

    pub fn sleep(&mut self, duration: Duration) -> &mut Self {
        self.step(json!({"sleep": span(duration)}))
    }

    /// A step that disturbs the operator. A check that fails before the first of these is no finding.
    pub fn disturb(&mut self, step: Value) -> &mut Self {
        if self.trial.disturbed_from == 0 {
            self.trial.disturbed_from = self.trial.steps.len() + 1;
        }
        self.step(step)
    }

    /// Injects a fault, which [`clear`](Self::clear) ends.
    pub fn inject(&mut self, fault: Value) -> &mut Self {
        self.disturb(json!({"name": "probe-fault", "inject": fault}))
    }

    pub fn clear(&mut self) -> &mut Self {
        self.step(json!({"clear": "probe-fault"}))
    }

    /// Adds `checks` in `window`. `complaint` says what a failure means, as in "it kept writing".
    pub fn expect(
        &mut self,
        mut window: Value,
        checks: impl IntoIterator<Item = (String, &'static str, Value)>,
    ) -> &mut Self {
        for (name, complaint, check) in checks {
            window["expect"][&name] = check;
            self.trial.complaints.insert(name, complaint);
        }
        self.step(window)
    }

    /// Gives later state checks this much more time.
    pub fn allow(&mut self, extra: Duration) -> &mut Self {
        self.allowance = extra;
        self
    }

    /// Leaves the state check of this name out.
    pub fn without(&mut self, check: String) -> &mut Self {
        self.dropped.push(check);
        self
    }

    /// Sets a key of the operator.
    pub fn operator(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.trial.operator[key] = value.into();
        self
    }

    /// Adds a var, and returns how to spell it.
    pub fn var(&mut self, wish: &str, value: String) -> String {
        let name = self.context.subject.free_var(wish);
        self.trial.vars.insert(name.clone(), value.into());
        format!("$({name})")
    }

    pub fn unless(&mut self, veto: Veto) -> &mut Self {
        self.trial.veto = veto;
        self
    }

    /// Takes the next act.
    pub fn act(&mut self) -> &mut Self {
        self.act_as(self.context.habits.acts[self.taken].act.step.clone())
    }

    /// Takes `step` in place of the next act.
    pub fn act_as(&mut self, step: Value) -> &mut Self {
        self.taken += 1;
        self.step(step)
    }

    /// Expects what the last act leads to in a healthy run.
    pub fn outcome(&mut self) -> &mut Self {
        let Context { habits, subject, .. } = self.context;
        let habit = &habits.acts[self.taken - 1];
        let mut checks: Map<String, Value> = habit
            .state
            .objects
            .iter()
            .chain(&habit.state.counts)
            .map(|(name, check)| (name.clone(), check.clone()))
            .collect();
        // The next act must find it listening.
        let watches = habit.watched.iter().map(|resource| {
            let watch =
                json!({"client": subject.operator, "verb": "watch", "resource": resource, "code": 200, "min": 1});
            (format!("watches/{resource}"), json!({"requests": watch}))
        });
        let is_disturbed = self.trial.disturbed_from > 0;
        let watches: Vec<_> = watches.filter(|_| !is_disturbed).collect();
        checks.retain(|name, _| !self.dropped.contains(name));
        self.within_patience(&habit.act.name, checks);
        for (_, watch) in watches {
            self.wait(watch);
        }
        if self.taken == 1 && !is_disturbed && habit.watched.is_empty() {
            self.wait(json!({"requests": {"client": subject.operator, "min": 1}}));
        }
        self
    }

    /// Counts again after a pause: a duplicate may come after the moment when all was right.
    pub fn recount(&mut self) -> &mut Self {
        let habit = &self.context.habits.acts[self.taken - 1];
        self.sleep(self.context.settings.settle)
            .within_patience(&format!("{}-settled", habit.act.name), habit.state.counts.clone())
    }

    /// Takes the acts before number `act`, as in a healthy run.
    pub fn until(&mut self, act: usize) -> &mut Self {
        while self.taken < act {
            self.act().outcome();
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

    fn within_patience(&mut self, prefix: &str, checks: Map<String, Value>) -> &mut Self {
        let checks: Map<_, _> = checks.into_iter().map(|(name, check)| (format!("{prefix}/{name}"), check)).collect();
        if checks.is_empty() {
            return self;
        }
        let patience = self.context.settings.patience + self.allowance;
        let within =
            if self.trial.disturbed_from > 0 { span(patience) } else { span(patience.max(Duration::from_secs(30))) };
        self.step(json!({"within": within, "expect": checks}))
    }
}
