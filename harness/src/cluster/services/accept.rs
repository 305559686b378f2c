//! Serving the connections of a listener.

use std::{io, time::Duration};

use tokio::task::JoinSet;

/// A lack of file descriptors passes, and must not make a hot loop meanwhile.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// The tasks that serve a listener's connections. Dropping it ends them.
#[derive(Default)]
pub struct Connections(JoinSet<io::Result<()>>);

impl Connections {
    /// Lets `serving` run on, or pauses if no connection could be accepted.
    pub async fn add(&mut self, serving: io::Result<impl Future<Output = io::Result<()>> + Send + 'static>) {
        while self.0.try_join_next().is_some() {}
        match serving {
            Ok(serving) => drop(self.0.spawn(serving)),
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
    }
}
