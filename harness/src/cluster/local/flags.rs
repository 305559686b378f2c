//! The command lines of the control plane, for Kubernetes 1.20 and later.

use crate::{
    cluster::{servers::Site, services::Outlet},
    process::{Command, Port},
    scenario::Component,
    tools::{Binary, Version, streams_lists},
};

/// The most that a local etcd stores, in bytes.
pub const ETCD_QUOTA: u64 = 2 << 30;

/// What the command lines refer to.
pub struct Layout<'a> {
    pub site: &'a Site,
    pub etcd: Option<Version>,
    /// Whether the cluster has simulated nodes.
    pub has_nodes: bool,
    pub is_light: bool,
    pub apiserver_args: &'a [String],
}

/// The name of the kubeconfig that `component` reads.
pub fn kubeconfig_of(component: Component) -> String {
    format!("{component}.kubeconfig")
}

impl Layout<'_> {
    pub fn command(&self, component: Component, binary: &Binary) -> Command {
        let mut command = Command::new(&binary.path).apart_from_other_clusters();
        // etcd refuses to start when a variable and a flag say the same thing.
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        command.env_remove.extend(inherited.filter(|name| name.starts_with("ETCD_")));
        if self.is_light
            && matches!(component, Component::Etcd | Component::Apiserver)
            && std::env::var_os("GOGC").is_none()
        {
            // Collecting garbage less often takes a quarter off the CPU time of a boot, for 100 MB.
            command = command.env("GOGC", "400");
        }
        command.args(match component {
            Component::Etcd => self.etcd(binary.version),
            Component::Apiserver => self.apiserver(binary.version),
            Component::ControllerManager | Component::Scheduler => self.controller(component, binary.version),
        })
    }

    fn flags(&self, plain: &[&str], files: &[(&str, &str)]) -> Vec<String> {
        let files = files.iter().map(|(flag, file)| self.site.pki.flag(flag, file));
        plain.iter().map(|flag| format!("--{flag}")).chain(files).collect()
    }

    fn etcd(&self, version: Version) -> Vec<String> {
        let (client, peer) = (url(&self.site.ports.etcd), url(&self.site.ports.etcd_peer));
        let plain = [
            &format!("listen-client-urls={client}"),
            &format!("advertise-client-urls={client}"),
            &format!("listen-peer-urls={peer}"),
            &format!("initial-advertise-peer-urls={peer}"),
            &format!("initial-cluster=default={peer}"),
            &format!("quota-backend-bytes={ETCD_QUOTA}"),
            "client-cert-auth",
            "peer-client-cert-auth",
            // It must elect itself before the apiserver asks, yet each tick costs CPU time for the whole run.
            "heartbeat-interval=25",
            "election-timeout=125",
            // The data must survive the death of etcd, not of the machine.
            "unsafe-no-fsync",
        ];
        let files = [
            ("data-dir", "etcd"),
            ("cert-file", "etcd.crt"),
            ("key-file", "etcd.key"),
            ("trusted-ca-file", "etcd-ca.crt"),
            ("peer-cert-file", "etcd.crt"),
            ("peer-key-file", "etcd.key"),
            ("peer-trusted-ca-file", "etcd-ca.crt"),
        ];
        let mut flags = self.flags(&plain, &files);
        // The apiserver cannot ask these for their progress. Unless they tell it within 3 s, it fails a watch that
        // names no resourceVersion. Telling it is most of what an idle cluster costs.
        if ((3, 4, 13)..(3, 5, 13)).contains(&(version.major, version.minor, version.patch)) {
            flags.push("--experimental-watch-progress-notify-interval=1s".into());
        }
        flags
    }

    fn apiserver(&self, version: Version) -> Vec<String> {
        let plain = [
            &format!("etcd-servers={}", url(&self.site.ports.etcd)),
            &format!("secure-port={}", self.site.ports.apiserver.number()),
            &format!("audit-log-path={}", self.site.logs.audit().display()),
            "audit-log-maxsize=100000",
            "bind-address=127.0.0.1",
            "advertise-address=127.0.0.1",
            "endpoint-reconciler-type=none",
            "service-cluster-ip-range=10.96.0.0/16",
            "authorization-mode=RBAC",
            "anonymous-auth=false",
            "allow-privileged=true",
            "service-account-issuer=https://kubernetes.default.svc",
            "requestheader-allowed-names=front-proxy-client",
            "requestheader-username-headers=X-Remote-User",
            "requestheader-group-headers=X-Remote-Group",
            "requestheader-extra-headers-prefix=X-Remote-Extra-",
        ];
        let files = [
            ("tls-cert-file", "apiserver.crt"),
            ("tls-private-key-file", "apiserver.key"),
            ("client-ca-file", "client-ca.crt"),
            ("etcd-cafile", "etcd-ca.crt"),
            ("etcd-certfile", "etcd-client.crt"),
            ("etcd-keyfile", "etcd-client.key"),
            ("service-account-key-file", "service-accounts.crt"),
            ("service-account-signing-key-file", "service-accounts.key"),
            ("requestheader-client-ca-file", "front-proxy-ca.crt"),
            ("proxy-client-cert-file", "front-proxy.crt"),
            ("proxy-client-key-file", "front-proxy.key"),
            ("audit-policy-file", "audit-policy.yaml"),
        ];
        let mut flags = self.flags(&plain, &files);
        flags.extend(crate::cluster::settings::prompt_shutdown(version));
        flags.extend(self.site.outlet.as_ref().map(Outlet::flag));
        if self.has_nodes {
            // Simulated nodes have no such address, so `logs` and `exec` fail at once and dial nothing.
            flags.push("--kubelet-preferred-address-types=ExternalDNS".into());
        }
        if must_not_stream(version, self.etcd) {
            flags.push("--feature-gates=WatchList=false".into());
        }
        overridden(flags, self.apiserver_args)
    }

    fn controller(&self, component: Component, version: Version) -> Vec<String> {
        // It is alone, and an election would only delay its return after an outage.
        let plain = ["secure-port=0", "leader-elect=false", "kube-api-qps=100", "kube-api-burst=200"];
        let mut flags = self.flags(&plain, &[("kubeconfig", &kubeconfig_of(component))]);
        if version.minor <= 22 {
            flags.push("--port=0".into());
        }
        if component == Component::ControllerManager {
            let files = [
                ("service-account-private-key-file", "service-accounts.key"),
                ("root-ca-file", "ca.crt"),
                // It would make its default folder under /usr.
                ("flex-volume-plugin-dir", "flex-volumes"),
            ];
            flags.extend(self.flags(&[], &files));
            if self.has_nodes {
                // No lease can be renewed during an outage, which must not cost a simulated node its Pods.
                flags.push("--node-monitor-grace-period=8760h".into());
            }
        }
        flags
    }
}

