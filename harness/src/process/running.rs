//! One life of something that can be supervised: a process, a container or a Pod.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};

use super::{exit::Exit, handle::Process, output::CommandError, usage::Usage};

/// How a process is told to stop.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    /// SIGTERM, and SIGKILL after this long.
    Graceful(Duration),
    Abrupt,
}

/// Why an order to something that runs was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ControlError {
    #[error("it outlived SIGKILL")]
    Survived,
    /// The command that was to do it failed.
    #[error("{}", .0.complaint())]
    Command(#[from] CommandError),
    /// The container engine's API refused.
    #[error(transparent)]
    Engine(Box<dyn std::error::Error + Send + Sync>),
}

/// An order to something that runs.
pub(crate) type Obeying<'a> = BoxFuture<'a, Result<(), ControlError>>;

/// One life of a process, a container or a Pod.
pub(crate) trait Running: Send + Sync {
    /// How it ended, if it has.
    fn exit(&self) -> Option<Exit>;

    /// Resolves once it has ended.
    fn wait(&self) -> BoxFuture<'_, Exit>;

    /// Kills it. Whatever would restart it still does.
    fn kill(&self) -> Obeying<'_>;

    /// Ends it, paused or not, and keeps it down. It may have ended already.
    fn stop(&self, ending: Ending) -> Obeying<'_>;

    /// Freezes or thaws it.
    fn set_paused(&self, paused: bool) -> Obeying<'_>;

    /// What it uses, if that is known.
    fn usage(&self) -> Option<Usage>;

    /// The last lines of its output, at their full length.
    fn tail(&self) -> String;

    /// Resolves once it has ended and all its output is delivered.
    fn drained(&self) -> BoxFuture<'_, ()> {
        self.wait().map(drop).boxed()
    }

    /// Why it was ended, if that was neither its own doing nor an order.
    fn cause_of_end(&self) -> Option<String> {
        None
    }

    /// The child process, if it is one.
    fn process(&self) -> Option<&Process> {
        None
    }
}

impl Running for Process {
    fn exit(&self) -> Option<Exit> {
        self.exit()
    }

    fn wait(&self) -> BoxFuture<'_, Exit> {
        self.wait().boxed()
    }

    fn kill(&self) -> Obeying<'_> {
        self.kill().map(|_| Ok(())).boxed()
    }

    fn stop(&self, ending: Ending) -> Obeying<'_> {
        match ending {
            Ending::Graceful(grace) => self.terminate(grace).map(|_| Ok(())).boxed(),
            Ending::Abrupt => Running::kill(self),
        }
    }

    fn set_paused(&self, paused: bool) -> Obeying<'_> {
        Box::pin(async move {
            if paused {
                self.pause().await;
            } else {
                self.resume();
            }
            Ok(())
        })
    }

    fn usage(&self) -> Option<Usage> {
        self.usage()
    }

    fn tail(&self) -> String {
        self.whole_tail()
    }

    fn process(&self) -> Option<&Process> {
        Some(self)
    }
}
