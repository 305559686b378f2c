//! The flags that several subcommands take.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use serde_json::Value;

use super::Failure;
use crate::{
    scenario::{Provider, parse_assignment},
    schedule::{Options, OwnedFolder, out_from_env},
};

/// Scenario files, their vars and their cluster.
#[derive(Debug, clap::Args)]
pub struct ScenarioArgs {
    /// Scenario files, or folders to search
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Override a var [env: KUBEFAULT_SET]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, Value)>,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl ScenarioArgs {
    /// The environment's options, with these flags over them.
    pub fn options(&self) -> Result<Options, Failure> {
        let mut options = self.cluster.options()?;
        options.vars.extend(self.set.clone());
        Ok(options)
    }
}

/// The flags that say which cluster to use.
#[derive(Debug, clap::Args)]
pub struct ClusterArgs {
    /// Where clusters come from: local, kind or existing [env: KUBEFAULT_PROVIDER]
    #[arg(long, value_name = "NAME")]
    provider: Option<Provider>,
    /// The Kubernetes version, unless a scenario names one [env: KUBEFAULT_KUBERNETES]
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<String>,
    #[command(flatten)]
    existing: ExistingArgs,
    /// Leave each cluster running, until `kubefault clean` [env: KUBEFAULT_KEEP]
    #[arg(long)]
    keep: bool,
    /// The folder for reports, histories and logs; by default, a new one in the cache [env: KUBEFAULT_OUT]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The flags that name an existing cluster.
#[derive(Debug, clap::Args)]
pub struct ExistingArgs {
    /// The kubeconfig of the `existing` provider's cluster [env: KUBEFAULT_KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the `existing` provider's cluster [env: KUBEFAULT_CONTEXT]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ExistingArgs {
    /// The environment's options, with these flags over them.
    pub fn options(&self) -> Result<Options, Failure> {
        let options = Options::from_env()?;
        let kubeconfig = self.kubeconfig.clone().or(options.kubeconfig);
        Ok(Options { kubeconfig, context: self.context.clone().or(options.context), ..options })
    }
}

impl ClusterArgs {
    /// Takes the folder for results, if it exists. This comes before all that can fail, [`Self::options`] included.
    pub fn take_out(&self) -> Result<Option<OwnedFolder>, Failure> {
        Ok(OwnedFolder::take_for_runs(self.out.clone().or_else(out_from_env).as_deref())?)
    }

    /// The environment's options, with these flags over them.
    pub fn options(&self) -> Result<Options, Failure> {
        let options = self.existing.options()?;
        Ok(Options {
            provider: self.provider.or(options.provider),
            kubernetes: self.kubernetes.clone().or(options.kubernetes),
            keep: self.keep || options.keep,
            out: self.out.clone().or(options.out),
            ..options
        })
    }
}

/// Ends the program as clap does, with help or a complaint.
pub fn exit_unparsed(error: &clap::Error) -> ! {
    if error.use_stderr() {
        withdraw_after_misuse();
    }
    error.exit()
}

/// Withdraws the reports in the folder that this command line names, although it could not be parsed.
fn withdraw_after_misuse() {
    let words: Vec<_> = std::env::args_os().skip(1).take_while(|word| word != "--").collect();
    let apart = words.windows(2).filter(|pair| pair[0] == "--out").map(|pair| &*pair[1]);
    let joined = words.iter().filter_map(|word| word.as_bytes().strip_prefix(b"--out=")).map(OsStr::from_bytes);
    let out = apart.chain(joined).last().map(PathBuf::from);
    let subcommand = words.iter().map(|word| word.as_bytes()).find(|word| !word.starts_with(b"-"));
    // The misuse is the error to tell of.
    let _ = match subcommand {
        Some(b"run" | b"verify" | b"probe") => OwnedFolder::take_for_runs(out.or_else(out_from_env).as_deref()),
        Some(b"report" | b"audit") => OwnedFolder::take_existing(out.as_deref()),
        _ => return,
    };
}