/// Whether the apiserver would treat a plain watch with bookmarks from resourceVersion 0 as a streaming list, and fail it.
fn must_not_stream(apiserver: Version, etcd: Option<Version>) -> bool {
    apiserver.minor >= 32 && !etcd.is_some_and(streams_lists)
}

fn url(port: &Port) -> String {
    format!("https://127.0.0.1:{}", port.number())
}

/// A repeated flag that takes a list would add to ours, so ours is left out.
fn overridden(mut ours: Vec<String>, theirs: &[String]) -> Vec<String> {
    let name = |flag: &str| flag.split('=').next().map(str::to_owned);
    ours.retain(|flag| !theirs.iter().any(|other| name(other) == name(flag)));
    ours.extend_from_slice(theirs);
    ours
}

#[cfg(test)]
mod tests {
    use super::{Version, must_not_stream};

    #[test]
    fn every_apiserver_that_streams_lists_is_kept_from_it_on_an_old_etcd() {
        let on = |etcd| [31, 32, 35, 37].map(|minor| must_not_stream(Version::new(1, minor, 0), Some(etcd)));
        assert_eq!(on(Version::new(3, 4, 16)), [false, true, true, true]);
        assert_eq!(on(Version::new(3, 5, 16)), [false; 4]);
    }

    #[test]
    fn a_users_flag_replaces_ours() {
        let flags = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let merged = super::overridden(flags("--mode=RBAC --port=1 --on"), &flags("--mode AlwaysAllow --on=false"));
        assert_eq!(merged, flags("--port=1 --mode AlwaysAllow --on=false"));
    }
}
