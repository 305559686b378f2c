//! Keeps the history up to date on the objects that checks name.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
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
};

/// Follows subjects for as long as someone holds their [`Watching`].
pub struct Observer {
    api: Api,
    recorder: Recorder,
    orders: watch::Sender<Order>,
    followers: HashMap<Watched, Weak<Watching>>,
}

/// A subject that is being followed.
pub struct Watching {
    /// The last order that it carried out.
    done: watch::Receiver<u64>,
    _task: AbortOnDropHandle<()>,
}

impl Observer {
    pub fn new(api: Api, recorder: Recorder) -> Self {
        Self { api, recorder, orders: watch::Sender::new(Order { number: 1, away: None }), followers: HashMap::new() }
    }

    pub fn follow(&mut self, subject: Watched) -> Arc<Watching> {
        if let Some(watching) = self.followers.get(&subject).and_then(Weak::upgrade) {
            return watching;
        }
        let source = Source::new(subject.clone(), self.api.clone(), self.recorder.clone());
        let (progress, done) = watch::channel(0);
        let task = AbortOnDropHandle::new(match subject {
            Watched::Changes { .. } => tokio::spawn(Tracker::new(source, progress).run(self.orders.subscribe())),
            _ => tokio::spawn(Follower::new(source, progress).run(self.orders.subscribe())),
        });
        let watching = Arc::new(Watching { done, _task: task });
        self.followers.retain(|_, other| other.strong_count() > 0);
        self.followers.insert(subject, Arc::downgrade(&watching));
        watching
    }

    /// Reads every subject anew, since a watch may lag. From the time returned, the history has seen all earlier writes.
    pub async fn refresh(&self) -> Time {
        self.orders.send_modify(|order| order.number += 1);
        let number = self.orders.borrow().number;
        let caught_up = |watching: Arc<Watching>| async move {
            let _ = watching.done.clone().wait_for(|done| *done >= number).await;
        };
        join_all(self.followers.values().filter_map(Weak::upgrade).map(caught_up)).await;
        self.recorder.now()
    }

    /// Says why nothing can be read from now on, or with `None` that it can again.
    pub fn set_away(&self, away: Option<String>) {
        self.orders.send_modify(|order| *order = Order { number: order.number + 1, away });
    }

    /// Whether the apiserver is known not to answer.
    pub fn is_away(&self) -> bool {
        self.orders.borrow().away.is_some()
    }
}
