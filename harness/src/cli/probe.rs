//! `kubefault probe`.

use std::{fs, num::NonZeroUsize, path::PathBuf};

use serde_json::{Value, json};

use super::{Exit, Failure, batch::repeating_command, flags::ClusterArgs, note, print, progress::Display};
use crate::{
    history::{RESULT_FORMAT, Verdict},
    probe::{Baseline, Bug, Choice, Form, LearnError, Listed, Probed, Settings, Setup, Status, Subject, TrialResult},
    report::{BatchPlan, Missing, Reports, Results, for_log},
    run::Reuse,
    scenario::{Scenario, Span, parse_assignment},
    schedule::{Invocation, Options, OwnedFolder},
};

/// Find an operator's bugs with no scenario written
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "kubefault probe [OPTIONS] [--manifests PATH | --helm CHART | --bundle DIR | --pod] [--workload PATH]... -- COMMAND...\n       kubefault probe [OPTIONS] SCENARIO"
)]
pub struct Args {
    /// A scenario to take the operator and the workload from
    #[arg(required_unless_present = "command", conflicts_with_all = ["command", "form", "nodes", "apply", "workload"])]
    scenario: Option<PathBuf>,
    /// Manifests, or a kustomization, that deploy the operator; the command runs as their Pod
    #[arg(long, value_name = "PATH", groups = ["form", "package"])]
    manifests: Vec<PathBuf>,
    /// A chart that deploys the operator; the command runs as its Pod
    #[arg(long, value_name = "CHART", groups = ["form", "package"])]
    helm: Option<PathBuf>,
    /// An OLM bundle that deploys the operator; the command runs as its Pod
    #[arg(long, value_name = "DIR", groups = ["form", "package"])]
    bundle: Option<PathBuf>,
    /// Give the command a Pod's files, environment and ports, with no manifests
    #[arg(long, group = "form")]
    pod: bool,
    /// The operator's own, if it ships several workloads
    #[arg(long, value_name = "NAME[/CONTAINER]", requires = "package")]
    deployment: Option<String>,
    /// Leave the objects of this kind out of what the operator ships
    #[arg(long, value_name = "KIND", value_delimiter = ',', requires = "package")]
    omit: Vec<String>,
    /// Simulate this many nodes, on which Pods become ready
    #[arg(long, value_name = "N")]
    nodes: Option<u16>,
    /// Manifests to apply before the operator starts
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,
    /// Manifests to apply after it has started, in order; they are then deleted
    #[arg(long, value_name = "PATH")]
    workload: Vec<PathBuf>,
    /// Only these trials, or kinds of trial: resync, outage, update, drift, teardown, recreate, idle-writes, restart,
    /// neighbour, pods, rbac, crash, stale, lost-reply, lease, backoff, conflict, watch, discovery, scale
    #[arg(long, value_name = "KIND|TRIAL", value_delimiter = ',')]
    only: Vec<Choice>,
    /// Make the healthy runs, and list the trials in their order instead of running them
    #[arg(long, conflicts_with_all = ["baseline", "max_time"])]
    list: bool,
    /// The scenario's operators to probe as one; by default, only the one that is started last
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "scenario")]
    operator: Vec<String>,
    /// Override a var of the scenario
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment, requires = "scenario")]
    set: Vec<(String, Value)>,
    /// How long the operator has to recover; the default outlasts retries and resyncs of a minute
    #[arg(long, value_name = "DURATION", default_value = "75s")]
    patience: Span,
    /// How long without a change means that the operator has settled
    #[arg(long, value_name = "DURATION", default_value = "3s")]
    settle: Span,
    /// Stop after this long; the trials that have not ended are inconclusive
    #[arg(long, value_name = "DURATION")]
    max_time: Option<Span>,
    /// A file of accepted findings, which do not fail the probe
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept what is found, by writing it into the baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// How many trials at once; by default, as many as the machine can bear [env: KUBEFAULT_PARALLEL]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// Boot a new cluster for each trial, instead of resetting one [env: KUBEFAULT_REUSE=0]
    #[arg(long)]
    no_reuse: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// The operator. It finds the cluster in KUBECONFIG; $(kubeconfig) in an argument is that path
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    fn setup(&self) -> Setup {
        let form = match (&self.helm, &self.bundle) {
            (Some(chart), _) => Form::Helm(chart.clone()),
            (_, Some(folder)) => Form::Bundle(folder.clone()),
            _ if !self.manifests.is_empty() => Form::Manifests(self.manifests.clone()),
            _ if self.pod => Form::Pod,
            _ => Form::Process,
        };
        Setup {
            command: self.command.clone(),
            form,
            deployment: self.deployment.clone(),
            omit: self.omit.clone(),
            nodes: self.nodes,
            apply: self.apply.clone(),
            workload: self.workload.clone(),
        }
    }
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let existing = args.cluster.take_out()?;
    let mut options = args.cluster.options()?;
    options.vars.extend(args.set.clone());
    options.parallel = args.parallel.or(options.parallel);
    options.reuse = Some(!args.no_reuse && options.reuse.unwrap_or(true));
    if options.keep {
        return Err(Failure::bad_input(
            "a probe makes too many clusters to keep; run a finding's scenario with --keep",
        ));
    }
    let (Span(patience), Span(settle)) = (args.patience, args.settle);
    if patience.is_zero() || settle.is_zero() || patience.max(settle).as_secs() > 86_400 {
        return Err(Failure::bad_input("--patience and --settle must be above zero, and at most a day"));
    }
    let scenario = args.scenario.as_ref().map(Scenario::load).transpose()?;
    let read = |options: &Options, setup: &Setup| match &scenario {
        Some(scenario) => Subject::of_scenario(scenario, &args.operator, options),
        None => Subject::of_command(setup, options),
    };
    let mut setup = args.setup();
    let subject = read(&options, &setup)?;
    let is_new = |path: &&PathBuf| args.update_baseline && !path.exists();
    let baseline = args.baseline.as_ref().filter(|path| !is_new(path)).map(|path| Baseline::load(path)).transpose()?;
    let (only, max_time) = (args.only.clone(), args.max_time.map(|Span(limit)| limit));
    let settings = Settings { only, patience, settle, max_time };

    if let Reuse::Barred(reason) = &subject.source.reuse {
        note(&format!("Each trial gets a new cluster, since {reason}."));
    }
    let (display, command) = (Display::new(), repeating_command(std::slice::from_ref(&subject.source)));
    let invocation = Invocation::new(options, display.listener())?;
    let out = existing.map_or_else(|| OwnedFolder::take(&invocation.out), Ok)?;
    invocation.interrupt_on_signals();
    // Only now are the objects of a kustomization known, which most kinds of trial need.
    let options = invocation.options_for_many_of(&subject.source).await;
    let mut subject = read(&options, &setup)?;
    let foreign = Vec::from_iter(subject.foreign_kinds());
    if scenario.is_none() && !foreign.is_empty() {
        display.say(&format!("Left out, since the cluster lacks their kinds: {}.", for_log(&foreign.join(", "))));
        setup.omit.extend(foreign);
        subject = read(&options, &setup)?;
    }
    if args.list {
        let listed = invocation.list_trials(subject, settings).await;
        display.finish();
        return list(listed, args.json);
    }
    out.mark_pending()?;
    let mut plan = BatchPlan::new(Vec::new(), None);
    plan.earlier = out.leftovers();
    let probed = invocation.probe(subject, settings, |news| display.say(news)).await;
    display.finish();
    let mut probed = probed?;
    baseline.iter().for_each(|baseline| baseline.apply(&mut probed));
    if let Some(path) = args.baseline.as_ref().filter(|_| args.update_baseline) {
        save(path, &baseline.unwrap_or_default().accepting(&probed))?;
        Baseline::load(path)?.apply(&mut probed);
    }
    let json = format!("{:#}\n", probed.json());
    print(&if args.json { json.clone() } else { text(&probed) })?;

    let results = results(&probed);
    // A trial that never began has no history, so a later report needs the plan to stay pending.
    if probed.0.iter().all(|trial| trial.run.is_some() || matches!(trial.status, Status::Skipped(_))) {
        out.conclude(&plan)?;
    }
    out.write(Reports { json, ..Reports::of(&results, &command) })?;
    results.publish_to_github(&command);
    note(&format!("The reports are in {}", invocation.out.display()));
    Ok(probed.verdict().into())
}

