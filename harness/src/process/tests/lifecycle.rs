//! Starting, signalling and measuring.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::{FAMILY, PATIENCE, Running, all_gone, shell, wait_until};
use crate::process::procfs::{Identity, Stat};
use crate::process::{Command, CommandError, Process, SpawnError, output};

#[tokio::test]
async fn all_output_arrives_in_order_before_the_exit() {
    let mut running = Running::start("cat; seq 20000; echo oops >&2; printf end; exit 3");
    let other_handle = running.process.clone();
    let (exit, again) = tokio::join!(running.process.wait(), other_handle.wait());
    assert_eq!((exit.to_string().as_str(), Some(again)), ("exit code 3", running.process.exit()));

    let expected: Vec<_> = (1..=20000).map(|n| n.to_string()).chain(["oops".into(), "end".into()]).collect();
    assert_eq!(std::iter::from_fn(|| running.lines.try_recv().ok()).collect::<Vec<_>>(), expected);
    assert_eq!(running.process.tail(), expected[expected.len() - 20..].join("\n"));
}

#[tokio::test]
async fn a_log_is_appended_to() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log");
    Process::spawn_logged(&shell("echo first"), &log).unwrap().wait().await;
    let second = Process::spawn_logged(&shell("echo second >&2"), &log).unwrap();
    assert!(second.wait().await.success());
    assert_eq!(second.tail(), "first\nsecond");
}

#[test]
fn a_missing_program_and_a_missing_directory_are_told_apart() {
    let spawn = |command| Process::spawn(&command, |_| {}).unwrap_err();
    assert!(matches!(spawn(Command::new("/no/such/program")), SpawnError::NotFound { .. }));
    assert!(matches!(spawn(shell("true").dir("/no/such/dir")), SpawnError::NoDirectory { .. }));
}

#[tokio::test]
async fn what_the_main_process_leaves_behind_is_killed() {
    let mut running = Running::start(FAMILY);
    let family = running.printed_pids(4).await;
    Identity::of(running.process.pid().cast_signed()).unwrap().signal(Signal::SIGTERM);
    assert_eq!(running.process.wait().await.to_string(), "signal SIGTERM");
    assert!(all_gone(&family));
}

#[tokio::test]
async fn a_process_that_escaped_with_our_pipe_does_not_hold_up_the_exit() {
    let mut running = Running::start("(env -i setsid sh -c 'echo $$; exec sleep 120' &); exec sleep 120");
    let escaped = running.printed_pids(1).await[0];
    let exit = tokio::time::timeout(PATIENCE, running.process.kill()).await;
    escaped.signal(Signal::SIGKILL);
    assert_eq!(exit.unwrap().to_string(), "signal SIGKILL");
}

#[test]
fn dropping_the_last_handle_kills_the_tree_without_a_runtime() {
    let mut running = Running::start(FAMILY);
    let family = tokio::runtime::Runtime::new().unwrap().block_on(running.printed_pids(4));
    let last = running.process.clone();
    drop(running);
    assert!(family.iter().all(|member| member.is_alive()));
    drop(last);
    assert!(all_gone(&family));
}

#[tokio::test]
async fn a_paused_child_of_a_wrapper_gets_its_grace() {
    let script = r#"sh -c 'trap "sleep 0.3; echo released; exit" TERM; echo ready; while :; do :; done' & wait"#;
    let mut running = Running::start(script);
    assert_eq!(running.line().await, "ready");
    running.process.pause().await;
    assert_eq!(running.process.terminate(PATIENCE).await.to_string(), "signal SIGTERM");
    assert_eq!(running.process.tail(), "ready\nreleased");
}

#[tokio::test]
async fn ignoring_sigterm_ends_in_sigkill() {
    let mut running = Running::start(&format!("trap '' TERM; {FAMILY}"));
    let family = running.printed_pids(4).await;
    assert_eq!(running.process.terminate(Duration::from_millis(50)).await.to_string(), "signal SIGKILL");
    assert!(all_gone(&family));
}

