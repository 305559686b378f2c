//! The keys of a local cluster.

use std::path::PathBuf;

use crate::{
    access::{Access, AccessError, Authority, CertifiedKey, Credentials, Endpoint},
    cluster::{error::ClusterError, settings::subject_of},
    process::Scratch,
    scenario::NamespacedName,
};

const SERVER_NAMES: [&str; 2] = ["127.0.0.1", "localhost"];

/// Three authorities, so that a client of the apiserver is no client of etcd and cannot speak for others.
pub struct Pki {
    cluster: Authority,
    etcd: Authority,
    folder: PathBuf,
}

impl Pki {
    /// Writes `NAME.crt` and `NAME.key` files into `scratch`.
    pub fn generate(scratch: &Scratch) -> Result<Self, ClusterError> {
        let [cluster, etcd, front] = ["cluster", "etcd", "front-proxy"].map(Authority::generate);
        let (cluster, etcd, front) = (cluster?, etcd?, front?);
        for (name, authority) in [("ca", &cluster), ("etcd-ca", &etcd), ("front-proxy-ca", &front)] {
            scratch.write_private(format!("{name}.crt"), authority.certificate())?;
        }
        let pairs = [
            ("apiserver", cluster.server(&SERVER_NAMES)?),
            ("service-accounts", cluster.client("service-accounts", &[])?),
            ("etcd", etcd.server(&SERVER_NAMES)?),
            ("etcd-client", etcd.client("apiserver", &[])?),
            ("front-proxy", front.client("front-proxy-client", &[])?),
        ];
        for (name, CertifiedKey { certificate, key }) in pairs {
            scratch.write_private(format!("{name}.crt"), certificate)?;
            scratch.write_private(format!("{name}.key"), key)?;
        }
        Ok(Self { cluster, etcd, folder: scratch.path().into() })
    }

    /// `--FLAG=PATH`, for a file or folder beside the keys.
    pub fn flag(&self, flag: &str, file: &str) -> String {
        format!("--{flag}={}", self.folder.join(file).display())
    }

    /// The apiserver reads names and groups from a certificate, so a ServiceAccount needs no token that could expire.
    pub fn identity(&self, client: &str, account: Option<&NamespacedName>) -> Result<Credentials, AccessError> {
        let (user, groups) = subject_of(client, account);
        let groups: Vec<&str> = groups.iter().map(String::as_str).collect();
        Ok(Credentials::Certificate(self.cluster.client(&user, &groups)?))
    }

    /// The harness's way to the apiserver.
    pub fn admin(&self, port: u16) -> Result<Access, AccessError> {
        access(&self.cluster, port)
    }

    /// The harness's way to etcd's health check.
    pub fn etcd(&self, port: u16) -> Result<Access, AccessError> {
        access(&self.etcd, port)
    }
}

fn access(authority: &Authority, port: u16) -> Result<Access, AccessError> {
    Ok(Access {
        endpoint: Endpoint { host: SERVER_NAMES[0].into(), port, authority: authority.certificate().into() },
        credentials: Credentials::Certificate(authority.client("kubefault", &["system:masters"])?),
        namespace: "default".into(),
    })
}
