//! Gets a Pod's files to its program: at their own paths in a sandbox, or as near as can be where there is none.
//!
//! Without a sandbox a volume can be found in two ways. One below `/tmp` is put below the program's `TMPDIR`, and a path
//! that an argument or a variable names is replaced there. A Pod with any other volume is refused.

use std::{
    env, fs, io,
    net::Ipv4Addr,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{environment::inherited_words, template::Template};
use crate::{
    access::IN_CLUSTER_NAMES,
    operator::{error::LocalPodError, runner::in_cluster::SERVICE_ACCOUNT},
    process::{Command, Confinement, Mount, Sandbox, View},
    scenario::{Network, OperatorSpec},
};

const TEMPORARY: &str = "/tmp";
/// What comes before and after a path in an argument or a variable.
const SEPARATORS: [char; 6] = ['=', ':', ',', ' ', '"', '\''];

/// Refuses what this machine cannot give `operator`. `template` is that of its workload, if it is known yet.
pub fn check_machine(operator: &OperatorSpec, template: Option<&Template>) -> Result<(), LocalPodError> {
    if let Some(template) = template {
        inherited_words(template, operator)?;
        template.mounts().try_for_each(|(_, _, volume)| volume.nature().map(drop))?;
        if operator.network == Some(Network::Host) && operator.replicas > 1 {
            template.own_ports().first().map_or(Ok(()), |port| Err(LocalPodError::SharedPort(*port)))?;
        }
    }
    let Err(cause) = Sandbox::check() else { return Ok(()) };
    let need = if operator.replicas > 1 {
        "more than one replica".into()
    } else if operator.network == Some(Network::Isolated) {
        "`network: isolated`".into()
    } else if let Some(path) = template.and_then(out_of_reach) {
        format!("a volume at {path}")
    } else {
        return Ok(());
    };
    Err(LocalPodError::NeedsSandbox { need, cause })
}

/// The path of a volume that the program could not find without a sandbox.
fn out_of_reach(template: &Template) -> Option<&str> {
    let container = &template.container;
    let texts = || container.command.iter().chain(&container.args).chain(container.env.iter().map(|one| &one.value));
    let is_named = |path: &str| texts().any(|text| redirect(text, path, "") != *text);
    let mut paths = container.volume_mounts.iter().map(|mount| mount.mount_path.trim_end_matches('/'));
    paths.find(|path| !Path::new(path).starts_with(TEMPORARY) && *path != SERVICE_ACCOUNT && !is_named(path))
}

/// `text`, with `to` wherever it has the path `from` or one below that.
fn redirect(text: &str, from: &str, to: &str) -> String {
    let moved = |word: &str| match word.strip_prefix(from) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') || rest.starts_with(SEPARATORS) => format!("{to}{rest}"),
        _ => word.into(),
    };
    text.split_inclusive(SEPARATORS).map(moved).collect()
}

/// One Pod's own files, and what it is called.
pub struct Premises<'a> {
    pub folder: &'a Path,
    pub hostname: &'a str,
    pub address: Ipv4Addr,
    pub volumes: Vec<Mount>,
}

