//! Taking the wanted binaries out of a download. No path in an archive is ever written to.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::GzDecoder;

use super::source::Format;
use super::tool::Tool;

/// Hands the content of each of `tools` to `store`.
pub(super) fn unpack(
    download: &Path,
    format: Format,
    tools: &[Tool],
    mut store: impl FnMut(Tool, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = BufReader::with_capacity(256 * 1024, File::open(download)?);
    match format {
        Format::Bare => tools.iter().try_for_each(|tool| store(*tool, &mut file)),
        // A zip of two compressed tars: the package's description, and its files.
        Format::Conda => {
            let mut archive = zip::ZipArchive::new(file)?;
            let index = archive.file_names().position(|name| name.is_ok_and(|name| name.starts_with("pkg-")));
            let files = archive.by_index(index.ok_or_else(|| io::Error::other("the package holds no files"))?)?;
            pick(tar::Archive::new(zstd::Decoder::new(files)?), tools, store)
        }
        Format::TarBz2 => pick(tar::Archive::new(MultiBzDecoder::new(file)), tools, store),
        Format::TarGz => pick(tar::Archive::new(GzDecoder::new(file)), tools, store),
        Format::Zip => {
            let mut archive = zip::ZipArchive::new(file)?;
            tools.iter().try_for_each(|&tool| {
                let index = archive.file_names().position(|name| name.is_ok_and(|name| is_at(Path::new(&*name), tool)));
                store(tool, &mut archive.by_index(index.ok_or_else(|| lacks(tool))?)?)
            })
        }
    }
}

/// Binaries lie in `bin/`, in a folder named after the release, or in that of envtest.
fn is_at(path: &Path, tool: Tool) -> bool {
    path.strip_prefix("controller-tools").unwrap_or(path).components().count() == 2 && path.ends_with(tool.name())
}

fn lacks(tool: Tool) -> io::Error {
    io::Error::other(format!("the archive holds no {tool}"))
}

/// Stops at the last binary that is wanted, since decompressing is most of the cost.
fn pick(
    mut archive: tar::Archive<impl Read>,
    tools: &[Tool],
    mut store: impl FnMut(Tool, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut missing = tools.to_vec();
    let mut entries = archive.entries()?;
    while let Some(&next) = missing.first() {
        let mut entry = entries.next().ok_or_else(|| lacks(next))??;
        let path = entry.path()?;
        let is_file = entry.header().entry_type().is_file();
        if let Some(index) = missing.iter().position(|tool| is_file && is_at(&path, *tool)) {
            store(missing.swap_remove(index), &mut entry)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use bzip2::{Compression, read::BzEncoder};

    use super::*;

    fn tar_with_helm(text: &str) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, "bin/helm", text.as_bytes()).unwrap();
        archive.into_inner().unwrap()
    }

    fn conda(members: &[&str]) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in members {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&zstd::encode_all(&*tar_with_helm(name), 1).unwrap()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    fn helm_in(package: &[u8], format: Format) -> io::Result<String> {
        let mut download = tempfile::NamedTempFile::new()?;
        download.write_all(package)?;
        let mut text = String::new();
        unpack(download.path(), format, &[Tool::Helm], |_, content| content.read_to_string(&mut text).map(drop))?;
        Ok(text)
    }

    #[test]
    fn a_conda_package_is_read_from_its_files_and_not_its_description() {
        let whole = conda(&["info-helm.tar.zst", "pkg-helm.tar.zst"]);
        assert_eq!(helm_in(&whole, Format::Conda).unwrap(), "pkg-helm.tar.zst");
        let error = helm_in(&conda(&["info-helm.tar.zst"]), Format::Conda).unwrap_err();
        assert_eq!(error.to_string(), "the package holds no files");
    }

    #[test]
    fn a_bzip2_package_may_be_of_several_streams() {
        let mut package = Vec::new();
        for part in tar_with_helm("program").chunks(515) {
            BzEncoder::new(part, Compression::fast()).read_to_end(&mut package).unwrap();
        }
        assert_eq!(helm_in(&package, Format::TarBz2).unwrap(), "program");
    }
}
