//! What the subcommands that run scenarios share.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    num::NonZeroUsize,
};

use regex::Regex;

use super::{Exit, Failure, colours, flags::ScenarioArgs, note, print, progress::Display};
use crate::{
    history::{REDACTED, Redactor},
    report::{BatchPlan, Launcher, Missing, PlannedRun, Reports, Results},
    run::{Job, Reuse},
    scenario::{Scenario, Span},
    schedule::{self, Invocation, Mode, Options, OwnedFolder, Selection, Shard},
};

#[derive(Debug, clap::Args)]
pub struct BatchArgs {
    #[command(flatten)]
    given: ScenarioArgs,
    /// Only the scenarios whose name matches
    #[arg(long, value_name = "REGEX")]
    filter: Option<Regex>,
    /// Only the scenarios with one of these tags
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Only this part of the scenarios, as in 2/3 [env: KUBEFAULT_SHARD]
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How many runs at once; by default, as many as the machine can bear [env: KUBEFAULT_PARALLEL]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// Reset a local cluster between runs, instead of booting a new one [env: KUBEFAULT_REUSE]
    #[arg(long)]
    reuse: bool,
    /// Begin no more runs once one has gone wrong
    #[arg(long)]
    fail_fast: bool,
    /// A run whose steps take longer is inconclusive [env: KUBEFAULT_TIMEOUT]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

impl BatchArgs {
    /// Runs the scenarios. `adjust` adds the subcommand's own flags to the options.
    pub async fn execute(&self, mode: Mode, adjust: impl FnOnce(Options) -> Options) -> Result<Exit, Failure> {
        let existing = self.given.cluster.take_out()?;
        let options = adjust(self.options()?);
        let mut scenarios = self.scenarios(&options, mode)?;
        let shard = self.shard.map_or_else(|| schedule::setting("KUBEFAULT_SHARD"), |shard| Ok(Some(shard)))?;
        let launcher = if mode == Mode::Verify { Launcher::Verify } else { Launcher::Run };
        let part = shard.map(|shard| shard.take(&mut scenarios, launcher, &options));
        let display = Display::new();
        let invocation = Invocation::new(options, display.listener())?;
        let mut jobs = invocation.jobs(&scenarios, mode)?;
        let command = repeating_command(&jobs);
        jobs.iter_mut().for_each(|job| job.command = Some(command.clone()));
        note_unshared(&jobs);

        let out = existing.map_or_else(|| OwnedFolder::take(&invocation.out), Ok)?;
        let planned: Vec<PlannedRun> = jobs.iter().map(PlannedRun::of).collect();
        invocation.interrupt_on_signals();
        out.begin(BatchPlan::new(planned.clone(), part))?;
        let runs = invocation.run_all(jobs, self.fail_fast).await;
        display.finish();
        let runs = runs?;

        // The runs begin in the order of the plan.
        let skipped = planned.get(runs.len()..).unwrap_or_default();
        let results = Results::gather(runs).lacking(Missing::runs(skipped));
        print(&if self.json { results.json() } else { results.terminal(colours(&io::stdout())) })?;
        out.write(Reports::of(&results, &command))?;
        results.publish_to_github(&command);
        note(&format!("The reports are in {}", invocation.out.display()));
        if !skipped.is_empty() {
            note(&format!("{} of {} runs were not begun.", skipped.len(), planned.len()));
        }
        // There may be more shards than scenarios.
        Ok(if planned.is_empty() { Exit::Pass } else { results.verdict().into() })
    }

    fn options(&self) -> Result<Options, Failure> {
        let mut options = self.given.options()?;
        options.parallel = self.parallel.or(options.parallel);
        options.reuse = self.reuse.then_some(true).or(options.reuse);
        options.timeout = self.timeout.map(|Span(timeout)| timeout).or(options.timeout);
        Ok(options)
    }

    fn scenarios(&self, options: &Options, mode: Mode) -> Result<Vec<Scenario>, Failure> {
        let selection =
            Selection { paths: self.given.paths.clone(), filter: self.filter.clone(), tags: self.tag.clone() };
        let found = selection.find()?;
        let mut scenarios = found.chosen;
        let left_out = |skipped: &[Scenario], why: &str| {
            if !skipped.is_empty() {
                let names: Vec<String> = skipped.iter().map(|one| one.name().escape_debug().to_string()).collect();
                note(&format!("Left out, {why}: {}", names.join(", ")));
            }
        };
        left_out(&found.nightly, "since --tag nightly was not given");
        let was_named = |one: &Scenario| self.given.paths.iter().any(|path| Some(&**path) == one.file());
        let is_wanting = |one: &mut Scenario| !was_named(one) && !schedule::unmet_needs(one, options).is_empty();
        let wanting: Vec<Scenario> = scenarios.extract_if(.., is_wanting).collect();
        left_out(&wanting, "since --set does not give all that is under `needs`");
        if mode == Mode::Verify && options.before.is_empty() && options.after.is_empty() {
            // A folder may also hold plain tests. A file that was named must have sides.
            let is_plain =
                |one: &mut Scenario| !was_named(one) && one.document().is_ok_and(|document| document.verify.is_none());
            left_out(&scenarios.extract_if(.., is_plain).collect::<Vec<_>>(), "for want of a `verify` block");
        }
        if scenarios.is_empty() {
            return Err(Failure::bad_input("no scenario is left to run; check the paths, --filter and --tag"));
        }
        schedule::check_together(&scenarios, options)?;
        Ok(scenarios)
    }
}

/// Names the scenarios that get new clusters although reuse was asked for, and says why.
fn note_unshared(jobs: &[Job]) {
    let mut names: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for job in jobs {
        if let Reuse::Barred(reason) = &job.reuse {
            names.entry(reason.to_string()).or_default().insert(job.plan.document.name.escape_debug().to_string());
        }
    }
    for (reason, names) in names {
        note(&format!("On new clusters, since {reason}: {}", Vec::from_iter(names).join(", ")));
    }
}

/// This command line with the settings that bear on it, less the values of vars that hold secrets.
pub fn repeating_command(jobs: &[Job]) -> String {
    let vars = jobs.iter().flat_map(|job| job.header().vars);
    let hidden: Vec<String> = vars.filter(|(_, value)| value == REDACTED).map(|(name, _)| format!("{name}=")).collect();
    let redactor = Redactor::default();
    jobs.iter().flat_map(Job::secrets).for_each(|secret| redactor.learn(&secret));
    let shown = |word: String| {
        let word = redactor.clean(&word).into_owned();
        let value = hidden.iter().filter_map(|start| Some(word.find(start)? + start.len())).min();
        let word = value.map_or(word.clone(), |value| format!("{}{REDACTED}", &word[..value]));
        crate::process::quote(&word).into_owned()
    };
    let settings = [
        "KUBEFAULT_PROVIDER",
        "KUBEFAULT_KUBERNETES",
        "KUBEFAULT_SET",
        "KUBEFAULT_REUSE",
        "KUBEFAULT_KUBECONFIG",
        "KUBEFAULT_CONTEXT",
    ]
    .into_iter();
    let settings = settings.filter_map(|name| Some(format!("{name}={}", shown(std::env::var(name).ok()?))));
    let args = std::env::args_os().skip(1).map(|arg| shown(arg.to_string_lossy().into()));
    settings.chain(["kubefault".into()]).chain(args).collect::<Vec<_>>().join(" ")
}
