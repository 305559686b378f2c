//! Fetching over HTTP, in bounded time and space.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Client, Response, StatusCode};
use tokio::io::{AsyncWriteExt, BufWriter};
use url::{Host, Url};

use super::digest::{Algorithm, checksum_of};
use super::error::ToolError;
use super::source::{Artifact, Checksum};
use crate::access::choose_tls_provider;

const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// How far a download has come.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DownloadProgress {
    /// Such as `kubernetes-server 1.34.3`. It tells simultaneous downloads apart.
    pub what: String,
    /// Bytes so far.
    pub done: u64,
    /// Bytes in all, if the server says.
    pub total: Option<u64>,
    /// Set on the last report: the download has been unpacked, has failed or was given up.
    pub finished: bool,
}

pub(super) type OnProgress = Arc<dyn Fn(DownloadProgress) + Send + Sync>;

/// Reports on one download, and on drop that it has finished.
pub(super) struct Reporter {
    progress: DownloadProgress,
    on_progress: OnProgress,
}

impl Reporter {
    pub fn start(what: String, on_progress: OnProgress) -> Self {
        let progress = DownloadProgress { what, done: 0, total: None, finished: false };
        on_progress(progress.clone());
        Self { progress, on_progress }
    }

    fn update(&mut self, done: u64, total: Option<u64>) {
        (self.progress.done, self.progress.total) = (done, total);
        (self.on_progress)(self.progress.clone());
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        (self.on_progress)(DownloadProgress { finished: true, ..self.progress.clone() });
    }
}

/// One address to fetch.
pub(super) struct Request<'a> {
    pub what: &'a str,
    pub url: &'a str,
    /// How long the server may stay silent.
    pub patience: Duration,
}

impl Request<'_> {
    /// Fetches a small text, and returns what `read` finds in it.
    pub async fn read<T>(&self, expected: &str, read: impl FnOnce(&str) -> Option<T>) -> Result<T, ToolError> {
        let mut response = self.send().await?;
        let mut text = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut response, text.len() as u64, MAX_TEXT_BYTES).await? {
            text.extend_from_slice(&chunk);
        }
        read(&String::from_utf8_lossy(&text)).ok_or_else(|| self.failed(format!("the answer holds no {expected}")))
    }

    /// Writes the body to `path`, and returns its digest.
    async fn save(&self, path: &Path, algorithm: Algorithm, reporter: &mut Reporter) -> Result<String, ToolError> {
        let mut response = self.send().await?;
        let total = response.content_length();
        let file = tokio::fs::File::create(path).await.map_err(ToolError::cache(path))?;
        let mut file = BufWriter::with_capacity(1 << 20, file);
        let (mut hasher, mut done) = (algorithm.hasher(), 0);
        while let Some(chunk) = self.next_chunk(&mut response, done, MAX_FILE_BYTES).await? {
            hasher.update(&chunk);
            file.write_all(&chunk).await.map_err(ToolError::cache(path))?;
            done += chunk.len() as u64;
            reporter.update(done, total);
        }
        file.flush().await.map_err(ToolError::cache(path))?;
        Ok(hex::encode(hasher.finalize()))
    }

    async fn send(&self) -> Result<Response, ToolError> {
        choose_tls_provider();
        let mut client = Client::builder()
            .user_agent(concat!("kubefault/", env!("CARGO_PKG_VERSION")))
            .https_only(self.url.starts_with("https:"))
            .connect_timeout(self.patience)
            .read_timeout(self.patience);
        if is_loopback(self.url) {
            client = client.no_proxy();
        }
        let sent = async { client.build()?.get(self.url).send().await };
        let response = sent.await.map_err(|error| self.failed(self.explain(error)))?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::NOT_FOUND => Err(ToolError::NotPublished { what: self.what.into(), url: self.shown_url() }),
            status => Err(self.failed(format!("the server answered {status}"))),
        }
    }

    async fn next_chunk(&self, response: &mut Response, done: u64, limit: u64) -> Result<Option<Bytes>, ToolError> {
        if done.saturating_add(response.content_length().unwrap_or(0)) > limit {
            return Err(self.failed(format!("it is larger than {} MiB", limit >> 20)));
        }
        let chunk = response.chunk().await;
        chunk.map_err(|error| self.failed(format!("it was cut short after {done} bytes ({})", self.explain(error))))
    }

    /// The outer layers of a reqwest error say only that a request failed.
    fn explain(&self, error: reqwest::Error) -> String {
        if error.is_timeout() {
            return format!("the server was silent for {:?}", self.patience);
        }
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    }

    fn failed(&self, problem: String) -> ToolError {
        ToolError::Download { what: self.what.into(), url: self.shown_url(), problem }
    }

    /// A mirror's address may hold credentials.
    fn shown_url(&self) -> String {
        let Ok(mut url) = Url::parse(self.url) else { return String::new() };
        let _ = (url.set_username(""), url.set_password(None));
        url.into()
    }
}

fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    })
}

/// Writes `artifact` to `path`, and fails unless it has the digest that it should.
pub(super) async fn verified(
    artifact: &Artifact,
    path: &Path,
    patience: Duration,
    reporter: &mut Reporter,
) -> Result<(), ToolError> {
    let request = Request { what: &artifact.what(), url: &artifact.url, patience };
    let (expected, algorithm) = match artifact.checksum {
        Checksum::Pinned(sha256) => (sha256.to_owned(), Algorithm::Sha256),
        Checksum::Published(ref url, algorithm) => {
            let file = artifact.url.rsplit('/').next().unwrap_or_default();
            let (list, sought) = (Request { url, ..request }, format!("checksum for {file}"));
            (list.read(&sought, |list| checksum_of(file, list, algorithm)).await?, algorithm)
        }
    };
    let found = request.save(path, algorithm, reporter).await?;
    if found == expected { Ok(()) } else { Err(ToolError::Checksum { url: request.shown_url(), expected, found }) }
}
