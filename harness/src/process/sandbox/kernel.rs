//! The system calls behind a sandbox. This is the harness's only unsafe code.
//!
//! A process with threads cannot enter a user namespace, so all of it happens in a child: in the one that is about to
//! run the program, or in one that lives for a few calls and shares our descriptors. Other threads go on meanwhile, and
//! may hold any lock. So a child only makes system calls: it never allocates, locks or panics.

#![allow(unsafe_code, reason = "clone, pre_exec, socket and ioctl have no safe form")]

use std::{
    ffi::{CStr, CString},
    io,
    net::Ipv4Addr,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    process::Command,
    sync::Arc,
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, open},
    libc,
    mount::{MntFlags, MsFlags, mount, umount2},
    sched::{CloneFlags, clone, setns, unshare},
    sys::{
        signal::{SigSet, SigmaskHow},
        stat::{Mode, SFlag, mknod},
        statvfs::FsFlags,
        wait::{WaitPidFlag, waitpid},
    },
    unistd::{chdir, getegid, geteuid, mkdir, pivot_root, sethostname, symlinkat, write},
};

use super::{
    error::SandboxError,
    layout::{NEW, OLD, Step, View},
};

const CHILD_STACK_BYTES: usize = 256 << 10;
const NONE: Option<&CStr> = None;
/// A child reports one number to its parent. An errno fits below this bit, and the failed step goes above.
const STEP_SHIFT: u32 = 12;

/// Open handles on the namespaces of one sandbox.
#[derive(Debug)]
pub struct Namespaces {
    /// Root may need none, and in one could not read other users' files.
    user: Option<OwnedFd>,
    network: Option<OwnedFd>,
}

/// All that a child needs to give itself a [`View`].
struct Entry {
    hostname: String,
    steps: Vec<Step>,
    dir: CString,
}

/// The call that failed in a child.
#[derive(Clone, Copy)]
struct Failure {
    /// The position in [`Entry::steps`], if it was one of those.
    step: Option<usize>,
    errno: Errno,
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self { step: None, errno }
    }
}

impl Namespaces {
    /// With an `address`, they include a network.
    pub fn create(address: Option<Ipv4Addr>) -> Result<Self, SandboxError> {
        let user_map = format!("{0} {0} 1", geteuid());
        let group_map = format!("{0} {0} 1", getegid());
        let is_root = geteuid().is_root();
        let create = || {
            let is_privileged = is_root && unshare(CloneFlags::CLONE_NEWUTS).is_ok();
            let user = (!is_privileged).then(|| new_user_namespace(&user_map, &group_map)).transpose()?;
            Ok(Self { user, network: address.map(new_network).transpose()? })
        };
        // SAFETY: `create` only makes system calls, on text that was made before.
        let created = unsafe { in_child(create) };
        created.map_err(|errno| SandboxError { action: "make namespaces".into(), cause: errno.into() })
    }

    /// Enters as a program would, and runs none.
    pub fn rehearse(&self, view: &View) -> Result<(), SandboxError> {
        let entry = Entry::new(view)?;
        // SAFETY: `enter` only makes system calls.
        let entered = unsafe { in_child(|| Ok(self.enter(&entry))) };
        entered.map_err(Failure::from).flatten().map_err(|failure| entry.explain(failure))
    }

    /// Has the child of `command` enter. The result tells a failure of that from a failure to run the program.
    pub fn confine(
        self: Arc<Self>,
        command: &mut Command,
        view: &View,
    ) -> Result<impl Fn(&io::Error) -> Option<SandboxError> + use<>, SandboxError> {
        let entry = Arc::new(Entry::new(view)?);
        let in_the_child = entry.clone();
        let enter = move || self.enter(&in_the_child).map_err(|failure| io::Error::from_raw_os_error(failure.encode()));
        // SAFETY: `enter` only makes system calls, and an error that is made from a number needs no allocation.
        unsafe { command.pre_exec(enter) };
        Ok(move |error: &io::Error| Some(entry.explain(Failure::decode(error.raw_os_error()?)?)))
    }

    /// A TCP socket of its network, which does not block.
    pub fn tcp_socket(&self) -> io::Result<OwnedFd> {
        self.socket(libc::AF_INET, libc::SOCK_STREAM | libc::SOCK_NONBLOCK, 0)
    }

