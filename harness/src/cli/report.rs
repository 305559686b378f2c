//! `kubefault report`.

use std::{io, path::PathBuf};

use indexmap::IndexSet;

use super::{Exit, Failure, colours, note, print};
use crate::report::{Results, read_saved};

/// Report saved runs again, merging shards
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders with runs in or below them
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for the reports; by default, DIR if there is only one, and else kubefault-report
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let runs = read_saved(&args.folders).map_err(Failure::bad_input)?;
    let commands: IndexSet<&str> = runs.iter().filter_map(|run| run.header.command.as_deref()).collect();
    let commands = Vec::from_iter(commands).join("\n");
    let out = args.out.unwrap_or_else(|| match &args.folders[..] {
        [only] if only.is_dir() => only.clone(),
        _ => "kubefault-report".into(),
    });
    let results = Results::gather(runs);
    print(&if args.json { results.json() } else { results.terminal(colours(&io::stdout())) })?;
    results.write(&out, &commands).map_err(Failure::could_not_run)?;
    results.publish_to_github(&commands);
    note(&format!("The reports are in {}", out.display()));
    Ok(results.verdict().into())
}
