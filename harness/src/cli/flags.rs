//! The flags that several subcommands take.

use std::path::PathBuf;

use serde_json::Value;

use super::Failure;
use crate::{
    scenario::{Provider, parse_assignment},
    schedule::Options,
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
    cluster: ClusterArgs,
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