/// The trials as runs, for the reports other than JSON.
fn results(probed: &Probed) -> Results {
    // The reports would show a skipped or accepted trial as a failure.
    let shown = probed.0.iter().filter(|trial| !matches!(trial.status, Status::Skipped(_) | Status::Accepted(_)));
    // An inconclusive trial may have no run, or one that passed, and must not look like a pass.
    let unproven = shown.clone().filter(|trial| trial.run.as_ref().is_none_or(|run| run.verdict == Verdict::Pass));
    let missing = unproven.filter_map(|trial| Some(Missing::new(&trial.name, trial.status.reason()?)));
    Results::gather(shown.filter_map(|trial| trial.run.clone()).collect()).lacking(missing)
}

fn save(path: &std::path::Path, text: &str) -> Result<(), Failure> {
    fs::write(path, text).map_err(|cause| Failure::could_not_run(format!("cannot write {}: {cause}", path.display())))
}

fn list(listed: Result<Vec<Listed>, LearnError>, as_json: bool) -> Result<Exit, Failure> {
    let listed = match listed {
        Ok(listed) => listed,
        Err(LearnError::CouldNotRun(error)) => return Err(error.into()),
        Err(reason) => return Err(Failure::could_not_run(reason)),
    };
    let width = listed.iter().map(|trial| trial.name.len()).max().unwrap_or_default();
    let line = |Listed { name, is_skipped, about, .. }: &Listed| {
        format!("{name:width$}  {}{}\n", if *is_skipped { "Skipped. " } else { "" }, for_log(about))
    };
    let json = json!({"format": RESULT_FORMAT, "trials": listed});
    print(&if as_json { format!("{json:#}\n") } else { listed.iter().map(line).collect() })?;
    Ok(Verdict::Pass.into())
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  | {}\n", for_log(line))).collect()
}

