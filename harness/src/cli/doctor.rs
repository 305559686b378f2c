//! `kubefault doctor`.

use std::{fmt, sync::Arc, time::Instant};

use serde_json::json;

use super::{
    exit::{Exit, Failure},
    flags::ClusterArgs,
    output::print,
    progress::Display,
};
use crate::{
    cluster::Engine,
    history::seconds,
    process::{Port, Sandbox, Scratch, available_memory},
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
            Finding::Problem(format!("{} is free, and a cluster needs {}", bytes(free), bytes(LEAST_MEMORY)))
        }
        free => Finding::Fine(format!(
            "{} free; room for {} clusters at once",
            free.map_or("an unknown amount".into(), bytes),
            invocation.room()
        )),
    };
    let scratch = Scratch::create().map(|_| std::env::temp_dir().display().to_string());
    let mut healthy = line("cache", &Finding::Fine(Toolbox::from_env()?.cache_dir().display().to_string()))?;
    healthy &= line("temporary files", &Finding::of(scratch))?;
    healthy &= line("ports", &Finding::of(Port::reserve().map(|_| "free on 127.0.0.1".into())))?;
    healthy &= line("memory", &memory)?;
    print(&match Sandbox::check() {
        Ok(()) => format!("ok       {:<17}a local Pod gets its own files, host name and network\n", "sandbox"),
        Err(forbidden) => format!(
            "absent   {:<17}a local Pod runs as one replica, on this machine's network and files: {}\n",
            "sandbox",
            for_log(&forbidden.to_string())
        ),
    })?;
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
    let cluster = match outcome {
        Ok(took) => Finding::Fine(format!("ready in {}: {}", seconds(took), parts.join(", "))),
        Err(halted) => Finding::Problem(halted.message),
    };
    healthy &= line("cluster", &cluster)?;
    Ok(if healthy { Exit::Pass } else { Exit::Inconclusive })
}

/// What there is to say of one part of the machine.
enum Finding {
    Fine(String),
    Problem(String),
}

impl Finding {
    fn of(tried: Result<String, impl fmt::Display>) -> Self {
        tried.map_or_else(|error| Self::Problem(error.to_string()), Self::Fine)
    }
}

/// Prints `found`, and returns whether it is fine.
fn line(what: &str, found: &Finding) -> Result<bool, Failure> {
    let (word, text) = match found {
        Finding::Fine(text) => ("ok", text),
        Finding::Problem(text) => ("PROBLEM", text),
    };
    print(&format!("{word:<9}{what:<17}{}\n", text.lines().map(for_log).collect::<Vec<_>>().join("\n  | ")))?;
    Ok(matches!(found, Finding::Fine(_)))
}
