//! Streams a reply's body to the client, and records how far it got.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Response, StatusCode, Version, header};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    delivery::Delivery,
    entry::Entry,
    link::{Break, Link},
    watch::OpenWatch,
};
use crate::history::{FaultId, ListEnd, ListPart, Outcome, Verb};
use crate::proxy::{
    classify::Call,
    faults::{Decision, Rules},
    lists::{InitialEvents, InitialEventsEnd, PageScanner},
    upstream::StreamSlot,
    wire::{self, Payload},
};

/// How often the history hears of a list that is still flowing.
const PROGRESS_GAP: Duration = Duration::from_secs(1);

/// A throttled body leaves in pieces that each take this long.
const THROTTLE_STEP: Duration = Duration::from_millis(20);

/// The body that a client gets.
pub type ClientBody = UnsyncBoxBody<Bytes, h2::Error>;

/// A body that needs no relay.
pub fn whole(body: Payload) -> ClientBody {
    body.map_err(|_| h2::Reason::INTERNAL_ERROR.into()).boxed_unsync()
}

/// The way from the server's reply to the client.
pub struct Route {
    pub call: Call,
    pub decision: Decision,
    pub rules: Arc<Rules>,
    pub link: Link,
    pub entry: Entry,
    pub slot: StreamSlot,
    pub delivery: Option<Delivery>,
}

impl Route {
    /// The reply as the client gets it.
    pub fn relay(mut self, reply: Response<Payload>) -> Response<ClientBody> {
        match self.delivery.take() {
            Some(delivery) => self.stream(reply).map(|body| delivery.ride_on(body)),
            None => self.stream(reply),
        }
    }

    fn stream(self, reply: Response<Payload>) -> Response<ClientBody> {
        let Self { call, decision, rules, link, mut entry, slot, .. } = self;
        let (mut head, body) = reply.into_parts();
        head.version = if link.http2 { Version::HTTP_2 } else { Version::HTTP_11 };
        entry.reply.code = head.status.as_u16();
        let succeeded = head.status == StatusCode::OK;
        let list = call.request.list.filter(|_| succeeded).and_then(|part| match part {
            ListPart::Stream => InitialEvents::new(&head.headers).map(List::Stream),
            _ if call.paged => Some(List::Page(PageScanner::new(&head.headers))),
            _ => Some(List::Unpaged),
        });
        let watch = (succeeded && call.request.verb == Verb::Watch).then(|| {
            let mut watch = OpenWatch::new(rules.clone(), entry.id, call.request, &head.headers);
            // A streaming list becomes a watch only after its initial events.
            if list.is_none() {
                watch.expose(None);
            }
            watch
        });
        let (pace, cut) = match decision {
            Decision::Throttle(rate, cleared) => (Some(Pace::new(rate, cleared)), None),
            Decision::Cut(bytes, fault) => (None, Some((bytes, fault))),
            _ => (None, None),
        };
        let length = wire::text(&head.headers, &header::CONTENT_LENGTH).parse().ok();
        let (held, draining) = (Bytes::new(), None);
        let mut relay = Relay { body, length, held, list, watch, pace, cut, draining, rules, link, entry, _slot: slot };
        if relay.body.is_end_stream() {
            relay.complete();
            return Response::from_parts(head, whole(Payload::default()));
        }
        if length.is_none() || relay.pace.is_some() {
            relay.entry.publish();
        }
        let frames = futures::stream::unfold(Box::new(relay), |mut relay| async move {
            relay.next().await.map(|chunk| (chunk.map(Frame::data), relay))
        });
        Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
    }
}

/// What it takes to know how a list ends.
enum List {
    /// With no `limit`, no page follows, and the body need not be read.
    Unpaged,
    Page(PageScanner),
    Stream(InitialEvents),
}

