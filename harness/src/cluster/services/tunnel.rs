//! One connection from the apiserver to a replica.
//!
//! The apiserver keeps a connection for call after call. The bytes are encrypted, but the two sides speak in turns, and
//! that tells where a call begins, and when the connection is idle.

use std::{
    io,
    sync::{Mutex, PoisonError, Weak},
    time::Duration,
};

use k8s_openapi::api::core::v1::Service;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

use super::{pods::LocalPod, selection::is_endpoint};
use crate::history::{Event, Recorder, ServiceCall};

const LOOK_EVERY: Duration = Duration::from_millis(25);
/// A request and a TLS greeting are longer than this. The end of a handshake and a farewell are shorter.
const SHORTEST_REQUEST: usize = 200;
/// The greeting and the first request, which were recorded as one call when the connection was made.
const OPENING_TURNS: u64 = 2;

/// A connection that a replica has accepted.
pub struct Tunnel {
    pub(super) stream: TcpStream,
    pub(super) pod: Weak<LocalPod>,
    pub(super) service: Service,
    /// The first call on it.
    pub(super) call: ServiceCall,
    pub(super) recorder: Recorder,
}

impl Tunnel {
    /// Joins `caller` to the replica until either hangs up, or the replica is unready and owes no answer.
    pub async fn carry(mut self, caller: impl AsyncRead + AsyncWrite) {
        let _ = self.stream.set_nodelay(true);
        let (from_caller, to_caller) = tokio::io::split(caller);
        let (from_replica, to_replica) = self.stream.split();
        let dialogue = Mutex::new(Dialogue::default());
        let dialogue = || dialogue.lock().unwrap_or_else(PoisonError::into_inner);
        let requests = copy(from_caller, to_replica, |length| {
            if dialogue().caller_says(length) {
                self.recorder.record(Event::ServiceCall(ServiceCall { at: self.recorder.now(), ..self.call.clone() }));
            }
        });
        let answers = copy(from_replica, to_caller, |_| dialogue().replica_speaks());
        let withdrawn = async {
            loop {
                let before = *dialogue();
                tokio::time::sleep(LOOK_EVERY).await;
                let Some(pod) = self.pod.upgrade() else { return };
                if before.is_answered && before == *dialogue() && !is_endpoint(&self.service, &pod) {
                    return;
                }
            }
        };
        tokio::select! {
            _ = requests => {}
            _ = answers => {}
            () = withdrawn => {}
        }
    }
}

/// Who has spoken so far.
#[derive(Clone, Copy, Default, PartialEq)]
struct Dialogue {
    turns: u64,
    /// Whether the replica has spoken since the caller's last turn.
    is_answered: bool,
    /// How many pieces have passed either way.
    pieces: u64,
}

impl Dialogue {
    /// Whether these bytes begin a call after the first.
    fn caller_says(&mut self, length: usize) -> bool {
        self.pieces += 1;
        let is_new_turn = length >= SHORTEST_REQUEST && (self.is_answered || self.turns == 0);
        if is_new_turn {
            self.turns += 1;
            self.is_answered = false;
        }
        is_new_turn && self.turns > OPENING_TURNS
    }

    fn replica_speaks(&mut self) {
        self.pieces += 1;
        self.is_answered = true;
    }
}

/// Copies to the end of `from`, and tells `on_piece` the length of each piece before it goes on.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    on_piece: impl Fn(usize),
) -> io::Result<()> {
    let mut buffer = vec![0; 32 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        on_piece(length);
        to.write_all(&buffer[..length]).await?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_after_an_answer_is_a_further_call() {
        let mut dialogue = Dialogue::default();
        let turns: [&[usize]; 5] = [&[1500], &[64, 4096, 900], &[1200, 3000], &[700], &[24]];
        let further_calls = turns.map(|pieces| {
            let calls = pieces.iter().filter(|length| dialogue.caller_says(**length)).count();
            dialogue.replica_speaks();
            calls
        });
        assert_eq!(further_calls, [0, 0, 1, 1, 0]);
    }
}