impl Premises<'_> {
    /// Has `command` run in `sandbox`. No volume hides the paths in `needed`, and `/tmp` has those that `words` name.
    pub fn confine(self, command: &mut Command, sandbox: &Sandbox, needed: &Path, words: &[&str]) -> io::Result<()> {
        let dir = command.dir.clone().unwrap_or_else(|| "/".into());
        let mut mounts = self.system_files(sandbox.network().is_private())?;
        // As in a container, it is the program's own. That cannot be where the scenario's own files are.
        if dir.canonicalize().ok() != Path::new(TEMPORARY).canonicalize().ok() {
            mounts.push(self.empty("tmp", TEMPORARY.into())?);
        }
        // Some clients prefer the user's kubeconfig to the cluster that they run in.
        if let Some(folder) = dirs::home_dir().map(|home| home.join(".kube")).filter(|folder| folder.is_dir()) {
            mounts.push(self.empty("kube", folder)?);
        }
        mounts.extend(self.volumes);

        let search = command.env.iter().filter(|(name, _)| name == "PATH").flat_map(|(_, path)| env::split_paths(path));
        let mut visible: Vec<PathBuf> = search.chain([command.program.clone(), dir.clone(), needed.into()]).collect();
        visible.extend(command.args.first().map(|script| dir.join(script)).filter(|path| !is_in(&mounts, path)));
        let inherited: Vec<String> = env::vars_os().filter_map(|(_, value)| value.into_string().ok()).collect();
        let texts = words.iter().copied().chain(inherited.iter().map(String::as_str));
        let named = texts.flat_map(|text| text.split(SEPARATORS)).map(PathBuf::from);
        visible.extend(named.filter(|path| path.starts_with(TEMPORARY)));

        command.env_remove.push("TMPDIR".into());
        let view = View { hostname: self.hostname.into(), mounts, visible, dir };
        command.confinement = Some(Confinement { sandbox: sandbox.clone(), view });
        Ok(())
    }

    /// Leads `command`, which has no sandbox, to its volumes and to `kubeconfig`.
    pub fn approximate(self, command: &mut Command, kubeconfig: &Path) -> io::Result<()> {
        let temporary = self.empty("tmp", TEMPORARY.into())?.source;
        let mut volumes = self.volumes;
        volumes.sort_by(|one, other| one.target.cmp(&other.target));
        for Mount { source, target, .. } in &volumes {
            let link = target.strip_prefix(TEMPORARY).map(|inner| temporary.join(inner));
            if let Some(link) = link.ok().filter(|link| !link.exists()) {
                fs::create_dir_all(link.parent().unwrap_or(&temporary))?;
                symlink(source, link)?;
            }
        }
        // The innermost first, since it wins. All that we put in lies below `/tmp` itself, most likely.
        for Mount { source, target, .. } in volumes.iter().rev().filter(|volume| volume.target != Path::new(TEMPORARY))
        {
            let from = target.to_string_lossy();
            for text in command.args.iter_mut().chain(command.env.iter_mut().map(|(_, value)| value)) {
                *text = redirect(text, from.trim_end_matches('/'), &source.to_string_lossy());
            }
        }
        *command = std::mem::take(command).with_kubeconfig(kubeconfig).env("TMPDIR", temporary.to_string_lossy());
        Ok(())
    }

    fn system_files(&self, has_own_network: bool) -> io::Result<Vec<Mount>> {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let mut hosts = format!("{} {}\n", self.address, self.hostname);
        let mut files = vec![("hostname", format!("{}\n", self.hostname))];
        if has_own_network {
            hosts += &format!("127.0.0.1 {}\n127.0.0.1 localhost\n", IN_CLUSTER_NAMES.join(" "));
            // A resolver that is asked through a socket would answer from the machine's hosts file.
            let switch = read("/etc/nsswitch.conf");
            let others: Vec<&str> = switch.lines().filter(|line| !line.starts_with("hosts:")).collect();
            files.push(("nsswitch.conf", format!("hosts: files\n{}\n", others.join("\n"))));
        }
        files.push(("hosts", hosts + &read("/etc/hosts")));
        let write = |(name, text): (&str, String)| {
            let source = self.folder.join(name);
            fs::write(&source, text)?;
            Ok(Mount { source, target: Path::new("/etc").join(name), read_only: false })
        };
        files.into_iter().map(write).collect()
    }

    fn empty(&self, name: &str, target: PathBuf) -> io::Result<Mount> {
        let source = self.folder.join(name);
        fs::create_dir_all(&source)?;
        Ok(Mount { source, target, read_only: false })
    }
}

/// Whether `path` is meant to be found in one of the volumes that the program cannot write.
fn is_in(mounts: &[Mount], path: &Path) -> bool {
    mounts.iter().any(|mount| mount.read_only && path.starts_with(&mount.target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_path_is_redirected() {
        let text = "--a=/etc/op --b=/etc/op/x,/etc/opt --c=/srv/etc/op /etc/op";
        assert_eq!(redirect(text, "/etc/op", "/v"), "--a=/v --b=/v/x,/etc/opt --c=/srv/etc/op /v");
    }
}
