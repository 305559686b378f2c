//! Reading a child's pipe on a thread of its own, so that a flood of output cannot starve the caller's runtime.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::thread::{self, JoinHandle};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

/// The most that a pipe can hold.
const MAX_PIPE_BYTES: u64 = 1 << 20;

/// Where a pipe's bytes go.
pub(crate) trait Sink {
    fn write(&mut self, bytes: &[u8]);

    /// No more will come.
    fn finish(&mut self) {}
}

/// Both get every byte.
impl<A: Sink, B: Sink> Sink for (A, B) {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
        self.1.write(bytes);
    }

    fn finish(&mut self) {
        self.0.finish();
        self.1.finish();
    }
}

pub(super) struct Pump {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Pump {
    /// Makes a pipe that empties into `sink`.
    pub fn start(mut sink: impl Sink + Send + 'static) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("kubefault-output".into()).spawn(move || {
            if let Err(cause) = copy(reader, stopped, &mut sink) {
                sink.write(format!("\nkubefault cannot read this output: {cause}\n").as_bytes());
            }
            sink.finish();
        })?;
        Ok((Self { stop, thread }, writer))
    }

    /// Delivers what is in the pipe. It does not wait for the pipe to close, which a process that escaped could prevent.
    pub fn finish(self) {
        drop(self.stop);
        // A sink that panicked has said so already.
        let _ = self.thread.join();
    }
}

fn copy(reader: PipeReader, mut stopped: oneshot::Receiver<()>, sink: &mut impl Sink) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut pipe = runtime.block_on(async { pipe::Receiver::from_owned_fd(reader.into()) })?;
    let mut buffer = vec![0; 64 * 1024];
    while let Some(read) = runtime.block_on(async {
        tokio::select! {
            biased;
            _ = &mut stopped => None,
            read = pipe.read(&mut buffer) => Some(read),
        }
    }) {
        match read? {
            0 => return Ok(()),
            length => sink.write(&buffer[..length]),
        }
    }
    buffer.clear();
    let rest = PipeReader::from(pipe.into_nonblocking_fd()?).take(MAX_PIPE_BYTES).read_to_end(&mut buffer);
    sink.write(&buffer);
    match rest {
        Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => Err(cause),
        _ => Ok(()),
    }
}
