//! A kind node, and news of the containers of its Pods.
//!
//! All of this comes from the node's own containerd, so it keeps working while the apiserver is down.

use std::{collections::HashMap, sync::Mutex};

use serde::Deserialize;
use std::sync::{Arc, PoisonError};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    container::{Container, Owner},
    shell::Shell,
};
use crate::{
    history::{Recorder, Time},
    process::{CommandError, Exit, Process},
};

const EVENTS: &str = r#"topic~="^/(containers/create|tasks/(start|exit)|namespaces/update)$""#;

/// The containers that have started on any node of a cluster, in order.
#[derive(Clone, Default)]
pub struct Containers(watch::Sender<Vec<Container>>);

impl Containers {
    /// Waits for a container, running or not, that `wanted` accepts. Of several it takes the first to start.
    pub async fn first(&self, wanted: impl Fn(&Container) -> bool) -> Container {
        let mut all = self.0.subscribe();
        loop {
            if let Some(found) = all.borrow_and_update().iter().find(|container| wanted(container)) {
                return found.clone();
            }
            // It cannot fail while `self` lives.
            let _ = all.changed().await;
        }
    }
}

/// A node whose containers are being followed.
pub struct Node {
    _events: Process,
    _describer: AbortOnDropHandle<()>,
}

/// The body of one of containerd's events.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct News {
    container_id: String,
    /// That of the container, unless the event is about a process that was added later, such as a probe.
    id: String,
    pid: u32,
    exit_status: i32,
}

/// A container that has started, of which the owner is not yet known.
struct Started {
    id: String,
    pid: u32,
    created: Time,
    exit: watch::Receiver<Option<Exit>>,
}

/// Turns containerd's news into [`Started`]s and exits. Dropping it ends all of them, with an unknown status.
struct Tracker {
    created: HashMap<String, Time>,
    exits: HashMap<String, watch::Sender<Option<Exit>>>,
    started: mpsc::UnboundedSender<Started>,
    listening: watch::Sender<bool>,
}

impl Tracker {
    fn new(started: mpsc::UnboundedSender<Started>) -> Self {
        Self { created: HashMap::new(), exits: HashMap::new(), started, listening: watch::Sender::new(false) }
    }

    fn hear(&mut self, line: &str, now: Time) {
        match parse_event(line) {
            Some(("/containers/create", news)) => drop(self.created.insert(news.id, now)),
            Some(("/tasks/start", news)) => self.start(news.container_id, news.pid, now),
            Some(("/tasks/exit", news)) if news.id == news.container_id => {
                let exit = Exit::of_container(news.exit_status.into());
                // A container that ends at once may be reported in the wrong order.
                self.start(news.container_id, news.pid, now);
                self.exits.get(&news.id).map(|announce| announce.send_replace(Some(exit)));
            }
            Some(("/namespaces/update", _)) => drop(self.listening.send_replace(true)),
            _ => {}
        }
    }

    fn start(&mut self, id: String, pid: u32, now: Time) {
        let created = self.created.remove(&id).unwrap_or(now);
        self.exits.entry(id.clone()).or_insert_with(|| {
            let (announce, exit) = watch::channel(None);
            let _ = self.started.send(Started { id, pid, created, exit });
            announce
        });
    }
}

fn parse_event(line: &str) -> Option<(&str, News)> {
    let (head, body) = line.split_at(line.find('{')?);
    Some((head.split_whitespace().last()?, serde_json::from_str(body).ok()?))
}

impl Node {
    /// Starts to add the node's containers to `containers`, those that run now included.
    pub async fn follow(shell: Shell, containers: Containers, recorder: Recorder) -> Result<Self, CommandError> {
        let (started, news) = mpsc::unbounded_channel();
        let tracker = Tracker::new(started);
        let mut listening = tracker.listening.subscribe();
        let tracker = Arc::new(Mutex::new(tracker));
        let describer = AbortOnDropHandle::new(tokio::spawn(describe(shell.clone(), news, containers)));

        let command = shell.command(r#"exec ctr events "$1""#, &[EVENTS]);
        let (hearer, clock) = (tracker.clone(), recorder.clone());
        let events = Process::spawn(&command, move |line| {
            hearer.lock().unwrap_or_else(PoisonError::into_inner).hear(line, clock.now());
        })?;
        // `ctr events` does not say when it has subscribed, so give it something to hear.
        let provoke = async {
            loop {
                shell.run("ctr namespaces label k8s.io kubefault=listening", &[]).await?;
            }
        };
        tokio::select! {
            () = async { drop(listening.wait_for(|heard| *heard).await) } => {}
            failed = provoke => return failed,
            exit = events.wait() => {
                return Err(CommandError::Failed { command: command.to_string(), exit, stderr: events.tail() });
            }
        }
        let listed = shell.run("ctr tasks list", &[]).await?;
        let mut tracker = tracker.lock().unwrap_or_else(PoisonError::into_inner);
        for line in listed.lines() {
            if let [id, pid, "RUNNING"] = line.split_whitespace().collect::<Vec<_>>()[..]
                && let Ok(pid) = pid.parse()
            {
                tracker.start(id.into(), pid, recorder.now());
            }
        }
        Ok(Self { _events: events, _describer: describer })
    }
}

/// Looks up whose each new container is.
async fn describe(shell: Shell, mut news: mpsc::UnboundedReceiver<Started>, containers: Containers) {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Info {
        #[serde(rename = "ID")]
        id: String,
        /// A Pod's sandbox has no container name.
        labels: serde_json::Value,
    }

    let mut batch = Vec::new();
    while news.recv_many(&mut batch, 32).await > 0 {
        let ids: Vec<&str> = batch.iter().map(|started| started.id.as_str()).collect();
        // A container may be gone already.
        let printed = shell.run(r#"for id; do ctr containers info "$id" || true; done"#, &ids).await;
        let printed = printed.unwrap_or_default();
        for Info { id, labels } in serde_json::Deserializer::from_str(&printed).into_iter().map_while(Result::ok) {
            if let (Some(Started { pid, created, exit, .. }), Ok(owner)) =
                (batch.iter().find(|started| started.id == id), Owner::deserialize(labels))
            {
                let (shell, pid, created, exit) = (shell.clone(), *pid, *created, exit.clone());
                containers.0.send_modify(|all| all.push(Container { id, owner, created, shell, pid, exit }));
            }
        }
        batch.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exit_of_a_containers_first_process_ends_it() {
        let (started, mut news) = mpsc::unbounded_channel();
        let mut tracker = Tracker::new(started);
        let mut hear = |at, rest: &str| tracker.hear(&format!("2026-01-02 03:40:10 +0000 UTC k8s.io {rest}"), Time(at));

        hear(1, r#"/containers/create {"id":"c5","image":"x"}"#);
        hear(2, r#"/tasks/start {"container_id":"c5","pid":1702}"#);
        let Started { id, pid, created, exit } = news.try_recv().unwrap();
        assert_eq!((id.as_str(), pid, created), ("c5", 1702, Time(1)));
        hear(3, r#"/tasks/exit {"container_id":"c5","id":"probe","pid":1800}"#);
        hear(4, "/tasks/exit {");
        assert_eq!(*exit.borrow(), None);
        hear(5, r#"/tasks/exit {"container_id":"c5","id":"c5","pid":1702,"exit_status":137}"#);
        assert_eq!(exit.borrow().unwrap().to_string(), "signal SIGKILL");
        assert!(news.is_empty());
    }
}
