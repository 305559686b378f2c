//! `kubefault doctor`.

use std::{sync::Arc, time::Instant};

use serde_json::json;

use super::{Exit, Failure, flags::ClusterArgs, print, progress::Display};
use crate::{
    cluster::Engine,
    history::seconds,
    process::{Port, Scratch, available_memory},
    report::for_log,
    run::Progress,
    scenario::bytes,
    schedule::{Bare, Invocation},
    tools::Toolbox,
};

/// What one cluster takes at its start, with the controller-manager.
const LEAST_MEMORY: u64 = 600 << 20;

/// Check that this machine can run scenarios, by starting a cluster
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let display = Display::new();
    let listener = display.listener();
    let downloads = move |progress| {
        if matches!(progress, Progress::Download(_)) {
            listener(progress);
        }
    };
    let invocation = Invocation::new(args.cluster.options()?.keep(false), Arc::new(downloads))?;
    invocation.interrupt_on_signals();
    let memory = match available_memory() {
        Some(free) if free < LEAST_MEMORY => {
            Err(format!("{} is free, and a cluster needs {}", bytes(free), bytes(LEAST_MEMORY)))
        }
        free => Ok(format!(
            "{} free; room for {} clusters at once",
            free.map_or("an unknown amount".into(), bytes),
            invocation.room()
        )),
    };
    let scratch = Scratch::create().map(|_| std::env::temp_dir().display().to_string());
    let mut healthy = line("cache", &Ok(Toolbox::from_env()?.cache_dir().display().to_string()))?;
    healthy &= line("temporary files", &scratch.map_err(|error| error.to_string()))?;
    healthy &= line("ports", &Port::reserve().map(|_| "free on 127.0.0.1".into()).map_err(|error| error.to_string()))?;
    healthy &= line("memory", &memory)?;
    print(&match Engine::connect().await {
        Ok(engine) => format!("ok       {:<17}{}\n", "engine", engine.name()),
        Err(error) => {
            format!("absent   {:<17}only kind and `image` need one: {}\n", "engine", for_log(&error.to_string()))
        }
    })?;

    let began = Instant::now();
    let Bare { outcome, software } = invocation.on_bare_cluster("doctor", json!({}), async |_| began.elapsed()).await?;
    display.finish();
    let parts: Vec<String> = software.iter().map(|part| format!("{} {}", part.name, part.version)).collect();
    healthy &= line(
        "cluster",
        &outcome
            .map_err(|halted| halted.message)
            .map(|took| format!("ready in {}: {}", seconds(took), parts.join(", "))),
    )?;
    Ok(if healthy { Exit::Pass } else { Exit::Inconclusive })
}

fn line(what: &str, found: &Result<String, String>) -> Result<bool, Failure> {
    let (word, text) = match found {
        Ok(text) => ("ok", text),
        Err(text) => ("PROBLEM", text),
    };
    print(&format!("{word:<9}{what:<17}{}\n", text.lines().map(for_log).collect::<Vec<_>>().join("\n  | ")))?;
    Ok(found.is_ok())
}
