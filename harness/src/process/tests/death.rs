//! What is left when the harness is killed. The test binary runs itself again to play that harness.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Instant;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{FAMILY, PATIENCE, Running, all_gone, shell, wait_until};
use crate::process::procfs::{self, Identity};
use crate::process::{Process, Scratch, scratch::sweep_in};

const STAGE: &str = "KUBEFAULT_TEST_VICTIM_STAGE";

/// The harness to be killed, and the processes that it reported.
struct Victim {
    child: Child,
    started: Vec<Identity>,
}

impl Victim {
    /// Runs the calling test again, and returns once that copy has reached `stage`. In the copy it never returns.
    fn reach(stage: &str, temp: &Path) -> Self {
        if let Ok(stage) = std::env::var(STAGE) {
            // The caller's folder would be left behind, since this copy is about to be killed.
            std::fs::remove_dir(temp).unwrap();
            tokio::runtime::Runtime::new().unwrap().block_on(play(&stage));
            std::process::exit(1);
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
            .env(STAGE, stage)
            .env("TMPDIR", temp)
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let report = lines.find_map(|line| Some(line.unwrap().split_once("started: ")?.1.to_owned()));
        Self { child, started: serde_json::from_str(&report.unwrap()).unwrap() }
    }

    /// Signals the victim's whole process group, as a terminal or a CI runner does.
    fn end(&mut self, signal: Signal) {
        killpg(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        self.child.wait().unwrap();
    }
}

async fn play(stage: &str) {
    let scratch = Scratch::create().unwrap();
    let mut running = Running::start(&format!("trap '' TERM; {FAMILY}"));
    let mut started = running.printed_pids(4).await;
    started.extend(running.process.tree().guard);
    match stage {
        "paused" => running.process.pause().await,
        "terminating" => assert!(futures::poll!(Box::pin(running.process.terminate(PATIENCE))).is_pending()),
        "kept" => {
            let kept = Process::spawn_logged(&shell("exec sleep 120"), &scratch.path().join("log")).unwrap();
            started.insert(0, kept.tree().main.unwrap());
            scratch.keep(&[kept]);
        }
        _ => {}
    }
    println!("started: {}", serde_json::to_string(&started).unwrap());
    let since = Instant::now();
    while stage == "spawning" && since.elapsed() < PATIENCE {
        drop(Running::start(FAMILY));
    }
    tokio::time::sleep(PATIENCE).await;
}

#[test]
fn nothing_survives_sigkill_at_any_stage() {
    for stage in ["running", "paused", "terminating", "spawning"] {
        let temp = tempfile::tempdir().unwrap();
        let mut victim = Victim::reach(stage, temp.path());
        assert!(victim.started.iter().all(|process| process.is_alive()));
        assert!(sweep_in(temp.path(), true).is_empty(), "the folder's owner is alive");

        victim.end(Signal::SIGKILL);
        let killed = Instant::now();
        wait_until("the reported processes are gone", || all_gone(&victim.started));
        let inherited = format!("TMPDIR={}", temp.path().display());
        wait_until("nothing has the victim's environment", || {
            !procfs::entries().any(|entry| procfs::environment_contains(entry.pid, &inherited))
        });
        println!("{stage}: all gone after {:?}", killed.elapsed());
        assert_eq!(sweep_in(temp.path(), false).len(), 1);
        assert_eq!(std::fs::read_dir(temp.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_kept_process_survives_its_harness_and_group_until_it_is_swept() {
    let temp = tempfile::tempdir().unwrap();
    let mut victim = Victim::reach("kept", temp.path());
    victim.end(Signal::SIGKILL);
    let (kept, others) = victim.started.split_first().unwrap();
    wait_until("the other processes are gone", || all_gone(others));
    assert!(sweep_in(temp.path(), false).is_empty());
    assert!(kept.is_alive());
    assert_eq!(sweep_in(temp.path(), true).len(), 1);
    assert!(!kept.is_alive());
}

#[tokio::test]
async fn children_are_outside_the_group_that_ctrl_c_reaches() {
    let mut running = Running::start(FAMILY);
    for member in running.printed_pids(4).await {
        assert_ne!(procfs::Stat::read(member.pid).unwrap().group, nix::unistd::getpgrp().as_raw());
    }
}
