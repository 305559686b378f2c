//! Tests against real processes.

mod death;
mod lifecycle;
mod sandbox;
mod scratch;

use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::procfs::Identity;
use super::{Command, Process};

/// Far longer than anything here takes: reaching it means a hang.
const PATIENCE: Duration = Duration::from_secs(30);

/// Starts four sleepers that each hide in another way, and prints their pids.
const FAMILY: &str = r#"
    sleeper='echo $$; exec sleep 120'
    sh -c "trap '' TERM HUP; $sleeper" &
    (setsid sh -c "$sleeper" &)
    (env -i /bin/sh -c "$sleeper" &)
    eval "$sleeper"
"#;

fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

struct Running {
    process: Process,
    lines: mpsc::UnboundedReceiver<String>,
}

impl Running {
    fn start(script: &str) -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        let process = Process::spawn(&shell(script), move |line| drop(sender.send(line.to_owned()))).unwrap();
        Self { process, lines }
    }

    async fn line(&mut self) -> String {
        tokio::time::timeout(PATIENCE, self.lines.recv()).await.unwrap().unwrap()
    }

    async fn printed_pids(&mut self, count: usize) -> Vec<Identity> {
        let mut found = Vec::new();
        for _ in 0..count {
            found.push(Identity::of(self.line().await.parse().unwrap()).unwrap());
        }
        found
    }
}

fn all_gone(processes: &[Identity]) -> bool {
    !processes.iter().any(|process| process.is_alive())
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
