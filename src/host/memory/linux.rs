//! Reads memory figures from Linux's `/proc` and cgroup files. On other systems these files are
//! missing, and every figure is `None`.
//!
//! Each function takes the root of the file system, so that tests can supply their own.

use std::fs;
use std::path::Path;

use super::bytes::Bytes;

/// The files of one version of cgroups.
struct Hierarchy {
    /// The controller's name in `/proc/self/cgroup`, which is empty for version 2.
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` that count page cache, which the kernel reclaims before it
    /// resorts to the OOM killer.
    page_cache: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        page_cache: ["active_file", "inactive_file"],
    },
    Hierarchy {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        page_cache: ["total_active_file", "total_inactive_file"],
    },
];

/// Returns the number after `label` on the line that starts with it.
fn number_after(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let word = line.strip_prefix(label)?.split_whitespace().next()?;
        word.parse().ok()
    })
}

/// Returns the file's text, which is empty if the file cannot be read.
fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Returns this process's resident set size.
pub(super) fn resident(root: &Path) -> Option<Bytes> {
    number_after(&read(&root.join("proc/self/status")), "VmRSS:").map(Bytes::from_kibibytes)
}

/// Returns the machine's available memory plus its free swap.
pub(super) fn available(root: &Path) -> Option<Bytes> {
    let info = read(&root.join("proc/meminfo"));
    let memory = number_after(&info, "MemAvailable:")?;
    let swap = number_after(&info, "SwapFree:").unwrap_or(0);
    Some(Bytes::from_kibibytes(memory + swap))
}

/// Returns the lower of `ulimit -v` and `ulimit -d`.
pub(super) fn address_space_limit(root: &Path) -> Option<Bytes> {
    let limits = read(&root.join("proc/self/limits"));
    ["Max address space", "Max data size"]
        .into_iter()
        .filter_map(|label| number_after(&limits, label))
        .min()
        .map(Bytes)
}

/// Returns the least memory that is left under the limit of this process's cgroup or of any
/// ancestor.
pub(super) fn left_in_cgroup(root: &Path) -> Option<Bytes> {
    let mut left = Vec::new();
    for line in read(&root.join("proc/self/cgroup")).lines() {
        let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        for hierarchy in &HIERARCHIES {
            if !controllers
                .split(',')
                .any(|name| name == hierarchy.controller)
            {
                continue;
            }
            let mount = root.join(hierarchy.mount);
            // In a container only the topmost of these may exist, since the container's own cgroup
            // is mounted as the root.
            for cgroup in Path::new(path.trim_start_matches('/')).ancestors() {
                if let Some(bytes) = hierarchy.left_in(&mount.join(cgroup)) {
                    left.push(bytes);
                }
            }
        }
    }
    left.into_iter().min()
}

impl Hierarchy {
    /// Returns the memory that is left under the cgroup's limit, or `None` if it has no limit.
    fn left_in(&self, cgroup: &Path) -> Option<Bytes> {
        let limit = number_after(&read(&cgroup.join(self.limit)), "")?;
        let usage = number_after(&read(&cgroup.join(self.usage)), "")?;
        let statistics = read(&cgroup.join("memory.stat"));
        let page_cache: u64 = self
            .page_cache
            .iter()
            .filter_map(|label| number_after(&statistics, label))
            .sum();
        let in_use = usage.saturating_sub(page_cache);
        Some(Bytes(limit.saturating_sub(in_use)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        root
    }

    #[test]
    fn the_tightest_cgroup_counts_and_page_cache_does_not() {
        let root = root_with(&[
            ("proc/self/cgroup", "0::/jobs/one\n"),
            ("sys/fs/cgroup/jobs/one/memory.max", "max\n"),
            ("sys/fs/cgroup/jobs/one/memory.current", "100\n"),
            ("sys/fs/cgroup/jobs/memory.max", "1000\n"),
            ("sys/fs/cgroup/jobs/memory.current", "900\n"),
            (
                "sys/fs/cgroup/jobs/memory.stat",
                "anon 600\ninactive_file 200\nactive_file 100\n",
            ),
        ]);
        assert_eq!(left_in_cgroup(root.path()), Some(Bytes(400)));
    }

    #[test]
    fn a_container_s_cgroup_of_version_1_is_found_at_the_root() {
        let root = root_with(&[
            (
                "proc/self/cgroup",
                "5:pids:/docker/a\n4:memory:/docker/a\n0::/\n",
            ),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "300\n"),
            (
                "sys/fs/cgroup/memory/memory.stat",
                "inactive_file 7\ntotal_inactive_file 50\n",
            ),
        ]);
        assert_eq!(left_in_cgroup(root.path()), Some(Bytes(750)));
    }

    #[test]
    fn the_machine_s_memory_and_the_soft_limits_are_read() {
        let root = root_with(&[
            (
                "proc/meminfo",
                "MemTotal: 100 kB\nMemAvailable:   30 kB\nSwapFree: 2 kB\n",
            ),
            (
                "proc/self/limits",
                "Max data size   unlimited  unlimited  bytes\nMax address space  4096  8192  \
                 bytes\n",
            ),
        ]);
        assert_eq!(available(root.path()), Some(Bytes(32 << 10)));
        assert_eq!(address_space_limit(root.path()), Some(Bytes(4096)));
        assert_eq!(left_in_cgroup(root.path()), None);
    }
}
