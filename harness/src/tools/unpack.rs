//! Taking the wanted binaries out of a download. No path in an archive is ever written to.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use rattler_package_streaming::{read::stream_tar_bz2, seek::stream_conda_content};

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
        Format::Conda => pick(stream_conda_content(file).map_err(io::Error::other)?, tools, store),
        Format::TarBz2 => pick(stream_tar_bz2(file), tools, store),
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

/// Binaries lie in `bin/`, or in a folder named after the release.
fn is_at(path: &Path, tool: Tool) -> bool {
    path.components().count() == 2 && path.ends_with(tool.name())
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
