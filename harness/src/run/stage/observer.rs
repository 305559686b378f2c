//! Keeps the history up to date on the objects that checks name.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, Weak},
};

use futures::future::join_all;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    follower::Follower,
    source::{Order, Source},
    tracker::Tracker,
};
use crate::{
    client::Api,
    history::{Recorder, Time, Watched},
    process::lock,
};

/// Follows subjects for as long as someone holds their [`Watching`].
pub struct Observer {
    api: Api,
    recorder: Recorder,
    /// Why nothing can be read.
    away: Mutex<Option<String>>,
    followers: HashMap<Watched, Weak<Watching>>,
}

/// A subject that is being followed.
pub struct Watching {
    orders: watch::Sender<Order>,
    /// The last order that it carried out.
    done: watch::Receiver<u64>,
    _task: AbortOnDropHandle<()>,
}

impl Observer {
    pub fn new(api: Api, recorder: Recorder) -> Self {
        Self { api, recorder, away: Mutex::default(), followers: HashMap::new() }
    }

    pub fn follow(&mut self, subject: Watched) -> Arc<Watching> {
        if let Some(watching) = self.followers.get(&subject).and_then(Weak::upgrade) {
            return watching;
        }
        let source = Source::new(subject.clone(), self.api.clone(), self.recorder.clone());
        let (progress, done) = watch::channel(0);
        let orders = watch::Sender::new(Order { number: 1, away: lock(&self.away).clone() });
        let task = AbortOnDropHandle::new(match subject {
            Watched::Changes { .. } => tokio::spawn(Tracker::new(source, progress).run(orders.subscribe())),
            _ => tokio::spawn(Follower::new(source, progress).run(orders.subscribe())),
        });
        let watching = Arc::new(Watching { orders, done, _task: task });
        self.followers.retain(|_, other| other.strong_count() > 0);
        self.followers.insert(subject, Arc::downgrade(&watching));
        watching
    }

    /// Reads every subject anew, since a watch may lag. From the time returned, the history has seen all earlier writes.
    pub async fn refresh(&self) -> Time {
        self.refresh_only(self.followers.keys()).await
    }

    /// The same for some of them. Each costs a list and a new watch.
    pub async fn refresh_only<'a>(&self, subjects: impl IntoIterator<Item = &'a Watched>) -> Time {
        let caught_up = |watching: Arc<Watching>| async move {
            watching.orders.send_modify(|order| order.number += 1);
            let number = watching.orders.borrow().number;
            let _ = watching.done.clone().wait_for(|done| *done >= number).await;
        };
        let subjects: HashSet<&Watched> = subjects.into_iter().collect();
        join_all(subjects.into_iter().filter_map(|subject| self.followers.get(subject)?.upgrade()).map(caught_up))
            .await;
        self.recorder.now()
    }

    /// Says why nothing can be read from now on, or with `None` that it can again.
    pub fn set_away(&self, away: Option<String>) {
        for watching in self.followers.values().filter_map(Weak::upgrade) {
            watching.orders.send_modify(|order| *order = Order { number: order.number + 1, away: away.clone() });
        }
        *lock(&self.away) = away;
    }

    /// Whether the apiserver is known not to answer.
    pub fn is_away(&self) -> bool {
        lock(&self.away).is_some()
    }
}