    fn socket(&self, family: i32, kind: i32, protocol: i32) -> io::Result<OwnedFd> {
        // SAFETY: `join` and `socket` only make system calls.
        Ok(unsafe { in_child(|| self.join().and_then(|()| socket(family, kind, protocol))) }?)
    }

    fn join(&self) -> nix::Result<()> {
        self.user.iter().try_for_each(|user| setns(user, CloneFlags::CLONE_NEWUSER))?;
        self.network.iter().try_for_each(|network| setns(network, CloneFlags::CLONE_NEWNET))
    }

    fn enter(&self, entry: &Entry) -> Result<(), Failure> {
        self.join()?;
        unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWUTS)?;
        sethostname(&entry.hostname)?;
        // From here on, no mount reaches the machine.
        mount(NONE, c"/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
        // Any folder would do for the workbench: the pivot moves it away, and uncovers the folder again.
        mount_memory(c"/proc")?;
        chdir(c"/proc")?;
        mkdir(&OLD[1..], Mode::S_IRWXU)?;
        mkdir(&NEW[1..], Mode::S_IRWXU)?;
        pivot_root(c".", &OLD[1..])?;
        for (position, step) in entry.steps.iter().enumerate() {
            take(step).map_err(|errno| Failure { step: Some(position), errno })?;
        }
        chdir(NEW)?;
        // This stacks the workbench on the new root, from where it can be taken off.
        pivot_root(c".", c".")?;
        umount2(c".", MntFlags::MNT_DETACH)?;
        Ok(chdir(&*entry.dir)?)
    }
}

/// A socket that answers questions on the sockets of the network `inside`, or else of this machine's.
pub fn diagnostic_socket(inside: Option<&Namespaces>) -> io::Result<OwnedFd> {
    match inside {
        Some(namespaces) => namespaces.socket(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_SOCK_DIAG),
        None => Ok(socket(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_SOCK_DIAG)?),
    }
}

impl Entry {
    fn new(view: &View) -> Result<Self, SandboxError> {
        let dir = CString::new(view.dir.as_os_str().as_bytes());
        let dir =
            dir.map_err(|cause| SandboxError { action: "enter the working folder".into(), cause: cause.into() })?;
        Ok(Self { hostname: view.hostname.clone(), steps: view.steps()?, dir })
    }

    fn explain(&self, failure: Failure) -> SandboxError {
        let step = failure.step.and_then(|position| self.steps.get(position));
        let action = step.map_or_else(|| "enter the sandbox".into(), Step::to_string);
        SandboxError { action, cause: failure.errno.into() }
    }
}

impl Failure {
    fn encode(self) -> i32 {
        let place = self.step.map_or(1, |position| position.wrapping_add(2));
        (place as i32).wrapping_shl(STEP_SHIFT) | self.errno as i32
    }

    /// `None` for a plain errno.
    fn decode(number: i32) -> Option<Self> {
        let place = usize::try_from(number >> STEP_SHIFT).ok()?.checked_sub(1)?;
        Some(Self { step: place.checked_sub(1), errno: Errno::from_raw(number & ((1 << STEP_SHIFT) - 1)) })
    }
}

/// Runs `work` in a child process that shares our memory and descriptors, as `posix_spawn` does, and waits for it.
///
/// # Safety
///
/// `work` must not allocate, free, lock or panic.
unsafe fn in_child<T>(work: impl Fn() -> nix::Result<T>) -> nix::Result<T> {
    let mut outcome = Err(Errno::ECHILD);
    let mut stack = vec![0; CHILD_STACK_BYTES];
    let child = Box::new(|| {
        outcome = work();
        0
    });
    // A handler of ours must not run in the child.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    // SAFETY: CLONE_VFORK suspends this thread until the child has ended, so the stack and all that the closure borrows
    // outlive it and have no other user. `work` needs a small part of that stack, and is safe beside our other threads.
    let pid = unsafe { clone(child, &mut stack, flags, None) };
    // A child that sends no signal at its end is seen only with this flag, so nobody else reaps it.
    let reaped = pid.and_then(|pid| waitpid(pid, Some(WaitPidFlag::__WALL)));
    mask.thread_set_mask()?;
    reaped.and(outcome)
}

