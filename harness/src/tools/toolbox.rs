//! From a request to a binary: the user's folders, then the cache, then a download.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, io};

use url::Url;

use super::binary::Binary;
use super::cache::{Cache, recorded_sha256};
use super::digest::{file_sha256, off_runtime};
use super::download::{self, DownloadProgress, OnProgress, Reporter, Request};
use super::error::ToolError;
use super::platform::Platform;
use super::source::{Artifact, Sources};
use super::staging::Staging;
use super::tool::{OLDEST_MINOR, Tool, streams_lists};
use super::unpack::unpack;
use super::version::{Version, VersionRequest};
use super::{pins, provided};

const CACHE_DIR: &str = "KUBEFAULT_CACHE_DIR";
const BIN_DIR: &str = "KUBEFAULT_BIN_DIR";
const MIRROR: &str = "KUBEFAULT_MIRROR";

/// Finds binaries, and fetches those that are missing.
#[derive(Clone)]
pub struct Toolbox {
    pub(super) cache: Cache,
    /// How long a server may stay silent.
    pub(super) patience: Duration,
    folders: Vec<PathBuf>,
    /// `PATH`, which only an etcd is taken from.
    search_path: Vec<PathBuf>,
    sources: Sources,
    on_progress: OnProgress,
    hashes_all: bool,
}

/// A version of a tool that is pinned, cached or both.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// Which program it is.
    pub tool: Tool,
    /// Its release.
    pub version: Version,
    /// Whether it is the one that is fetched when no version is asked for.
    pub default: bool,
    /// Where it is in the cache, if it has been fetched.
    pub path: Option<PathBuf>,
}

impl Toolbox {
    /// Reads `KUBEFAULT_CACHE_DIR`, `KUBEFAULT_BIN_DIR`, `KUBEBUILDER_ASSETS` and `KUBEFAULT_MIRROR`. Writes nothing.
    pub fn from_env() -> Result<Self, ToolError> {
        Self::from_settings(|name| env::var_os(name))
    }

    pub(super) fn from_settings(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, ToolError> {
        let setting = |name| lookup(name).filter(|value| !value.is_empty());
        let root = setting(CACHE_DIR).map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kubefault")));
        let root = root.ok_or_else(|| bad_setting(CACHE_DIR, "must be set, since this user has no home folder"))?;

        let mut folders: Vec<PathBuf> = setting(BIN_DIR).iter().flat_map(env::split_paths).collect();
        folders.retain(|folder| !folder.as_os_str().is_empty());
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            return Err(bad_setting(BIN_DIR, format!("names {}, which is not a folder", missing.display())));
        }
        // This one was set for another program, so a stale value is no mistake.
        folders.extend(setting("KUBEBUILDER_ASSETS").map(PathBuf::from));

        Ok(Self {
            cache: Cache { root: absolute(root)?, platform: Platform::current() },
            patience: Duration::from_secs(30),
            folders: folders.into_iter().map(absolute).collect::<Result<_, _>>()?,
            search_path: setting("PATH").iter().flat_map(env::split_paths).filter(|one| one.is_absolute()).collect(),
            sources: Sources { mirror: setting(MIRROR).map(parse_mirror).transpose()? },
            on_progress: Arc::new(|_| {}),
            hashes_all: false,
        })
    }

    /// Has downloads reported to `on_progress`.
    #[must_use]
    pub fn with_progress(self, on_progress: Arc<dyn Fn(DownloadProgress) + Send + Sync>) -> Self {
        Self { on_progress, ..self }
    }

