//! The files of a Pod's volumes: what they are to be, and writing them as a kubelet does.
//!
//! Each entry of a volume is a link into `..data`, which is a link to a folder with one version of all the files. An
//! update swaps that link and removes the old folder. Programs that reload their certificates wait for just these events.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use super::{
    fields::{self, Identity},
    sources::{Known, Source, TOKEN},
    template::{Content, Item, Template, Volume},
};
use crate::operator::error::LocalPodError;

const DATA: &str = "..data";
const NEXT_DATA: &str = "..data_tmp";
const DEFAULT_MODE: u32 = 0o644;

/// Where the files of a volume come from, and how long they last.
#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    /// From the cluster. The program cannot write them.
    Projected,
    /// It begins empty with each Pod.
    Temporary,
    /// It begins empty, and outlasts the Pod.
    Lasting,
}

impl Volume {
    pub fn nature(&self) -> Result<Nature, LocalPodError> {
        let Content { secret, config_map, downward_api, projected, .. } = &self.content;
        let is_projected = secret.is_some() || config_map.is_some() || downward_api.is_some() || projected.is_some();
        match self.content.parts().iter().flat_map(|part| part.other.keys()).next().map(String::as_str) {
            None if is_projected => Ok(Nature::Projected),
            None | Some("emptyDir" | "ephemeral") => Ok(Nature::Temporary),
            Some("persistentVolumeClaim" | "hostPath") => Ok(Nature::Lasting),
            Some(kind) => Err(LocalPodError::Unsupported(format!("the {kind} volume {}", self.name))),
        }
    }
}

/// The content and the mode of each file, by its path in the volume.
#[derive(Clone, Default, PartialEq)]
pub struct Files(BTreeMap<PathBuf, (Vec<u8>, u32)>);

impl Files {
    /// Those of a volume that is [`Nature::Projected`].
    pub fn of(volume: &Volume, template: &Template, pod: &Identity, known: &Known) -> Result<Self, LocalPodError> {
        let mut files = Self::default();
        let shared_mode = volume.content.projected.as_ref().and_then(|projected| projected.default_mode);
        for part in volume.content.parts() {
            if let Some((source, reference)) = part.reference() {
                let mode = reference.default_mode.or(shared_mode);
                let all = known.entries(&source, reference.optional)?.filter(|_| reference.items.is_empty());
                all.into_iter().flatten().try_for_each(|(key, bytes)| files.add(key, bytes.clone(), mode))?;
                for item in &reference.items {
                    if let Some(bytes) = known.entry(&source, &item.key, reference.optional)? {
                        files.add(&item.path, bytes.clone(), item.mode.or(mode))?;
                    }
                }
            }
            if let Some(downward) = &part.downward_api {
                for item in &downward.items {
                    let mode = item.mode.or(downward.default_mode).or(shared_mode);
                    files.add(&item.path, own_value(item, template, pod)?.into(), mode)?;
                }
            }
            if let Some(token) = &part.service_account_token {
                let bytes = known.entry(&Source::Token(token.audience.clone()), TOKEN, false)?;
                files.add(&token.path, bytes.cloned().unwrap_or_default(), shared_mode)?;
            }
        }
        Ok(files)
    }

    /// Adds one file.
    pub fn add(&mut self, path: &str, bytes: Vec<u8>, mode: Option<u32>) -> Result<(), LocalPodError> {
        // The program owns the file here, where in a cluster it may read it through its group.
        self.0.insert(inner_path(path)?, (bytes, mode.unwrap_or(DEFAULT_MODE) & 0o777 | 0o400));
        Ok(())
    }

    fn top_level(&self) -> BTreeSet<&Path> {
        self.0.keys().filter_map(|path| path.iter().next()).map(Path::new).collect()
    }
}

