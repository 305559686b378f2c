//! What takes the place of `kernel` on a system without namespaces: no sandbox can exist there.

use std::{io, net::Ipv4Addr, os::fd::OwnedFd, process::Command, sync::Arc};

use super::{error::SandboxError, layout::View};

#[derive(Debug)]
pub enum Namespaces {}

impl Namespaces {
    pub fn create(_: Option<Ipv4Addr>) -> Result<Self, SandboxError> {
        Err(SandboxError { action: "make namespaces".into(), cause: io::ErrorKind::Unsupported.into() })
    }

    pub fn rehearse(&self, _: &View) -> Result<(), SandboxError> {
        match *self {}
    }

    pub fn confine(
        self: Arc<Self>,
        _: &mut Command,
        _: &View,
    ) -> Result<fn(&io::Error) -> Option<SandboxError>, SandboxError> {
        match *self {}
    }

    pub fn tcp_socket(&self) -> io::Result<OwnedFd> {
        match *self {}
    }
}

pub fn diagnostic_socket(_: Option<&Namespaces>) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
