//! `kubefault report`.

use std::{io, path::PathBuf};

use indexmap::IndexSet;

use super::{Exit, Failure, colours, note, print};
use crate::{
    report::{Reports, Saved, Verdicts, for_log, read_saved},
    schedule::OwnedFolder,
};

/// Report saved runs again, merging shards
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders with runs in or below them
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for the reports; by default, DIR if there is only one, and else kubefault-report
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Judge each check again from its history, instead of trusting the verdict that was recorded
    #[arg(long)]
    judge: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let (path, is_input) = match (&args.out, &args.folders[..]) {
        (Some(out), _) => (out.clone(), false),
        (None, [only]) if only.is_dir() => (only.clone(), true),
        (None, _) => ("kubefault-report".into(), false),
    };
    // A folder that was given by mistake may have a `summary.md` of its own.
    let existing = OwnedFolder::take_existing((!is_input || Reports::are_in(&path)).then_some(&*path))?;
    let verdicts = if args.judge { Verdicts::JudgedAgain } else { Verdicts::AsRecorded };
    let Saved { results, left_out, not_judged } = read_saved(&args.folders, verdicts).map_err(Failure::bad_input)?;
    let out = existing.map_or_else(|| OwnedFolder::take(&path), Ok)?;
    if !left_out.is_empty() {
        let folders: Vec<String> = left_out.iter().map(|folder| for_log(&folder.to_string_lossy())).collect();
        note(&format!("Left out, since a later command has used their --out: {}", folders.join(", ")));
    }
    if not_judged > 0 {
        note(&format!("Verdicts taken as recorded, since they are of format 1 or turn on a secret: {not_judged}"));
    }
    let commands: IndexSet<&str> = results.all_runs().filter_map(|run| run.header.command.as_deref()).collect();
    let commands = Vec::from_iter(commands).join("\n");
    print(&if args.json { results.json() } else { results.terminal(colours(&io::stdout())) })?;
    out.write(Reports::of(&results, &commands))?;
    results.publish_to_github(&commands);
    note(&format!("The reports are in {}", path.display()));
    Ok(results.verdict().into())
}
