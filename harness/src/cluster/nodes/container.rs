//! One life of one container of a Pod, signalled and read from inside its node.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use tokio::{sync::watch, time::timeout};

use super::shell::Shell;
use crate::{
    history::Time,
    process::{ControlError, Ending, Exit, Obeying, Process, Recent, Running, Sink, SpawnError, Splitter, Usage},
};

const KILL_PATIENCE: Duration = Duration::from_secs(30);

/// Lists the processes of the container whose first is `$1`. They share its mounts, whatever else the Pod shares.
const MEMBERS: &str = r#"
members() { for process in /proc/[0-9]*; do [ ! "$process/ns/mnt" -ef "/proc/$1/ns/mnt" ] || echo "${process#/proc/}"; done; }
"#;

/// The second look catches a child that was forked during the first.
const FREEZE: &str = r#"
for _ in $(seq 100); do
  awake=
  for pid in $(members "$1"); do
    if grep -qs '^State:.[RSD]' "/proc/$pid"/task/*/status; then awake=1; kill -STOP "$pid" 2>/dev/null || true; fi
  done
  [ "$awake" ] || exit 0
done
echo "it does not stop" >&2; exit 1"#;
const THAW: &str = r#"for pid in $(members "$1"); do kill -CONT "$pid" 2>/dev/null || true; done"#;
const SIGNAL: &str = r#"kill "-$2" "$1" 2>/dev/null || [ ! -d "/proc/$1" ]"#;

/// kubelet links the log just after the start, and containerd may still be writing it just after the end.
const FOLLOW_LOG: &str = r#"
for _ in $(seq 200); do ls /var/log/containers/*-"$2".log >/dev/null 2>&1 && break; sleep 0.05; done
log=$(readlink /var/log/containers/*-"$2".log)
(tail --pid="$1" --sleep-interval=0.2 -f /dev/null; sleep 0.2) &
# The shell has to stay, and reap the job that tail waits for.
tail --lines=+1 -F --sleep-interval=0.1 --pid=$! "$log" 2>/dev/null || true"#;

const FOLLOW_USAGE: &str = r#"
page=$(getconf PAGESIZE) tick=$(getconf CLK_TCK)
while [ -d "/proc/$1" ]; do
  for pid in $(members "$1"); do cat "/proc/$pid/stat" 2>/dev/null || true; done | awk -v page="$page" -v tick="$tick" '
    { sub(/.*\) /, ""); pages += $22; ticks += $12 + $13 + $14 + $15 }
    END { if (pages) printf "%.0f %.0f\n", pages * page, ticks * 1000 / tick }'
  sleep "$2"
done"#;

/// Whose a container is, from its labels.
#[derive(Clone, Debug, Deserialize)]
pub struct Owner {
    #[serde(rename = "io.kubernetes.pod.name")]
    pub pod: String,
    #[serde(rename = "io.kubernetes.container.name")]
    pub container: String,
}

/// A container that has started, and may have ended.
#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub owner: Owner,
    /// A moment before it could do anything.
    pub created: Time,
    pub(super) shell: Shell,
    /// As the node sees it.
    pub(super) pid: u32,
    pub(super) exit: watch::Receiver<Option<Exit>>,
}

impl Container {
    /// How it ended, if it has. When the node no longer reports, it has ended in an unknown way.
    pub fn exit(&self) -> Option<Exit> {
        let exit = *self.exit.borrow();
        exit.or(self.exit.has_changed().is_err().then(Exit::default))
    }

    /// Resolves when it has ended.
    pub async fn wait(&self) -> Exit {
        let mut exit = self.exit.clone();
        exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit).unwrap_or_default()
    }

    /// Sends SIGTERM to its first process, as kubelet does.
    pub async fn terminate(&self) -> Result<(), ControlError> {
        self.act(SIGNAL, "TERM").await
    }

    /// Kills it, and returns when it has ended.
    pub async fn kill(&self) -> Result<(), ControlError> {
        self.act(SIGNAL, "KILL").await?;
        timeout(KILL_PATIENCE, self.wait()).await.map(drop).map_err(|_| ControlError::Survived)
    }

    /// Freezes or thaws all of its processes.
    pub async fn set_paused(&self, paused: bool) -> Result<(), ControlError> {
        self.act(if paused { FREEZE } else { THAW }, "").await
    }

    async fn act(&self, script: &str, argument: &str) -> Result<(), ControlError> {
        // Its process id may be another's by now.
        if self.exit().is_some() {
            return Ok(());
        }
        let ran = self.shell.run(&[MEMBERS, script].concat(), &[&self.pid.to_string(), argument]).await;
        Ok(ran.map(drop)?)
    }
}

/// What makes kubelet run a container: a Pod, or a static manifest.
pub trait Cause: Send + Sync {
    /// Has kubelet end the container within `grace`, if that is the better way. Returns whether kubelet will.
    fn hand_over(&self, grace: Duration) -> BoxFuture<'_, Result<bool, ControlError>>;

    /// Sees to it that kubelet does not start the container again.
    fn withdraw(&self) -> BoxFuture<'_, Result<(), ControlError>>;
}

/// A container whose output and usage are being read.
pub struct Followed {
    container: Container,
    cause: Arc<dyn Cause>,
    recent: Recent,
    usage: Arc<Mutex<Option<Usage>>>,
    log: Process,
    _meter: Process,
}

impl Followed {
    /// `sink` makes the place for stdout, and then that for stderr. They get the output from its beginning.
    pub fn new<S: Sink + Send + 'static>(
        container: Container,
        cause: Arc<dyn Cause>,
        sample_every: Duration,
        sink: impl Fn() -> S,
    ) -> Result<Self, SpawnError> {
        let pid = container.pid.to_string();
        let shell = &container.shell;
        let recent = Recent::default();
        let reader = LogReader::new((recent.sink(), sink()), (recent.sink(), sink()));
        let log = Process::spawn_into(&shell.command(FOLLOW_LOG, &[&pid, &container.id]), reader)?;
        let usage = Arc::new(Mutex::new(None));
        let latest = usage.clone();
        let meter = shell.command(&[MEMBERS, FOLLOW_USAGE].concat(), &[&pid, &sample_every.as_secs_f64().to_string()]);
        let meter = Process::spawn(&meter, move |line| {
            if let Some((Ok(rss_bytes), Ok(cpu))) = line.split_once(' ').map(|(rss, cpu)| (rss.parse(), cpu.parse())) {
                let usage = Usage { rss_bytes, cpu: Duration::from_millis(cpu) };
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(usage);
            }
        })?;
        Ok(Self { container, cause, recent, usage, log, _meter: meter })
    }

    async fn end(&self, ending: Ending) -> Result<(), ControlError> {
        let Self { container, cause, .. } = self;
        match ending {
            Ending::Graceful(grace) => {
                container.set_paused(false).await?;
                // Many programs take a second SIGTERM as an order to quit at once.
                if !cause.hand_over(grace).await? {
                    container.terminate().await?;
                }
                let _ = timeout(grace, container.wait()).await;
            }
            // Frozen, it cannot act on kubelet's SIGTERM. Killed first, it might be started again.
            Ending::Abrupt => container.set_paused(true).await?,
        }
        cause.withdraw().await?;
        container.kill().await
    }
}

impl Running for Followed {
    fn exit(&self) -> Option<Exit> {
        self.container.exit()
    }

    fn wait(&self) -> BoxFuture<'_, Exit> {
        self.container.wait().boxed()
    }

    fn kill(&self) -> Obeying<'_> {
        self.container.kill().boxed()
    }

    fn stop(&self, ending: Ending) -> Obeying<'_> {
        self.end(ending).boxed()
    }

    fn set_paused(&self, paused: bool) -> Obeying<'_> {
        self.container.set_paused(paused).boxed()
    }

    /// Each reading counts once: recorded again later, it would show CPU time standing still.
    fn usage(&self) -> Option<Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn tail(&self) -> String {
        self.recent.text()
    }

    fn drained(&self) -> BoxFuture<'_, ()> {
        timeout(KILL_PATIENCE, self.log.wait()).map(drop).boxed()
    }
}

/// Reads the records of a container's log: a time, a stream, `P` for a part or `F` for a line's end, and text.
struct LogReader<S> {
    records: Splitter,
    stdout: S,
    stderr: S,
}

impl<S: Sink> LogReader<S> {
    fn new(stdout: S, stderr: S) -> Self {
        Self { records: Splitter::default(), stdout, stderr }
    }
}

impl<S: Sink> Sink for LogReader<S> {
    fn write(&mut self, bytes: &[u8]) {
        self.records.write(bytes, |record| pass_on(record.text, &mut self.stdout, &mut self.stderr));
    }

    fn finish(&mut self) {
        self.records.finish(|record| pass_on(record.text, &mut self.stdout, &mut self.stderr));
        self.stdout.finish();
        self.stderr.finish();
    }
}

/// Writes the text of `record` to its stream, as the container printed it.
fn pass_on<S: Sink>(record: &str, stdout: &mut S, stderr: &mut S) {
    let mut fields = record.splitn(4, ' ').skip(1);
    let stream = match fields.next() {
        Some("stdout") => stdout,
        Some("stderr") => stderr,
        _ => return,
    };
    let Some(tag) = fields.next() else { return };
    stream.write(fields.next().unwrap_or_default().as_bytes());
    if tag != "P" {
        stream.write(b"\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_long_line_are_joined_per_stream() {
        let part = "x".repeat(16 << 10);
        let recent = Recent::default();
        let mut log = LogReader::new(recent.sink(), recent.sink());
        let records =
            format!("T stdout P {part}\nT stderr F other\nnoise\nT stdout F end\nT stdout F\nT stderr P last\n");
        log.write(records.as_bytes());
        log.finish();
        assert_eq!(recent.text(), format!("other\n{part}end\n\nlast"));
    }
}
