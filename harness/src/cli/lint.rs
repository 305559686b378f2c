//! `kubefault lint`.

use super::{Exit, Failure, flags::ScenarioArgs, output::note_error, print};
use crate::{
    check::counted,
    history::Side,
    probe::Baseline,
    scenario::{Budget, Companion, Scenario, companions_under, discover, scenarios_under},
    schedule::{self, Options},
};

/// Check scenarios, budgets and baselines for mistakes, without starting anything
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    given: ScenarioArgs,
}

pub fn main(args: Args) -> Result<Exit, Failure> {
    let options = args.given.options()?;
    let (mut scenarios, mut companions, mut mistakes) = (Vec::new(), Vec::new(), Vec::new());
    for path in &args.given.paths {
        let beside = companions_under(path);
        match if beside.is_empty() { discover(path) } else { scenarios_under(path) } {
            Ok(found) => scenarios.extend(found),
            Err(error) => mistakes.push(error.into()),
        }
        companions.extend(beside);
    }
    let total = scenarios.len() + mistakes.len();
    mistakes.extend(scenarios.iter().filter_map(|scenario| lint(scenario, &options).err()));
    let flawed = companions.iter().filter_map(|(file, companion)| match companion {
        Companion::Budget => Budget::load(file).err(),
        Companion::Baseline => Baseline::load(file).err(),
    });
    let flawed: Vec<_> = flawed.collect();
    mistakes.iter().for_each(|mistake| note_error(mistake));
    flawed.iter().for_each(|mistake| note_error(mistake));
    if !mistakes.is_empty() {
        return Err(Failure::bad_input(format!("{} of {total} scenarios cannot be run", mistakes.len())));
    }
    if !flawed.is_empty() {
        return Err(Failure::bad_input(format!(
            "{} of {} budgets and baselines cannot be read",
            flawed.len(),
            companions.len()
        )));
    }
    schedule::check_together(&scenarios, &options)?;
    let number = |wanted| companions.iter().filter(|(_, companion)| *companion == wanted).count();
    let counts =
        [(total, "scenario"), (number(Companion::Budget), "budget"), (number(Companion::Baseline), "baseline")];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    print(&format!("No mistakes in {}.\n", Vec::from_iter(counts).join(", ")))?;
    Ok(Exit::Pass)
}

fn lint(scenario: &Scenario, options: &Options) -> Result<(), schedule::Error> {
    let sides: &[_] =
        if scenario.document()?.verify.is_some() { &[Some(Side::After), Some(Side::Before)] } else { &[None] };
    sides.iter().try_for_each(|side| schedule::lint(scenario, *side, options))
}
