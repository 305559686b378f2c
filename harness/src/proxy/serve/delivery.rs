//! Follows replies until they have left for their clients. A connection that is cut loses what it has queued.

use std::sync::{Arc, Mutex};

use futures::task::AtomicWaker;
use http_body_util::BodyExt;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::body::ClientBody;
use crate::proxy::sync::lock;

/// The replies that are followed, on all connections.
#[derive(Default)]
pub struct Deliveries(Mutex<Vec<CancellationToken>>);

impl Deliveries {
    /// Follows a reply that is to leave through `outbox`.
    pub fn begin(&self, outbox: &Arc<Outbox>) -> Delivery {
        let over = CancellationToken::new();
        let mut followed = lock(&self.0);
        followed.retain(|over| !over.is_cancelled());
        followed.push(over.clone());
        Delivery { pending: Some(over.drop_guard()), outbox: outbox.clone() }
    }

    /// Resolves once each reply so far has left, or never will.
    pub async fn done(&self) {
        let followed = lock(&self.0).clone();
        for over in followed {
            over.cancelled().await;
        }
    }
}

/// One reply on its way. Once dropped, it ends with the next flush of its connection.
pub struct Delivery {
    pending: Option<DropGuard>,
    outbox: Arc<Outbox>,
}

impl Delivery {
    /// Hands it to `body`, which hyper drops when it has queued the whole reply.
    pub fn ride_on(self, body: ClientBody) -> ClientBody {
        let keep_alive = move |error| {
            let _delivery = &self;
            error
        };
        body.map_err(keep_alive).boxed_unsync()
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        lock(&self.outbox.queued).extend(self.pending.take());
        // It may have flushed already. It does so again whenever it is woken.
        self.outbox.connection.wake();
    }
}

/// The deliveries that one connection has queued. They end at the latest when the connection and its requests do.
#[derive(Default)]
pub struct Outbox {
    queued: Mutex<Vec<DropGuard>>,
    /// The task that flushes.
    pub connection: AtomicWaker,
}

impl Outbox {
    /// Says that all that was queued has left.
    pub fn flushed(&self) {
        lock(&self.queued).clear();
    }
}