#[tokio::test]
async fn an_endless_flood_from_a_process_that_ignores_sigterm_ends() {
    let (flooding, mut seen) = tokio::sync::watch::channel(0);
    let script = "trap '' TERM; head -c 64M /dev/zero; echo; exec yes";
    let on_line = move |line: &str| flooding.send_modify(|longest| *longest = line.len().max(*longest));
    let process = Process::spawn(&shell(script), on_line).unwrap();
    seen.changed().await.unwrap();
    let exit = tokio::time::timeout(PATIENCE, process.terminate(Duration::from_millis(50))).await.unwrap();
    assert_eq!((exit.to_string().as_str(), *seen.borrow()), ("signal SIGKILL", 1 << 20));
}

#[tokio::test]
async fn pause_stops_the_whole_tree_but_not_its_guard() {
    let mut running = Running::start(FAMILY);
    let family = running.printed_pids(4).await;
    let is_stopped = |member: &Identity| Stat::read(member.pid).unwrap().state == 'T';
    running.process.pause().await;
    assert!(family.iter().all(is_stopped));
    assert!(!is_stopped(&running.process.tree().guard.unwrap()));
    running.process.resume();
    assert!(!family.iter().any(is_stopped));
}

#[tokio::test]
async fn usage_counts_descendants_living_and_reaped() {
    // The first child spins until the kernel ends it for having used a second; dd then blocks with a full buffer.
    let script = "sh -c 'ulimit -t 1; while :; do :; done' 2>/dev/null
        dd if=/dev/zero bs=32M count=1 | { head -c1 >/dev/null; echo full; sleep 120; }";
    let mut running = Running::start(script);
    running.process.usage().unwrap();
    while running.line().await != "full" {}
    let usage = running.process.usage().unwrap();
    assert!((32 << 20..64 << 20).contains(&usage.rss_bytes), "{usage:?}");
    assert!((800..1900).contains(&usage.cpu.as_millis()), "{usage:?}");
    running.process.kill().await;
    assert_eq!(running.process.usage(), None);
}

#[tokio::test]
async fn output_feeds_stdin_and_returns_only_stdout() {
    let input = "x".repeat(1 << 20);
    let mut command = shell(r#"echo noise >&2; cat; echo "$A $HOME $PWD""#).env("A", "b").dir("/");
    command.env_remove.push("HOME".into());
    assert_eq!(output(&command, Some(input.clone().into()), PATIENCE).await.unwrap(), input + "b  /\n");
}

#[tokio::test]
async fn output_explains_a_failure_a_timeout_and_a_flood() {
    let failed = output(&shell("echo why >&2; exit 4"), Some(vec![0; 1 << 20]), PATIENCE).await.unwrap_err();
    assert_eq!(failed.to_string(), "`sh -c 'echo why >&2; exit 4'` failed with exit code 4:\nwhy");
    let late = output(&shell("sleep 120"), None, Duration::from_millis(20)).await.unwrap_err();
    assert_eq!(late.to_string(), "`sh -c 'sleep 120'` did not finish within 20ms, and was killed");
    let flood = output(&shell("head -c 129M /dev/zero"), None, PATIENCE).await.map(|text| text.len());
    assert!(matches!(flood, Err(CommandError::TooMuchOutput { .. })));
}

#[tokio::test]
async fn dropping_output_kills_the_command() {
    let dir = tempfile::tempdir().unwrap();
    let command = shell("echo $$ >new; mv new pid; exec sleep 120").dir(dir.path());
    let mut running = Box::pin(output(&command, None, PATIENCE));
    assert!(futures::poll!(&mut running).is_pending());
    let file = dir.path().join("pid");
    wait_until("the command runs", || file.exists());
    let sleeper = Identity::of(std::fs::read_to_string(file).unwrap().trim().parse().unwrap()).unwrap();
    drop(running);
    assert!(!sleeper.is_alive());
}
