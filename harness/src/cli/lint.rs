//! `kubefault lint`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Exit, Failure, batch::ClusterArgs, note, print};
use crate::{
    history::Side,
    run::{self, Job, Options},
    scenario::{Scenario, discover, parse_assignment},
};

/// Check scenarios for mistakes, without starting anything
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Scenario files, or folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Override a var
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, Value)>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn main(args: Args) -> Result<Exit, Failure> {
    let mut options = args.cluster.options()?;
    options.vars.extend(args.set);
    let (mut scenarios, mut mistakes) = (Vec::new(), Vec::new());
    for path in &args.paths {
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
    run::check_together(&scenarios, &options)?;
    print(&format!("No mistakes in {total} scenario{}.\n", if total == 1 { "" } else { "s" }))?;
    Ok(Exit::Pass)
}

fn lint(scenario: &Scenario, options: &Options) -> Result<(), run::Error> {
    let sides: &[_] =
        if scenario.document()?.verify.is_some() { &[Some(Side::After), Some(Side::Before)] } else { &[None] };
    sides.iter().try_for_each(|side| Job::new(scenario, *side, None, options, Path::new("")).map(drop))
}
