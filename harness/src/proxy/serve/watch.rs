//! Applies watch faults to an open watch, between two of its events.

use std::sync::Arc;

use http::HeaderMap;

use crate::history::{FaultId, Request, RequestId};
use crate::proxy::{
    faults::{Rules, WatchOrder, WatchTicket, status},
    lists::Boundaries,
    wire::{self, Format},
};
use crate::scenario::WatchFault;

/// A watch that the server accepted.
pub struct OpenWatch {
    rules: Arc<Rules>,
    id: RequestId,
    request: Request,
    format: Format,
    /// `None` if its events cannot be told apart, so that none can be added either.
    boundaries: Option<Boundaries>,
    ticket: Option<WatchTicket>,
    order: Option<WatchOrder>,
}

impl OpenWatch {
    /// No fault reaches it before [`Self::expose`].
    pub fn new(rules: Arc<Rules>, id: RequestId, request: Request, headers: &HeaderMap) -> Self {
        let format = Format::of(headers);
        let boundaries = Boundaries::new(format).filter(|_| !wire::is_gzip(headers));
        Self { rules, id, request, format, boundaries, ticket: None, order: None }
    }

    /// Lets the faults that came after `after` reach it.
    pub fn expose(&mut self, after: Option<FaultId>) {
        self.ticket = Some(self.rules.enrol(self.id, &self.request, after));
    }

    /// Returns when a fault reaches it.
    pub async fn struck(&mut self) {
        let Some(ticket) = &mut self.ticket else { return std::future::pending().await };
        self.order = (&mut ticket.order).await.ok();
        self.ticket = None;
    }

    /// Carries out a fault that is due. If the watch is to end, gives its last bytes.
    pub async fn obey(&mut self) -> Option<Vec<u8>> {
        loop {
            if let Some(order) = self.ticket.as_mut().and_then(|ticket| ticket.order.try_recv().ok()) {
                (self.order, self.ticket) = (Some(order), None);
            }
            let order = self.order.take_if(|_| self.boundaries.as_ref().is_none_or(Boundaries::between_events))?;
            match order.effect {
                WatchFault::Expire if self.boundaries.is_some() => return Some(status::expired_event(self.format)),
                WatchFault::Expire | WatchFault::Close => return Some(Vec::new()),
                WatchFault::Stall => order.cleared.cancelled().await,
            }
            self.expose(Some(order.fault));
        }
    }

    /// How many of these bytes go to the client next: all, or only the rest of an event if a fault waits for it.
    pub fn pass(&mut self, bytes: &[u8]) -> usize {
        let Some(boundaries) = &mut self.boundaries else { return bytes.len() };
        let mut passed = boundaries.advance(bytes);
        while self.order.is_none() && passed < bytes.len() {
            passed += boundaries.advance(&bytes[passed..]);
        }
        passed
    }
}
