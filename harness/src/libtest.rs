//! Scenarios as `cargo test` trials.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::{
    history::Side,
    run::{Job, Phase, Progress},
    scenario::{Scenario, discover},
    schedule::{self, Error, Invocation, NIGHTLY, Options, Shard},
};

/// Defines the `main` of a test target with `harness = false`, with a trial for each scenario in a folder of the
/// package.
///
/// A scenario with a `verify` block gives `NAME::before`, which passes only if exactly the named checks fail, and
/// `NAME::after`. One tagged `nightly` is ignored. [`Options::from_env`] and `KUBEFAULT_SHARD` stand in for flags.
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
    trials_main(folder, target).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(if error.is_bad_input() { 2 } else { 3 })
    })
}

fn trials_main(folder: &Path, target: Option<&str>) -> Result<ExitCode, Error> {
    let (mut arguments, mut options) = (Arguments::from_args(), Options::from_env()?);
    options.out = options.out.or_else(|| Some(PathBuf::from(target?).join("kubefault")));
    let mut scenarios = discover(folder)?;
    schedule::check_together(&scenarios, &options)?;
    if let Some(shard) = schedule::setting::<Shard>("KUBEFAULT_SHARD")? {
        shard.take(&mut scenarios);
    }
    let invocation = Invocation::new(options, Arc::new(announce))?;
    // A trial mostly waits, so there is room for more of them than there are cores.
    arguments.test_threads =
        arguments.test_threads.or(schedule::setting("RUST_TEST_THREADS")?).or(Some(invocation.room()));
    let mut trials = Vec::new();
    for scenario in scenarios {
        let document = scenario.document()?;
        let sides: &[_] = if document.verify.is_some() { &[Some(Side::Before), Some(Side::After)] } else { &[None] };
        for &side in sides {
            let name = side.map_or(document.name.clone(), |side| format!("{}::{side}", document.name));
            let (invocation, scenario) = (invocation.clone(), scenario.clone());
            let trial = Trial::test(name, move || trial(&invocation, &scenario, side));
            trials.push(trial.with_ignored_flag(document.tags.iter().any(|tag| tag == NIGHTLY)));
        }
    }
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
    let job = Job::new(scenario, side, None, &invocation.options, &invocation.out)?;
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
        Progress::Run(label, kept @ Phase::Kept(_)) => eprintln!("{label}: {kept}"),
        _ => {}
    }
}
