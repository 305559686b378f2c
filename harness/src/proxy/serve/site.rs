//! What a request needs to know of its listener and of the proxy.

use std::sync::{Arc, Once};

use futures::future::BoxFuture;
use http::{HeaderMap, header};
use tokio_rustls::TlsAcceptor;

use super::delivery::Deliveries;
use crate::history::{CheckResult, Event, Recorder, Replica};
use crate::proxy::{
    faults::Rules,
    upstream::{Dialer, Identity, Pool},
    wire,
    writes::Writes,
};

/// Kills a listener's client, for the `crash` fault.
pub type CrashHook = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

/// What all listeners share.
pub struct Shared {
    pub recorder: Recorder,
    pub dialer: Arc<Dialer>,
    pub rules: Arc<Rules>,
    pub writes: Writes,
    /// The replies to writes of locks.
    pub lock_replies: Deliveries,
    complaint: Once,
}

impl Shared {
    /// `admin` reads objects before they are written.
    pub fn new(recorder: Recorder, dialer: Arc<Dialer>, admin: Identity) -> Self {
        Self {
            rules: Arc::new(Rules::new(recorder.clone())),
            writes: Writes::new(Pool::new(dialer.clone(), admin), recorder.clone()),
            lock_replies: Deliveries::default(),
            complaint: Once::new(),
            recorder,
            dialer,
        }
    }

    /// Makes the run inconclusive, once: a client met a failure that no scenario asked for.
    pub fn complain(&self, action: &str, error: &std::io::Error) {
        self.complaint.call_once(|| {
            let too_many_files = error.raw_os_error() == Some(nix::libc::EMFILE);
            let advice = if too_many_files { "; raise the limit with `ulimit -n`" } else { "" };
            let message = format!("the proxy could not {action}: {error}{advice}");
            self.recorder.record(Event::Check(CheckResult::inconclusive("proxy", message)));
        });
    }
}

/// One listener.
pub struct Site {
    pub shared: Arc<Shared>,
    pub replica: Replica,
    pub acceptor: TlsAcceptor,
    pub token: String,
    pub on_crash: Option<CrashHook>,
    /// Lends the client's identity.
    pub lending: Pool,
    /// Lends none.
    pub plain: Pool,
}

impl Site {
    /// The pool for a request with these headers, from which the listener's own token is removed. `None` if it has
    /// no token at all.
    pub(super) fn admit(&self, headers: &mut HeaderMap) -> Option<&Pool> {
        let (scheme, token) = wire::text(headers, &header::AUTHORIZATION).trim().split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("bearer") || token.starts_with(' ') {
            return None;
        }
        // No early exit: the time taken must not tell how much of a guess was right.
        let difference = token.bytes().zip(self.token.bytes()).fold(0, |bits, (given, own)| bits | (given ^ own));
        if difference != 0 || token.len() != self.token.len() {
            return Some(&self.plain);
        }
        headers.remove(header::AUTHORIZATION);
        Some(&self.lending)
    }
}
