//! Small operators with known bugs. A flag chooses between each bug and its fix.

mod election;
mod operators;
mod support;

use clap::Parser;
use operators::{
    cloud_credential, cluster_policy, custodian, gardener, image_api, multiclusterhub, network, service_ca,
};

/// Small operators with known bugs, for kubefault's suites. They find the cluster as any operator does: through
/// KUBECONFIG, or from inside a Pod.
#[derive(Parser)]
#[command(name = "test-operator", version)]
enum Operator {
    /// Makes a Secret for each CredentialsRequest.
    CloudCredential(cloud_credential::Options),
    /// Signs serving certificates and injects their authority, under four ConfigMap locks.
    ServiceCa(service_ca::Options),
    /// Keeps three RoleBindings for each Network.
    Network(network::Options),
    /// Brings each MultiClusterHub to Running once its engine's ClusterServiceVersion exists.
    Multiclusterhub(multiclusterhub::Options),
    /// Keeps the count of ImageStreams in each ResourceQuota true.
    ClusterPolicy(cluster_policy::Options),
    /// Serves ImageStreams behind an APIService, and charges each new one to its quotas.
    ImageApi(image_api::Options),
    /// Elects a leader, which signs each labelled ConfigMap.
    Custodian(custodian::Options),
    /// Keeps ConfigMaps for each Garden, and can have a bug of each kind that `probe` looks for.
    Gardener(gardener::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let operator = Operator::parse();
    let process = support::Process::start().await?;
    match operator {
        Operator::CloudCredential(options) => cloud_credential::run(&process, options).await,
        Operator::ServiceCa(options) => service_ca::run(&process, options).await,
        Operator::Network(options) => network::run(&process, options).await,
        Operator::Multiclusterhub(options) => multiclusterhub::run(&process, options).await,
        Operator::ClusterPolicy(options) => cluster_policy::run(&process, options).await,
        Operator::ImageApi(options) => image_api::run(&process, options).await,
        Operator::Gardener(options) => gardener::run(&process, options).await,
        Operator::Custodian(options) => custodian::run(&process, options).await,
    }
}
