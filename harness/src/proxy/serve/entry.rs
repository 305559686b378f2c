//! A request's place in the history.

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::history::{Detail, Event, ListEnd, Outcome, Recorder, Reply, Request, RequestId, Time};
use crate::proxy::{refusal, writes::Written};

/// Records what becomes of one request. If it is dropped first, the connection ended, and it records that.
pub struct Entry {
    pub id: RequestId,
    /// The reply so far.
    pub reply: Reply,
    recorder: Recorder,
    severed: CancellationToken,
    /// Tells an inquiry that nothing here will replace its amendment.
    last_word: Option<DropGuard>,
}

impl Entry {
    /// Records that `request` arrives on a connection which the proxy ends by cancelling `severed`.
    pub fn open(recorder: &Recorder, request: Request, severed: CancellationToken) -> Self {
        let reply = Reply { outcome: Outcome::Open, ..Reply::default() };
        Self { id: recorder.request(request), reply, recorder: recorder.clone(), severed, last_word: None }
    }

    /// The time on the run's clock.
    pub fn now(&self) -> Time {
        self.recorder.now()
    }

    /// Notes that the list is whole with the bytes so far.
    pub fn list_done(&mut self) {
        self.reply.list = Some(Box::new(ListEnd::Done { at: self.now(), bytes: self.reply.bytes }));
    }

    /// Notes why the request was refused.
    pub fn refused(&mut self, message: &str) {
        self.reply.detail = refusal::detail(&self.recorder, message);
    }

    /// Notes what the write did.
    pub fn wrote(&mut self, written: Written) {
        let Written { effect, detail, generated_name, inquiry } = written;
        self.reply.effect = Some(effect);
        self.reply.detail = (detail != Detail::default()).then(|| detail.shared());
        if let Some(name) = generated_name {
            self.recorder.record(Event::Named { request: self.id, name });
        }
        if let Some(inquiry) = inquiry {
            let recorded = CancellationToken::new();
            self.last_word = Some(recorded.clone().drop_guard());
            tokio::spawn(inquiry.pursue(self.id, recorded.cancelled_owned()));
        }
    }

    /// Records the reply so far.
    pub fn publish(&mut self) {
        self.reply.at = self.now();
        self.recorder.record(Event::Reply { request: self.id, reply: self.reply.clone() });
    }

    /// Records the end of the reply, unless it has ended before.
    pub fn end(&mut self, outcome: Outcome) {
        if self.is_open() {
            self.reply.outcome = outcome;
            self.publish();
        }
    }

    /// Whether the reply has yet to end.
    pub fn is_open(&self) -> bool {
        self.reply.outcome == Outcome::Open
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.end(if self.severed.is_cancelled() { Outcome::Cut } else { Outcome::Abandoned });
    }
}