    /// Has every cached binary hashed before it is given out, and not only one that has been touched.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn hashing_all(self) -> Self {
        Self { hashes_all: true, ..self }
    }

    /// The cache's absolute path. It need not exist yet.
    pub fn cache_dir(&self) -> &Path {
        &self.cache.root
    }

    /// Returns a `tool` whose version fits `request`, fetching it if need be. Dropping the future stops the download.
    pub async fn find(&self, tool: Tool, request: &VersionRequest) -> Result<Binary, ToolError> {
        let request = tool.or_default(*request);
        for folder in &self.folders {
            if let Some(binary) = provided::look_in(folder, tool).await?.filter(|found| request.accepts(found.version))
            {
                return Ok(binary);
            }
        }
        let version = self.resolve(tool, request).await?;
        if tool == Tool::Etcd
            && request == VersionRequest::Unspecified
            && !streams_lists(version)
            && let Some(installed) = self.installed_etcd().await
        {
            return Ok(installed);
        }
        let path = match self.cached(tool, version).await? {
            Some(path) => path,
            None => Box::pin(self.fetch(tool, version)).await?,
        };
        Ok(Binary { tool, version, path })
    }

    /// What is pinned or cached: by tool, newest first.
    pub fn list(&self) -> Vec<Listing> {
        let platform = self.cache.platform;
        let listings = Tool::ALL.into_iter().flat_map(|tool| {
            let default = self.known_version(tool, tool.or_default(VersionRequest::Unspecified));
            let is_of_use = |version: &Version| tool != Tool::KubeApiserver || version.minor >= OLDEST_MINOR;
            let pinned = pins::usable(tool, platform).map(|pin| pin.version).filter(is_of_use);
            let versions: BTreeSet<_> = pinned.chain(default).chain(self.cache.versions(tool)).collect();
            versions.into_iter().rev().map(move |version| Listing {
                tool,
                version,
                default: Some(version) == default,
                path: self.cache.get(tool, version),
            })
        });
        listings.collect()
    }

    /// The binaries in `KUBEFAULT_BIN_DIR` and `KUBEBUILDER_ASSETS`, in the order in which they are tried.
    pub async fn provided(&self) -> Result<Vec<Binary>, ToolError> {
        let mut binaries = Vec::new();
        for folder in &self.folders {
            for tool in Tool::ALL {
                binaries.extend(provided::look_in(folder, tool).await?);
            }
        }
        Ok(binaries)
    }

    /// The binary in the cache, unless it is damaged.
    async fn cached(&self, tool: Tool, version: Version) -> Result<Option<PathBuf>, ToolError> {
        let Some(path) = self.cache.get(tool, version) else { return Ok(None) };
        let is_suspect = self.hashes_all || Cache::is_touched(&path);
        if !is_suspect || Some(file_sha256(&path).await?) == recorded_sha256(&path) {
            return Ok(Some(path));
        }
        Cache::disown(&path).map(|()| None).map_err(|cause| ToolError::Damaged { path, cause })
    }

    /// The machine's own etcd, if it can stream lists. Nobody named it, so one that is broken is passed over.
    async fn installed_etcd(&self) -> Option<Binary> {
        let folder = self.search_path.iter().find(|folder| folder.join(Tool::Etcd.name()).is_file())?;
        provided::look_in(folder, Tool::Etcd).await.ok()?.filter(|etcd| streams_lists(etcd.version))
    }

    /// The pinned etcd cannot stream lists, so a cached one that can goes before it.
    fn known_version(&self, tool: Tool, request: VersionRequest) -> Option<Version> {
        let is_any_etcd = tool == Tool::Etcd && request == VersionRequest::Unspecified;
        let better = is_any_etcd.then(|| self.cache.versions(tool).filter(|etcd| streams_lists(*etcd)).max());
        better.flatten().or_else(|| pins::known_version(tool, request, self.cache.platform))
    }

    async fn resolve(&self, tool: Tool, request: VersionRequest) -> Result<Version, ToolError> {
        let fits = |version: &Version| request.accepts(*version);
        let known = self.known_version(tool, request);
        match (known.or_else(|| self.cache.versions(tool).filter(fits).max()), request) {
            (Some(version), _) => Ok(version),
            (None, VersionRequest::Series(major, minor)) if tool.is_kubernetes() => {
                let (what, url) = (format!("Kubernetes {request}"), self.sources.newest_patch(major, minor));
                let newest = Request { what: &what, url: &url, patience: self.patience };
                newest.read("version of that series", |text| Version::find_in(text).filter(fits)).await
            }
            (None, VersionRequest::Series(major, minor)) => {
                Err(ToolError::PatchNeeded { tool: tool.name(), major, minor })
            }
            (None, _) => Err(ToolError::Unsupported { tool: tool.name(), platform: self.cache.platform.to_string() }),
        }
    }

    async fn fetch(&self, tool: Tool, version: Version) -> Result<PathBuf, ToolError> {
        let artifact = self.sources.artifact(tool, version, self.cache.platform)?;
        let name = format!("{}-{version}-{}", artifact.name, self.cache.platform);
        let staging = Arc::new(Staging::acquire(&self.cache.downloads(), &name).await?);
        if let Some(path) = self.cache.get(tool, version) {
            return Ok(path);
        }
        self.install(artifact, staging.clone()).await.inspect_err(|error| staging.share(error))?;
        let vanished =
            || ToolError::cache(&self.cache.root)(io::Error::other(format!("{tool} is not executable there")));
        self.cache.get(tool, version).ok_or_else(vanished)
    }

    async fn install(&self, artifact: Artifact, staging: Arc<Staging>) -> Result<(), ToolError> {
        let what = artifact.what();
        let mut reporter = Reporter::start(what.clone(), self.on_progress.clone());
        let file = staging.path().join("download");
        // The address is left out, since that of a mirror may hold credentials.
        tracing::debug!("downloading {what}");
        download::verified(&artifact, &file, self.patience, &mut reporter).await?;
        tracing::debug!("downloaded and verified {what}");
        let cache = self.cache.clone();
        // The thread takes the lock along, since it outlives this future if that is dropped.
        let unpacked = off_runtime(move |abandoned| {
            unpack(&file, artifact.format, &artifact.tools, |tool, content| {
                cache.put(tool, artifact.version, content, staging.path(), abandoned)
            })
        });
        unpacked.await.map_err(|cause| ToolError::Unpack { what, path: self.cache.root.clone(), cause })
    }
}

/// Leaves out the mirror, whose address may hold credentials.
impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox")
            .field("cache", &self.cache.root)
            .field("folders", &self.folders)
            .finish_non_exhaustive()
    }
}

fn bad_setting(variable: &'static str, problem: impl Into<String>) -> ToolError {
    ToolError::Setting { variable, problem: problem.into() }
}

fn absolute(path: PathBuf) -> Result<PathBuf, ToolError> {
    std::path::absolute(&path).map_err(|cause| ToolError::Read { path, cause })
}

fn parse_mirror(value: OsString) -> Result<Url, ToolError> {
    let url = value.to_str().and_then(|text| Url::parse(text).ok());
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none())
        .ok_or_else(|| bad_setting(MIRROR, "must be an http:// or https:// address with no query"))
}
