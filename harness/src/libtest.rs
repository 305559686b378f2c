//! Scenarios as `cargo test` trials.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::{
    history::Side,
    report::{BatchPlan, Launcher, PlannedRun},
    run::{Job, Phase, Progress, Reuse},
    scenario::{Scenario, discover},
    schedule::{self, Error, Invocation, NIGHTLY, Options, Shard, SharedFolder},
};

/// Defines the `main` of a test target with `harness = false`, with a trial for each scenario in a folder of the
/// package.
///
/// A scenario with a `verify` block gives `NAME::before`, which passes only if exactly the named checks fail, and
/// `NAME::after`. One that is tagged `nightly`, or whose `needs` are not given, is ignored.
/// [`Options::from_env`] and `KUBEFAULT_SHARD` stand in for flags.
///
/// ```ignore
/// kubefault::scenarios!("scenarios");
/// ```
#[macro_export]
macro_rules! scenarios {
    ($folder:expr) => {
        fn main() -> ::std::process::ExitCode {
            let folder = ::std::path::Path::new(::std::env!("CARGO_MANIFEST_DIR")).join($folder);
            $crate::run_trials(&folder, ::std::option_env!("CARGO_TARGET_TMPDIR"))
        }
    };
}

#[doc(hidden)]
pub fn run_trials(folder: &Path, target: Option<&str>) -> ExitCode {
    let arguments = Arguments::from_args();
    let out = schedule::out_from_env().or_else(|| Some(PathBuf::from(target?).join("kubefault")));
    trials_main(folder, arguments, out.clone()).unwrap_or_else(|error| {
        // What the folder holds must not pass for the result of these tests.
        if let Ok(Some(out)) = SharedFolder::join_existing(out.as_deref()) {
            let _ = out.mark_pending(folder);
        }
        eprintln!("error: {error}");
        ExitCode::from(if error.is_bad_input() { 2 } else { 3 })
    })
}

fn trials_main(folder: &Path, mut arguments: Arguments, out: Option<PathBuf>) -> Result<ExitCode, Error> {
    let options = Options { out, ..Options::from_env()? };
    let mut scenarios = discover(folder)?;
    schedule::check_together(&scenarios, &options)?;
    let shard = schedule::setting::<Shard>("KUBEFAULT_SHARD")?;
    let part = shard.map(|shard| shard.take(&mut scenarios, Launcher::Test, &options));
    // nextest only lists a shard that has no scenario, and a report needs its plan all the same.
    let is_empty_shard = part.is_some() && scenarios.is_empty();
    let invocation = Invocation::new(options, Arc::new(announce))?;
    // A trial mostly waits, so there is room for more of them than there are cores.
    arguments.test_threads =
        arguments.test_threads.or(schedule::setting("RUST_TEST_THREADS")?).or(Some(invocation.room()));
    let mut trials = Vec::new();
    let mut plan = BatchPlan::new(Vec::new(), part);
    for scenario in scenarios {
        let document = scenario.document()?;
        let sides: &[_] = if document.verify.is_some() { &[Some(Side::Before), Some(Side::After)] } else { &[None] };
        let is_wanting = !schedule::unmet_needs(&scenario, &invocation.options).is_empty();
        for &side in sides {
            let name = side.map_or(document.name.clone(), |side| format!("{}::{side}", document.name));
            let (invocation, scenario) = (invocation.clone(), scenario.clone());
            let trial = Trial::test(name, move || trial(&invocation, &scenario, side));
            let trial = trial.with_ignored_flag(is_wanting || document.tags.iter().any(|tag| tag == NIGHTLY));
            if !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
                plan.runs.push(PlannedRun::new(&document.name, side, None));
            }
            trials.push(trial);
        }
    }
    let has_plan = is_empty_shard || !arguments.list && (plan.part.is_some() || !plan.runs.is_empty());
    let out = has_plan.then(|| SharedFolder::join(&invocation.out)).transpose()?;
    out.iter().try_for_each(|out| out.begin(folder, &plan))?;
    if !arguments.list {
        let _entered = schedule::runtime()?.enter();
        invocation.interrupt_on_signals();
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

fn trial(invocation: &Invocation, scenario: &Scenario, side: Option<Side>) -> Result<(), Failed> {
    if invocation.interrupt.is_cancelled() {
        return Err("interrupted".into());
    }
    let reservation = schedule::reserve(&invocation.out, &PlannedRun::new(scenario.name(), side, None).folder)?;
    let job = Job::new(scenario, side, None, &invocation.options, &reservation.lane)?;
    if let Reuse::Barred(reason) = &job.reuse {
        eprintln!("{}: on a new cluster, since {reason}", job.label());
    }
    let result = schedule::runtime()?.block_on(invocation.run(&job))?;
    match result.reproduces() {
        _ if schedule::as_hoped(&result) => Ok(()),
        Err(reason) if side == Some(Side::Before) => Err(format!("{reason}\n{result}").into()),
        _ => Err(result.into()),
    }
}

/// Only what the user would otherwise wonder about.
fn announce(progress: Progress) {
    match progress {
        Progress::Download(download) if download.finished => eprintln!("kubefault: downloaded {}", download.what),
        Progress::Run(label, news @ (Phase::Kept(_) | Phase::RealTime(_))) => eprintln!("{label}: {news}"),
        _ => {}
    }
}