struct Relay {
    body: Payload,
    length: Option<u64>,
    /// Received from the server, and not yet passed on.
    held: Bytes,
    list: Option<List>,
    watch: Option<OpenWatch>,
    pace: Option<Pace>,
    cut: Option<(u64, FaultId)>,
    draining: Option<(BoxFuture<'static, ()>, Break)>,
    rules: Arc<Rules>,
    link: Link,
    entry: Entry,
    _slot: StreamSlot,
}

impl Relay {
    async fn next(&mut self) -> Option<Result<Bytes, h2::Error>> {
        if let Some((drained, how)) = self.draining.take() {
            drained.await;
            return Some(Err(self.link.break_off(how)));
        }
        if let Some(pace) = self.pace.as_ref().filter(|_| self.entry.is_open())
            && !pace.wait().await
        {
            self.pace = None;
        }
        while self.entry.is_open() {
            if let Some(watch) = &mut self.watch
                && let Some(last) = watch.obey().await
            {
                self.entry.reply.bytes += last.len() as u64;
                self.complete();
                return Some(Ok(last.into()));
            }
            if !self.held.is_empty() {
                return Some(Ok(self.pass()));
            }
            let frame = match &mut self.watch {
                Some(watch) => tokio::select! {
                    frame = self.body.frame() => frame,
                    () = watch.struck() => continue,
                },
                None => self.body.frame().await,
            };
            match frame {
                Some(Ok(frame)) => self.held = frame.into_data().unwrap_or_default(),
                Some(Err(error)) => return Some(Ok(self.break_off(Break::behind(&error)))),
                None => self.complete(),
            }
        }
        None
    }

    /// The next piece of what is held.
    fn pass(&mut self) -> Bytes {
        let sent = self.entry.reply.bytes;
        if let Some((_, fault)) = self.cut.take_if(|(limit, _)| *limit == sent)
            && self.rules.claim(fault, self.entry.id)
        {
            return self.break_off(Break::ABORT);
        }
        let limits = [self.cut.map(|(limit, _)| limit - sent), self.pace.as_ref().map(Pace::piece)];
        let size = limits.into_iter().flatten().fold(self.held.len() as u64, u64::min) as usize;
        let size = self.watch.as_mut().map_or(size, |watch| watch.pass(&self.held[..size]));
        let piece = self.held.split_to(size);
        self.entry.reply.bytes += size as u64;
        if let Some(pace) = &mut self.pace {
            pace.charge(size);
        }
        self.follow_list(&piece);
        // A client that knows the length does not wait for the end of the stream, so the record must come first.
        if Some(self.entry.reply.bytes) == self.length {
            self.complete();
        } else if self.list.is_some() && sent > 0 && self.entry.now() - self.entry.reply.at >= PROGRESS_GAP {
            self.entry.publish();
        }
        piece
    }

    fn follow_list(&mut self, piece: &[u8]) {
        let end = match &mut self.list {
            Some(List::Page(scanner)) => return scanner.feed(piece),
            Some(List::Stream(events)) => events.feed(piece),
            Some(List::Unpaged) | None => None,
        };
        match end {
            Some(InitialEventsEnd::Bookmark) => {
                self.entry.list_done();
                self.watch.iter_mut().for_each(|watch| watch.expose(None));
            }
            Some(InitialEventsEnd::Declined) => self.entry.reply.list = Some(Box::new(ListEnd::Declined)),
            None => return,
        }
        self.list = None;
        self.entry.publish();
    }

    fn complete(&mut self) {
        match self.list.take() {
            Some(List::Unpaged) => self.entry.list_done(),
            Some(List::Page(scanner)) => match scanner.next_page() {
                Ok(Some(token)) => self.entry.reply.list = Some(Box::new(ListEnd::More(token))),
                Ok(None) => self.entry.list_done(),
                Err(_) => {}
            },
            Some(List::Stream(_)) | None => {}
        }
        self.watch = None;
        self.entry.end(Outcome::Complete);
    }

    /// Begins to break the reply off. The chunk that it gives must go to hyper first.
    fn break_off(&mut self, how: Break) -> Bytes {
        self.watch = None;
        self.entry.end(Outcome::Cut);
        let (marker, drained) = self.link.drain();
        self.draining = Some((Box::pin(drained), how));
        marker
    }
}

/// Keeps a body to a rate.
struct Pace {
    bytes_per_second: u64,
    cleared: CancellationToken,
    /// When the bytes so far are paid for.
    due: Instant,
}

impl Pace {
    fn new(bytes_per_second: u64, cleared: CancellationToken) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1), cleared, due: Instant::now() }
    }

    fn piece(&self) -> u64 {
        ((self.bytes_per_second as f64 * THROTTLE_STEP.as_secs_f64()) as u64).max(1)
    }

    fn charge(&mut self, bytes: usize) {
        // A late timer may be made up for, but a quiet spell earns no burst.
        let earliest = Instant::now().checked_sub(THROTTLE_STEP).unwrap_or(self.due);
        self.due = self.due.max(earliest) + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
    }

    /// False if the fault has been cleared.
    async fn wait(&self) -> bool {
        self.cleared.run_until_cancelled(tokio::time::sleep_until(self.due)).await.is_some()
    }
}
