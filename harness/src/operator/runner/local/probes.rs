//! A container's startup, readiness and liveness probes.
//!
//! A probe that a start waits for is tried often, with no initial delay, so that no run waits for a timer. A probe that
//! takes a Pod out of service or ends it keeps the times that the manifest gives.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsConnector;

use super::template::{Address, PortName, Probe, Template};
use crate::{
    access::{tls_provider, trusting_anyone},
    history::seconds,
    operator::{error::LocalPodError, programs::Programs},
    process::{Command, CommandError, Net, output},
};

const EAGERLY: Duration = Duration::from_millis(100);

/// Why one try of a probe failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("port {port}: {cause}")]
    Connection { port: u16, cause: io::Error },
    #[error("GET {path} answered {status}")]
    Status { path: String, status: StatusCode },
    #[error("no answer within {}", seconds(*.0))]
    Silent(Duration),
    #[error(transparent)]
    Command(#[from] CommandError),
}

/// One probe, ready to be tried.
pub struct Prober {
    times: Probe,
    action: Action,
}

enum Action {
    Connect(Net, SocketAddr),
    Get(Net, SocketAddr, Address),
    Run(Command),
}

/// What the probes of one life are aimed at.
pub struct Subject<'a> {
    pub template: &'a Template,
    pub network: &'a Net,
    pub address: Ipv4Addr,
    /// That of the program, whose surroundings an `exec` probe shares.
    pub command: &'a Command,
    pub programs: &'a Programs,
}

impl Prober {
    /// `None` for an `exec` probe that cannot be run here: its program is the image's, or its paths are a sandbox's.
    pub fn new(probe: &Probe, subject: &Subject<'_>) -> Result<Option<Self>, LocalPodError> {
        let network = subject.network.clone();
        let locate = |address: &Address| {
            let port = match &address.port {
                PortName::Number(port) => Some(*port),
                PortName::Name(name) => subject.template.named_ports().get(name).copied().or(name.parse().ok()),
            };
            let port =
                port.ok_or_else(|| LocalPodError::Unsupported("a probe of a port that it does not name".into()))?;
            // A probe goes to the Pod, whichever host it names.
            let host = if address.host.is_some() { Ipv4Addr::LOCALHOST } else { subject.address };
            Ok::<_, LocalPodError>(SocketAddr::from((host, port)))
        };
        let action = match (&probe.http_get, &probe.tcp_socket, &probe.exec) {
            (Some(address), ..) => Some(Action::Get(network, locate(address)?, address.clone())),
            (_, Some(address), _) => Some(Action::Connect(network, locate(address)?)),
            (.., exec) => exec.as_ref().filter(|_| subject.command.confinement.is_some()).and_then(|exec| {
                let (program, args) = exec.command.split_first()?;
                let program = subject.programs.find(program).ok()?;
                Some(Action::Run(Command { program, args: args.to_vec(), ..subject.command.clone() }))
            }),
        };
        Ok(action.map(|action| Self { times: probe.clone(), action }))
    }

    /// Returns once it passes, as often in a row as it has to. `on_failure` hears of each failure.
    pub async fn until_passing(&self, on_failure: impl Fn(Failure)) {
        let mut passes = 0;
        loop {
            match self.attempt().await {
                Ok(()) => passes += 1,
                Err(failure) => {
                    passes = 0;
                    on_failure(failure);
                }
            }
            if passes >= self.times.success_threshold.max(1) {
                return;
            }
            sleep(EAGERLY).await;
        }
    }

    /// Returns once it has failed as often in a row as it may. A failure does not count while `is_excused`.
    pub async fn until_failing(&self, began: Instant, is_excused: impl Fn() -> bool) -> Failure {
        let first = began + Duration::from_secs(self.times.initial_delay_seconds.into());
        tokio::time::sleep_until(first).await;
        let mut failures = 0;
        loop {
            let next = Instant::now() + Duration::from_secs(or_default(self.times.period_seconds, 10).into());
            let was_excused = is_excused();
            match self.attempt().await {
                Err(failure) if !was_excused && !is_excused() => {
                    failures += 1;
                    if failures >= or_default(self.times.failure_threshold, 3) {
                        return failure;
                    }
                }
                _ => failures = 0,
            }
            tokio::time::sleep_until(next).await;
        }
    }

    async fn attempt(&self) -> Result<(), Failure> {
        let patience = Duration::from_secs(or_default(self.times.timeout_seconds, 1).into());
        let unreachable = |at: &SocketAddr| {
            let port = at.port();
            move |cause| Failure::Connection { port, cause }
        };
        let attempt = async {
            match &self.action {
                Action::Connect(network, at) => network.connect(*at).await.map(drop).map_err(unreachable(at)),
                Action::Get(network, at, address) => match get(network, *at, address).await.map_err(unreachable(at))? {
                    status if status.is_success() || status.is_redirection() => Ok(()),
                    status => Err(Failure::Status { path: path_of(address), status }),
                },
                Action::Run(command) => Ok(output(command, None, patience).await.map(drop)?),
            }
        };
        timeout(patience, attempt).await.unwrap_or(Err(Failure::Silent(patience)))
    }
}

fn or_default(written: u32, default: u32) -> u32 {
    if written == 0 { default } else { written }
}

fn path_of(address: &Address) -> String {
    format!("/{}", address.path.as_deref().unwrap_or_default().trim_start_matches('/'))
}

async fn get(network: &Net, at: SocketAddr, address: &Address) -> io::Result<StatusCode> {
    let mut request = http::Request::get(path_of(address));
    for given in &address.http_headers {
        request = request.header(&given.name, &given.value);
    }
    let defaults = [(header::HOST, &*at.to_string()), (header::USER_AGENT, "kube-probe"), (header::ACCEPT, "*/*")];
    for (name, value) in defaults {
        if request.headers_ref().is_some_and(|headers| !headers.contains_key(&name)) {
            request = request.header(name, value);
        }
    }
    let request = request.body(Empty::new()).map_err(io::Error::other)?;
    let stream = network.connect(at).await?;
    if address.scheme.as_deref() != Some("HTTPS") {
        return exchange(stream, request).await.map_err(io::Error::other);
    }
    let connector = TlsConnector::from(Arc::new(trusting_anyone(tls_provider()).map_err(io::Error::other)?));
    exchange(connector.connect(at.ip().into(), stream).await?, request).await.map_err(io::Error::other)
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: http::Request<Empty<Bytes>>,
) -> hyper::Result<StatusCode> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // The connection ends once the sender and the response are gone.
    let asking = async move { Ok(sender.send_request(request).await?.status()) };
    tokio::join!(asking, connection).0
}
