//! The shell that cleans up after us if we are killed.
//!
//! It blocks on a pipe that only we hold, so the kernel wakes it however we die. The parent-death signal would not do:
//! it follows the spawning thread, and grandchildren do not inherit it.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The leader of a new process group. It is reaped only on drop, so until then the group's id cannot be reused.
pub(super) struct Guard(Child);

impl Guard {
    /// Returns once the guard is deaf to the signals that its group will be sent.
    pub fn spawn(marker: &str) -> io::Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", include_str!("guard.sh"), "kubefault-guard", marker])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut guard = Self(shell);
        if let Some(mut ready) = guard.0.stdout.take() {
            ready.read_exact(&mut [0])?;
        }
        Ok(guard)
    }

    /// The guard's pid, which is also the id of the group.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }

    pub fn signal_group(&self, signal: Signal) {
        // Fails only if nobody is left to signal.
        let _ = killpg(self.pid(), signal);
    }

    /// Lets the guard exit without killing anything.
    pub fn dismiss(&mut self) {
        if let Some(mut orders) = self.0.stdin.take() {
            let _ = orders.write_all(b"detach\n");
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.signal_group(Signal::SIGKILL);
        let _ = self.0.wait();
    }
}
