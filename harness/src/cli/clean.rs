//! `kubefault clean`.

use super::{Exit, Failure, note, print};
use crate::{cluster::sweep_containers, process::sweep_scratch, tools::Toolbox};

/// Remove the clusters that --keep left, and what killed runs left behind; live runs are not touched
#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn main(_: Args) -> Result<Exit, Failure> {
    let folders = sweep_scratch(true);
    let swept = sweep_containers(Toolbox::from_env()?.cache_dir(), true).await;
    let containers = swept.removed.iter().map(|name| format!("removed the container {name}\n"));
    let folders = folders.iter().map(|folder| format!("removed {}\n", folder.display()));
    let removed: String = containers.chain(folders).collect();
    print(if removed.is_empty() && swept.failures.is_empty() { "nothing to remove\n" } else { &removed })?;
    swept.failures.iter().for_each(|failure| note(&format!("error: {failure}")));
    Ok(if swept.failures.is_empty() { Exit::Pass } else { Exit::Inconclusive })
}
