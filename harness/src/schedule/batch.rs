//! Many runs: planning all of them first, then making them side by side.

use std::{collections::HashMap, sync::Arc};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Error, Invocation, Options};
use crate::{
    history::{Side, Verdict},
    report::RunResult,
    run::{Job, Progress},
    scenario::{Scenario, unknown},
};

/// Whether a scenario is run as it is, or on its bad and its good build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Run,
    Verify,
}

/// Whether `run` went as its side should.
pub fn as_hoped(run: &RunResult) -> bool {
    if run.side == Some(Side::Before) { run.reproduces().is_ok() } else { run.verdict == Verdict::Pass }
}

/// Refuses two scenarios of one name, and a var that no scenario has.
pub fn check_together(scenarios: &[Scenario], options: &Options) -> Result<(), Error> {
    let (mut files, mut declared) = (HashMap::new(), Vec::new());
    for scenario in scenarios {
        if let Some(other) = files.insert(scenario.name(), scenario.file()) {
            let place = other.map_or(String::new(), |file| format!(", in {}", file.display()));
            return Err(scenario.error("name", format!("another scenario has this name{place}")).into());
        }
        declared.extend(scenario.document()?.vars.into_keys());
    }
    for (flag, vars) in [("--set", &options.vars), ("--before", &options.before), ("--after", &options.after)] {
        if let Some(name) = vars.keys().find(|name| !declared.contains(name)) {
            declared.sort();
            declared.dedup();
            return Err(Error::setting(flag, unknown("var", name, declared.iter().map(String::as_str))));
        }
    }
    Ok(())
}

impl Invocation {
    /// The runs of `scenarios`. The sides take turns, so that a change in the machine's load hits both.
    pub fn jobs(&self, scenarios: &[Scenario], mode: Mode) -> Result<Vec<Job>, Error> {
        let rounds = self.options.rounds.map_or(1, |rounds| u32::try_from(rounds.get()).unwrap_or(u32::MAX));
        let sides: &[_] = if mode == Mode::Run { &[None] } else { &[Some(Side::Before), Some(Side::After)] };
        let mut jobs = Vec::new();
        for round in 0..rounds {
            for scenario in scenarios {
                for side in sides {
                    jobs.push(Job::new(scenario, *side, (rounds > 1).then_some(round), &self.options, &self.out)?);
                }
            }
        }
        Ok(jobs)
    }

    /// Makes the runs, and returns their results in order. After an interrupt, or with `fail_fast` after a run that
    /// did not go as hoped, those that have not begun are left out.
    pub async fn run_all(self: &Arc<Self>, jobs: Vec<Job>, fail_fast: bool) -> Result<Vec<RunResult>, Error> {
        (self.on_progress)(Progress::Planned(jobs.len()));
        let halt = self.interrupt.child_token();
        let mut runs = JoinSet::new();
        for (position, job) in jobs.into_iter().enumerate() {
            let Some(Ok(place)) = halt.run_until_cancelled(self.clusters.clone().acquire_owned()).await else { break };
            if halt.is_cancelled() {
                break;
            }
            let (invocation, halt): (_, CancellationToken) = (self.clone(), halt.clone());
            runs.spawn(async move {
                let result = invocation.run(&job).await;
                if result.as_ref().map_or(true, |run| fail_fast && !as_hoped(run)) {
                    halt.cancel();
                }
                drop(place);
                (position, result)
            });
        }
        let mut results = runs.join_all().await;
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