/// The user keeps its ids, so files have the same owners inside, and a program has no more rights than outside.
fn new_user_namespace(user_map: &str, group_map: &str) -> nix::Result<OwnedFd> {
    unshare(CloneFlags::CLONE_NEWUSER)?;
    set(c"/proc/self/setgroups", "deny")?;
    set(c"/proc/self/uid_map", user_map)?;
    set(c"/proc/self/gid_map", group_map)?;
    open(c"/proc/self/ns/user", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())
}

fn new_network(address: Ipv4Addr) -> nix::Result<OwnedFd> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    let control = socket(libc::AF_INET, libc::SOCK_DGRAM, 0)?;
    configure(&control, c"lo", Setting::Up)?;
    configure(&control, c"lo:pod", Setting::Address(address))?;
    configure(&control, c"lo:pod", Setting::Mask(Ipv4Addr::BROADCAST))?;
    // As in a container, any user may listen on a low port.
    set(c"/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    open(c"/proc/self/ns/net", OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty())
}

fn set(file: &CStr, text: &str) -> nix::Result<()> {
    write(open(file, OFlag::O_WRONLY | OFlag::O_CLOEXEC, Mode::empty())?, text.as_bytes()).map(drop)
}

fn socket(family: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointer.
    let descriptor = Errno::result(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// A change to a network interface.
enum Setting {
    Up,
    Address(Ipv4Addr),
    Mask(Ipv4Addr),
}

fn configure(control: &OwnedFd, interface: &CStr, setting: Setting) -> nix::Result<()> {
    // SAFETY: the struct holds only numbers and a raw pointer, for all of which zero is a value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(interface.to_bytes()).for_each(|(slot, byte)| *slot = *byte as _);
    let socket_address = |address: Ipv4Addr| {
        let [a, b, c, d] = address.octets();
        let port_then_address = [0, 0, a, b, c, d, 0, 0, 0, 0, 0, 0, 0, 0];
        libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: port_then_address.map(|byte| byte as _) }
    };
    let operation = match setting {
        Setting::Up => {
            request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
            libc::SIOCSIFFLAGS
        }
        Setting::Address(address) => {
            request.ifr_ifru.ifru_addr = socket_address(address);
            libc::SIOCSIFADDR
        }
        Setting::Mask(mask) => {
            request.ifr_ifru.ifru_netmask = socket_address(mask);
            libc::SIOCSIFNETMASK
        }
    };
    // SAFETY: each of these operations reads one `ifreq`, which lives until the call returns.
    Errno::result(unsafe { libc::ioctl(control.as_raw_fd(), operation as _, &raw const request) }).map(drop)
}

fn take(step: &Step) -> nix::Result<()> {
    let allowing = |outcome: nix::Result<()>, harmless: &[Errno]| match outcome {
        Err(errno) if harmless.contains(&errno) => Ok(()),
        other => other,
    };
    let bind =
        |source: &CStr, target: &CStr| mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE);
    match step {
        Step::Shadow(folder) => mount_memory(folder),
        Step::Folder(path) => allowing(mkdir(&**path, Mode::from_bits_truncate(0o755)), &[Errno::EEXIST]),
        Step::File(path) => allowing(mknod(&**path, SFlag::S_IFREG, Mode::S_IRUSR, 0), &[Errno::EEXIST]),
        Step::Link { text, at } => allowing(symlinkat(&**text, AT_FDCWD, &**at), &[Errno::EEXIST]),
        Step::Bind { source, target } => bind(source, target),
        Step::Restore { source, target } => allowing(bind(source, target), &[Errno::ENOENT, Errno::EACCES]),
        Step::Protect { target, kept } => {
            let mut flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
            flags.set(MsFlags::MS_NOSUID, kept.contains(FsFlags::ST_NOSUID));
            flags.set(MsFlags::MS_NODEV, kept.contains(FsFlags::ST_NODEV));
            flags.set(MsFlags::MS_NOEXEC, kept.contains(FsFlags::ST_NOEXEC));
            mount(NONE, &**target, NONE, flags, NONE)
        }
    }
}

fn mount_memory(folder: &CStr) -> nix::Result<()> {
    mount(Some(c"tmpfs"), folder, Some(c"tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(c"mode=755"))
}
