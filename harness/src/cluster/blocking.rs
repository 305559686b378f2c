//! Cleaning up where nothing can be awaited.

/// Awaits `work` in a `drop`. It gets a thread of its own, since this one may belong to a runtime.
pub fn block_on<F: Future>(work: impl FnOnce() -> F + Send) {
    let run = || {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            runtime.block_on(async { drop(work().await) });
        }
    };
    std::thread::scope(|scope| drop(std::thread::Builder::new().spawn_scoped(scope, run)));
}