fn text(probed: &Probed) -> String {
    let entry = |trial: &TrialResult| {
        let told = trial.status.reason().into_iter().chain(trial.notes.iter().map(String::as_str));
        format!("{} {}\n{}", trial.status.word().to_uppercase(), trial.name, told.map(indented).collect::<String>())
    };
    let (mut text, mut totals) = (String::new(), Vec::new());
    for word in ["skipped", "passed", "accepted", "inconclusive"] {
        let trials: Vec<_> = probed.0.iter().filter(|trial| trial.status.word() == word).collect();
        for trial in trials.iter().filter(|trial| trial.status != Status::Unbegun) {
            text += &entry(trial);
            if let (Status::Inconclusive(_), Some(run)) = (&trial.status, &trial.run) {
                text += &indented(&format!("Logs: {}", run.artifacts.display()));
            }
        }
        totals.extend((!trials.is_empty()).then(|| format!("{} {word}", trials.len())));
    }
    let unbegun = probed.0.iter().filter(|trial| trial.status == Status::Unbegun).count();
    if unbegun > 0 {
        text += &format!("INCONCLUSIVE {unbegun} more\n");
        text += &indented("They were not begun: the probe was interrupted, or --max-time was up.");
    }
    let bugs = probed.bugs();
    // The worst come last, where a terminal shows them.
    for Bug { trial, finding, others } in bugs.iter().rev() {
        text += &entry(trial);
        text += &indented(&format!("Severity: {}. The usual remedy: {}", finding.severity, finding.remedy));
        if !others.is_empty() {
            text += &indented(&format!("Also shown by: {}", others.join(", ")));
        }
        text += &indented(&format!("Repeat it: kubefault run {}", finding.scenario.display()));
    }
    totals.push(format!("{} finding{}", bugs.len(), if bugs.len() == 1 { "" } else { "s" }));
    totals.reverse();
    format!("{text}\n{}\n", totals.join(", "))
}
