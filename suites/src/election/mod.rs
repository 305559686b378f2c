//! Leader election with the timing and the requests of client-go up to 1.29: each try is a GET and a PUT.

mod lock;
mod timings;

use std::time::Duration;

use futures::TryFutureExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::support::{Process, log};
pub use lock::LockKind;
use lock::{Lock, Record};
pub use timings::Timings;

/// Tells whether this process may still act as the leader.
#[derive(Clone)]
pub struct Term(watch::Receiver<Instant>);

impl Term {
    /// Reads the clock, so it is right even just after the process was frozen.
    pub fn is_current(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }
}

/// One candidate for one lock.
pub struct Elector {
    lock: Lock,
    identity: String,
    timings: Timings,
    /// The last record read, and when it was first seen. The holder's clock is never trusted.
    observed: (Record, Instant),
    term_end: watch::Sender<Instant>,
}

impl Elector {
    pub fn new(process: &Process, kind: LockKind, name: &str, timings: Timings) -> Self {
        Self {
            lock: Lock::new(&process.client, kind, name),
            identity: process.identity.clone(),
            timings,
            observed: (Record::default(), Instant::now()),
            term_end: watch::Sender::new(Instant::now()),
        }
    }

    pub fn term(&self) -> Term {
        Term(self.term_end.subscribe())
    }

    /// Does `work` once elected. Losing the lock is an error.
    pub async fn lead(&mut self, work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        self.acquire().await;
        tokio::select! {
            biased;
            () = self.hold() => anyhow::bail!("leader election lost"),
            result = work => result,
        }
    }

    /// Returns once this process leads. It sleeps as long after an error as after finding the lock taken.
    pub async fn acquire(&mut self) {
        log(format_args!("campaigning for {}", self.lock.name));
        while !self.try_until(Instant::now() + self.timings.renew_deadline).await {
            sleep(self.timings.jittered_retry()).await;
        }
        log(format_args!("acquired {} as {}", self.lock.name, self.identity));
    }

    /// Renews the lock, and returns once that has failed for too long.
    pub async fn hold(&mut self) {
        loop {
            let term_end = *self.term_end.borrow();
            tokio::time::sleep_until(term_end.min(Instant::now() + self.timings.retry_period)).await;
            if Instant::now() >= term_end {
                return log(format_args!("lost {}", self.lock.name));
            }
            self.try_until(term_end).await;
        }
    }

    /// Frees the lock if this process holds it, so that the next leader need not wait for it to expire.
    pub async fn release(&self) {
        if !self.term().is_current() {
            return;
        }
        // A renewal that was dropped in flight may still land, and make the first swap conflict.
        let release = self.try_release().or_else(|_| self.try_release());
        match timeout(self.timings.renew_deadline, release).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(()) => log(format_args!("released {}", self.lock.name)),
            Err(error) => log(format_args!("cannot release {}: {error:#}", self.lock.name)),
        }
    }

    async fn try_release(&self) -> anyhow::Result<()> {
        let seen = self.lock.read().await?;
        anyhow::ensure!(seen.record.holder_identity == self.identity, "another process holds it");
        let released = seen.record.released();
        self.lock.swap(seen, &released).await
    }

    async fn try_until(&mut self, deadline: Instant) -> bool {
        let outcome = timeout_at(deadline, self.take_or_renew()).await.unwrap_or_else(|late| Err(late.into()));
        outcome.inspect_err(|error| log(format_args!("cannot take {}: {error:#}", self.lock.name))).unwrap_or(false)
    }

    async fn take_or_renew(&mut self) -> anyhow::Result<bool> {
        let began = Instant::now();
        let seen = self.lock.read().await?;
        if seen.record != self.observed.0 {
            self.observed = (seen.record.clone(), Instant::now());
        }
        let Record { holder_identity: holder, lease_duration_seconds, .. } = &seen.record;
        let expired = self.observed.1.elapsed() >= Duration::from_secs(*lease_duration_seconds);
        if !(holder.is_empty() || *holder == self.identity || expired) {
            return Ok(false);
        }
        let Timings { duration, renew_deadline, retry_period } = self.timings;
        let mine = seen.record.held_by(&self.identity, duration.as_secs());
        self.lock.swap(seen, &mine).await?;
        self.term_end.send_replace(began + duration.min(retry_period + renew_deadline));
        Ok(true)
    }
}
