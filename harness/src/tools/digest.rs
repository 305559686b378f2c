//! Digests of files, and published lists of them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256, Sha512, digest::DynDigest};
use tokio_util::sync::CancellationToken;

use super::error::ToolError;
use super::memo::FileMemo;

/// What a publisher hashes its files with.
#[derive(Clone, Copy)]
pub(super) enum Algorithm {
    Sha256,
    Sha512,
}

impl Algorithm {
    pub fn hasher(self) -> Box<dyn DynDigest + Send> {
        match self {
            Self::Sha256 => Box::new(Sha256::new()),
            Self::Sha512 => Box::new(Sha512::new()),
        }
    }
}

/// A file's SHA-256 in hex. It is computed once a process, unless the file's size or modification time changes.
pub async fn file_sha256(path: impl AsRef<Path>) -> Result<String, ToolError> {
    static DIGESTS: FileMemo<String> = FileMemo::new();
    let path = path.as_ref();
    let hash = async {
        let file = path.to_owned();
        let hashed = off_runtime(move |abandoned| copy_hashing(File::open(file)?, io::sink(), abandoned)).await;
        hashed.map_err(|cause| ToolError::Read { path: path.to_owned(), cause })
    };
    DIGESTS.get(path, hash).await
}

/// Runs blocking work, and tells it when its caller has gone: a runtime that is shutting down would wait for it.
pub(super) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    tokio::task::spawn_blocking(move || work(&abandoned)).await?
}

/// Copies everything, and returns its SHA-256 in hex.
pub(super) fn copy_hashing(
    mut from: impl Read,
    mut to: impl Write,
    abandoned: &CancellationToken,
) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 256 * 1024];
    while !abandoned.is_cancelled() {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(hex::encode(Digest::finalize(hasher))),
            Ok(length) => {
                Digest::update(&mut hasher, &buffer[..length]);
                to.write_all(&buffer[..length])?;
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Err(io::Error::other("interrupted"))
}

/// The digests in the output of `sha256sum` or its like, each with its file's name if it has one.
pub(super) fn checksum_lines(list: &str, algorithm: Algorithm) -> impl Iterator<Item = (&str, Option<&str>)> {
    let digits = 2 * algorithm.hasher().output_size();
    list.trim_start_matches('\u{feff}').lines().filter_map(move |line| {
        let mut words = line.split_whitespace();
        let digest = words.next().filter(|word| word.len() == digits && word.bytes().all(|c| c.is_ascii_hexdigit()))?;
        Some((digest, words.next().and_then(|path| path.rsplit(['/', '*']).next())))
    })
}

/// The digest that `list` gives for `file`, or for no file in particular.
pub(super) fn checksum_of(file: &str, list: &str, algorithm: Algorithm) -> Option<String> {
    let (digest, _) = checksum_lines(list, algorithm).find(|(_, name)| name.is_none_or(|name| name == file))?;
    Some(digest.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_checksum_lists_as_projects_publish_them() {
        let (wanted, other) = ("a".repeat(64), "b".repeat(64));
        for list in [
            wanted.clone(),
            format!("\u{feff}{}  x.tar.gz\r\n", wanted.to_uppercase()),
            format!("{other}  old-x.tar.gz\n\n{wanted} *x.tar.gz"),
            format!("{wanted}\t./release/x.tar.gz\n"),
        ] {
            assert_eq!(checksum_of("x.tar.gz", &list, Algorithm::Sha256).as_ref(), Some(&wanted), "{list}");
        }
        for list in ["", "<html>Sign in</html>", &wanted[1..], &format!("{other}  y.tar.gz")] {
            assert_eq!(checksum_of("x.tar.gz", list, Algorithm::Sha256), None);
        }
    }

    #[tokio::test]
    async fn a_file_is_hashed_again_only_when_its_stamp_changes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rewrite = |text: &str| {
            std::fs::write(&file, text).unwrap();
            file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        };
        let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        for same_size in ["abc", "xyz"] {
            rewrite(same_size);
            assert_eq!(file_sha256(&file).await.unwrap(), abc);
        }
        rewrite("longer");
        assert_ne!(file_sha256(&file).await.unwrap(), abc);
    }
}
