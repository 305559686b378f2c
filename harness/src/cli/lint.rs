//! `kubefault lint`.

use std::path::Path;

use super::{Exit, Failure, flags::ScenarioArgs, note, print};
use crate::{
    history::Side,
    run::Job,
    scenario::{Scenario, discover},
    schedule::{self, Options},
};

/// Check scenarios for mistakes, without starting anything
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    given: ScenarioArgs,
}

pub fn main(args: Args) -> Result<Exit, Failure> {
    let options = args.given.options()?;
    let (mut scenarios, mut mistakes) = (Vec::new(), Vec::new());
    for path in &args.given.paths {
        match discover(path) {
            Ok(found) => scenarios.extend(found),
            Err(error) => mistakes.push(error.into()),
        }
    }
    let total = scenarios.len() + mistakes.len();
    mistakes.extend(scenarios.iter().filter_map(|scenario| lint(scenario, &options).err()));
    mistakes.iter().for_each(|mistake| note(&format!("error: {mistake}")));
    if !mistakes.is_empty() {
        return Err(Failure::bad_input(format!("{} of {total} scenarios cannot be run", mistakes.len())));
    }
    schedule::check_together(&scenarios, &options)?;
    print(&format!("No mistakes in {total} scenario{}.\n", if total == 1 { "" } else { "s" }))?;
    Ok(Exit::Pass)
}

fn lint(scenario: &Scenario, options: &Options) -> Result<(), schedule::Error> {
    let sides: &[_] =
        if scenario.document()?.verify.is_some() { &[Some(Side::After), Some(Side::Before)] } else { &[None] };
    sides.iter().try_for_each(|side| Job::new(scenario, *side, None, options, Path::new("")).map(drop))
}
