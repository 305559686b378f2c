//! How much memory there is.

use std::fs;
use std::path::Path;

/// The bytes that new processes can use before the machine swaps or our cgroup reaches its limit.
pub(crate) fn available_memory() -> Option<u64> {
    let machine = field(&fs::read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? * 1024;
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    Some(cgroup_headroom(Path::new("/sys/fs/cgroup"), &membership).map_or(machine, |cgroup| cgroup.min(machine)))
}

/// The names that one version of cgroups uses.
struct Layout {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    page_cache: [&'static str; 2],
}

const V1: Layout = Layout {
    mount: "memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    page_cache: ["total_active_file", "total_inactive_file"],
};
const V2: Layout =
    Layout { mount: "", limit: "memory.max", usage: "memory.current", page_cache: ["active_file", "inactive_file"] };

/// The least headroom of our cgroup and those above it.
fn cgroup_headroom(root: &Path, membership: &str) -> Option<u64> {
    let hierarchies = membership.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", path) => Some((&V2, path)),
        (controllers, path) => controllers.split(',').any(|name| name == "memory").then_some((&V1, path)),
    });
    let headrooms = hierarchies.flat_map(|(layout, path)| {
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| layout.headroom(&root.join(layout.mount).join(group)))
    });
    headrooms.min()
}

impl Layout {
    fn headroom(&self, group: &Path) -> Option<u64> {
        let number = |name| fs::read_to_string(group.join(name)).ok()?.trim().parse::<u64>().ok();
        let (limit, usage) = (number(self.limit)?, number(self.usage)?);
        let stat = fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
        // Usage includes the page cache, which the kernel gives up on demand.
        let reclaimable = self.page_cache.iter().filter_map(|name| field(&stat, name)).sum();
        Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
    }
}

fn field(table: &str, name: &str) -> Option<u64> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut words| if words.next()? == name { words.next()?.parse().ok() } else { None })
}

/// How many cores this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_cgroup_counts_and_its_page_cache_is_free() {
        for (layout, membership, unlimited) in [(V2, "0::/a/b\n", "max"), (V1, "4:memory:/a/b\n0::/\n", "9223372036")] {
            let root = tempfile::tempdir().unwrap();
            for (group, limit) in [("a/b", unlimited), ("a", "1000"), ("", "5000")] {
                let dir = root.path().join(layout.mount).join(group);
                fs::create_dir_all(&dir).unwrap();
                fs::write(dir.join(layout.limit), limit).unwrap();
                fs::write(dir.join(layout.usage), "700\n").unwrap();
                fs::write(dir.join("memory.stat"), format!("anon 500\n{} 200\n", layout.page_cache[1])).unwrap();
            }
            assert_eq!(cgroup_headroom(root.path(), membership), Some(500));
            assert_eq!(cgroup_headroom(root.path(), "3:cpu:/a\n"), None);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn this_machine_is_measured_in_bytes() {
        assert!(available_memory().unwrap() >= 64 << 20);
    }
}