fn own_value(item: &Item, template: &Template, pod: &Identity) -> Result<String, LocalPodError> {
    match (&item.field_ref, &item.resource_field_ref) {
        (Some(field), _) => fields::field(field, pod, template),
        (None, Some(field)) => fields::resource(field, template),
        (None, None) => Err(LocalPodError::Unsupported(format!("the file {}, which names no field", item.path))),
    }
}

/// `path`, if it stays inside a volume and clear of what we keep there.
pub fn inner_path(path: &str) -> Result<PathBuf, LocalPodError> {
    let inner: PathBuf = Path::new(path).components().filter(|part| *part != Component::CurDir).collect();
    let is_plain = inner.components().all(|part| matches!(part, Component::Normal(_)));
    if is_plain && inner.file_name().is_some() && !inner.to_string_lossy().starts_with("..") {
        return Ok(inner);
    }
    Err(LocalPodError::Unsupported(format!("the path {path:?} in a volume")))
}

/// The folder of a projected volume.
pub struct Projection {
    folder: PathBuf,
    /// `None` before the first write.
    files: Option<Files>,
}

impl Projection {
    /// Nothing is written yet.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, files: None }
    }

    /// Makes the folder hold `files`. A reader sees all of the old ones or all of the new.
    pub fn update(&mut self, files: Files) -> Result<(), LocalPodError> {
        if self.files.as_ref() != Some(&files) {
            self.write(&files).map_err(LocalPodError::writing(&self.folder))?;
            self.files = Some(files);
        }
        Ok(())
    }

    fn write(&self, files: &Files) -> io::Result<()> {
        let version = format!("..{}", jiff::Timestamp::now().strftime("%Y_%m_%d_%H_%M_%S.%N"));
        let folder = self.folder.join(&version);
        fs::create_dir_all(&folder)?;
        for (path, (bytes, mode)) in &files.0 {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            fs::write(&path, bytes)?;
            fs::set_permissions(&path, Permissions::from_mode(*mode))?;
        }
        let earlier = fs::read_link(self.folder.join(DATA)).ok();
        symlink(&version, self.folder.join(NEXT_DATA))?;
        fs::rename(self.folder.join(NEXT_DATA), self.folder.join(DATA))?;
        let before = self.files.as_ref().map(Files::top_level).unwrap_or_default();
        let now = files.top_level();
        now.difference(&before).try_for_each(|name| symlink(Path::new(DATA).join(name), self.folder.join(name)))?;
        before.difference(&now).try_for_each(|name| fs::remove_file(self.folder.join(name)))?;
        earlier.map_or(Ok(()), |earlier| fs::remove_dir_all(self.folder.join(earlier)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_update_swaps_one_link_and_leaves_nothing_of_the_old_files() {
        let folder = tempfile::tempdir().unwrap();
        let mut projection = Projection::new(folder.path().into());
        let mut write = |entries: [(&str, &str); 2]| {
            let mut files = Files::default();
            entries.into_iter().for_each(|(path, text)| files.add(path, text.into(), None).unwrap());
            projection.update(files).unwrap();
            fs::read_link(folder.path().join(DATA)).unwrap()
        };
        let first = write([("a", "1"), ("gone", "1")]);
        assert_eq!(write([("a", "1"), ("gone", "1")]), first);
        let second = write([("a", "2"), ("deep/b", "3")]);
        let names: BTreeSet<PathBuf> =
            fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name().into()).collect();
        assert_eq!(names, BTreeSet::from([second, DATA.into(), "a".into(), "deep".into()]));
        assert_eq!(fs::read_link(folder.path().join("a")).unwrap(), Path::new("..data/a"));
        assert_eq!(fs::read_to_string(folder.path().join("deep/b")).unwrap(), "3");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_path_leaves_its_volume(path in "[./a]{0,8}") {
            if let Ok(inner) = inner_path(&path) {
                prop_assert!(inner.is_relative() && inner.iter().all(|part| part != "..") && inner != Path::new(""));
            }
        }
    }
}
