//! Loopback ports that stay ours while their server is down.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use tokio::net::TcpSocket;

/// Above the ports that Kubernetes components default to, and below the NodePort range.
const CANDIDATES: Range<u16> = 12_000..30_000;
const ATTEMPTS: usize = 1000;

/// A TCP port on 127.0.0.1 that no other kubefault, of any user, takes while this value lives.
///
/// It lies below the ephemeral range, so the kernel does not give it to an outgoing connection either.
#[derive(Debug)]
pub(crate) struct Port {
    number: u16,
    /// The UDP port of the same number: a machine-wide lock that needs no file and dies with us.
    _lock: UdpSocket,
}

/// No port could be reserved.
#[derive(Debug, thiserror::Error)]
#[error("cannot reserve a port on 127.0.0.1 from {} to {}: {cause}", range.start, range.end - 1)]
pub(crate) struct PortError {
    range: Range<u16>,
    cause: io::Error,
}

impl Port {
    /// Picks a free port at random.
    pub fn reserve() -> Result<Self, PortError> {
        let range = candidates(&std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default());
        let mut attempts = 1;
        loop {
            match Self::claim(rand::random_range(range.clone())) {
                Err(cause) if cause.kind() == io::ErrorKind::AddrInUse && attempts < ATTEMPTS => attempts += 1,
                outcome => return outcome.map_err(|cause| PortError { range, cause }),
            }
        }
    }

    /// Reserves the port `number`. Fails with `AddrInUse` while another kubefault has it, or something listens on it.
    pub fn claim(number: u16) -> io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address)?;
        // The probe never listens: a child that another thread is forking holds a copy of it for a moment, and a
        // listening copy would keep the real server out.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(address)?;
        Ok(Self { number, _lock: lock })
    }

    /// Whether a kubefault has reserved the port `number`.
    pub fn is_reserved(number: u16) -> bool {
        UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

/// Where the ephemeral range leaves no room below it, any candidate is as good as another.
fn candidates(ephemeral_range: &str) -> Range<u16> {
    match ephemeral_range.split_whitespace().next().and_then(|first| first.parse::<u16>().ok()) {
        Some(first) if first >= CANDIDATES.start + 1000 => CANDIDATES.start..first.min(CANDIDATES.end),
        _ => CANDIDATES,
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_stays_reserved_while_its_server_is_down() {
        let port = Port::reserve().unwrap();
        drop(TcpListener::bind((Ipv4Addr::LOCALHOST, port.number())).unwrap());
        assert_eq!(Port::claim(port.number()).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }

    #[test]
    fn a_port_that_another_program_serves_is_not_taken() {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert_eq!(Port::claim(server.local_addr().unwrap().port()).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }

    #[test]
    fn candidates_lie_below_the_ephemeral_range() {
        assert_eq!(candidates("15000\t60999\n"), 12_000..15_000);
        for roomy_or_hopeless in ["32768\t60999\n", "1024\t65535\n", ""] {
            assert_eq!(candidates(roomy_or_hopeless), CANDIDATES);
        }
    }
}
