//! A client's connection, as its requests see it: something to spawn on, to drain, and to break.

use std::{error::Error, sync::Arc};

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::delivery::Outbox;

/// How a reply breaks off.
#[derive(Clone, Copy, Debug)]
pub enum Break {
    /// HTTP/2 resets the stream. HTTP/1.1 has no such thing, and closes the connection.
    Reset(h2::Reason),
    /// The connection closes, with all its streams.
    Disconnect,
}

impl Break {
    /// What the apiserver does to a reply that outlasts its timeout.
    pub const ABORT: Self = Self::Reset(h2::Reason::INTERNAL_ERROR);

    /// What the server did, going by the error that it caused.
    pub fn behind(error: &hyper::Error) -> Self {
        match error.source().and_then(|source| source.downcast_ref::<h2::Error>()) {
            Some(error) if error.is_reset() => error.reason().map_or(Self::ABORT, Self::Reset),
            // The server is winding that connection down and did not take the request. This says the same.
            Some(error) if error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR) => {
                Self::Reset(h2::Reason::REFUSED_STREAM)
            }
            _ => Self::Disconnect,
        }
    }
}

/// A handle on one connection.
#[derive(Clone)]
pub struct Link {
    /// Cancelled when the proxy ends the connection.
    pub severed: CancellationToken,
    pub tasks: TaskTracker,
    pub http2: bool,
    pub flushed: Arc<Notify>,
    pub outbox: Arc<Outbox>,
}

impl Link {
    /// For a connection whose protocol is not yet known.
    pub fn new(severed: CancellationToken, tasks: TaskTracker) -> Self {
        Self { severed, tasks, http2: false, flushed: Arc::default(), outbox: Arc::default() }
    }

    /// Runs a task that ends with the connection, if the proxy severs that.
    pub fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.tasks.spawn(self.severed.clone().run_until_cancelled_owned(task));
    }

    /// The error to hand to hyper, which makes the client see `how`.
    pub fn break_off(&self, how: Break) -> h2::Error {
        match how {
            Break::Reset(reason) => reason.into(),
            Break::Disconnect => {
                self.severed.cancel();
                h2::Reason::INTERNAL_ERROR.into()
            }
        }
    }

    /// hyper discards what it has queued when a body fails. This is an empty chunk to hand it first, and a future
    /// that ends when all before that chunk has left.
    pub fn drain(&self) -> (Bytes, impl Future<Output = ()> + Send + use<>) {
        let (sent, was_sent) = oneshot::channel();
        let flushed = (!self.http2).then(|| self.flushed.clone());
        let drained = async move {
            // HTTP/2 drops the chunk in its turn. HTTP/1.1 drops it at once, but flushes whenever the body waits.
            let _ = was_sent.await;
            if let Some(flushed) = flushed {
                flushed.notified().await;
            }
        };
        (Bytes::from_owner(Marker { _sent: sent }), drained)
    }
}

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Link {
    fn execute(&self, task: F) {
        self.spawn(task);
    }
}

struct Marker {
    _sent: oneshot::Sender<()>,
}

impl AsRef<[u8]> for Marker {
    fn as_ref(&self) -> &[u8] {
        &[]
    }
}
