//! Whether an engine's containers can reach this machine, where the proxy listens.

use std::net::TcpListener;

use url::Url;

/// Where a container that has to call the proxy runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// That of a kind cluster.
    Nodes,
    /// That of the engine's host.
    Host,
}

/// What keeps containers from the proxy.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Barrier {
    #[error("it runs on another machine ({0}); unset DOCKER_HOST, or choose a local context")]
    Remote(String),
    #[error("it is rootless, and so has a network of its own; use an engine that runs as root")]
    Rootless,
    #[error("the host network of Docker Desktop is that of its virtual machine; use Docker Engine")]
    Desktop,
}

/// The barrier of an engine at `address`, such as `ssh://me@builder`.
pub fn of_address(address: &str) -> Option<Barrier> {
    let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "tcp" | "ssh" | "http" | "https"))?;
    let host = url.host_str()?;
    // Only this machine's own addresses can be bound, and binding sends nothing.
    TcpListener::bind(format!("{host}:0")).is_err().then(|| Barrier::Remote(host.into()))
}

/// The barrier of a Docker on Linux, given its operating system and its security options.
pub fn of_docker(description: &str, network: Network) -> Option<Barrier> {
    if description.contains("name=rootless") {
        return Some(Barrier::Rootless);
    }
    (network == Network::Host && description.contains("Docker Desktop")).then_some(Barrier::Desktop)
}

/// The barrier of a Podman on Linux, given whether it is rootless. Its host network is the real one even then.
pub fn of_podman(is_rootless: &str, network: Network) -> Option<Barrier> {
    (network == Network::Nodes && is_rootless.trim() == "true").then_some(Barrier::Rootless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_is_remote_only_at_an_address_that_is_not_ours() {
        for local in ["unix:///run/docker.sock\n", "tcp://127.0.0.1:2375", "ssh://core@127.0.0.1:5000/run/p.sock", ""] {
            assert_eq!(of_address(local), None, "{local}");
        }
        assert_eq!(of_address("ssh://me:secret@192.0.2.1"), Some(Barrier::Remote("192.0.2.1".into())));
    }

    #[test]
    fn each_kind_of_engine_is_refused_only_where_it_cannot_work() {
        let both = |barrier: &dyn Fn(Network) -> Option<Barrier>| [Network::Nodes, Network::Host].map(barrier);
        let docker = |description| both(&|network| of_docker(description, network));
        assert_eq!(docker("Debian [name=seccomp,profile=builtin name=cgroupns]"), [None, None]);
        assert_eq!(docker("Ubuntu [name=seccomp name=rootless]"), [Some(Barrier::Rootless), Some(Barrier::Rootless)]);
        assert_eq!(docker("Docker Desktop [name=seccomp]"), [None, Some(Barrier::Desktop)]);
        assert_eq!(both(&|network| of_podman("true\n", network)), [Some(Barrier::Rootless), None]);
        assert_eq!(both(&|network| of_podman("false\n", network)), [None, None]);
    }
}
