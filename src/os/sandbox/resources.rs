//! How much memory and how many tasks mlpkg may count on.
//! Schedulers grant far less than a node has, through cgroups.

use std::path::{Path, PathBuf};

/// Reads `/proc` and `/sys` below one folder, which is `/` but in tests.
pub struct Resources(PathBuf);

impl Resources {
    pub fn this() -> Self {
        Self("/".into())
    }

    /// The bytes that can be taken before something is killed.
    pub fn free_memory(&self) -> Option<u64> {
        let host =
            field(&self.0.join("proc/meminfo"), "MemAvailable:").map(|kibibytes| kibibytes << 10);
        let in_cgroups = self.cgroups("memory").into_iter().filter_map(|folder| {
            let limit = ["memory.max", "memory.limit_in_bytes"]
                .iter()
                .find_map(|file| field(&folder.join(file), ""))?;
            // The page cache also counts as used, but gives way.
            let used = ["anon ", "total_rss "]
                .iter()
                .find_map(|key| field(&folder.join("memory.stat"), key));
            Some(limit.saturating_sub(used.unwrap_or_default()))
        });
        in_cgroups.chain(host).min()
    }

    /// How many processes the kernel has killed for want of memory so far.
    pub fn oom_kills(&self) -> u64 {
        let files = self.cgroups("memory").into_iter();
        let files = files
            .flat_map(|folder| [folder.join("memory.events"), folder.join("memory.oom_control")]);
        let mut counts =
            files.chain([self.0.join("proc/vmstat")]).filter_map(|file| field(&file, "oom_kill "));
        counts.next().unwrap_or_default()
    }

    /// How many more processes and threads the cgroups allow.
    pub(crate) fn free_tasks(&self) -> Option<u64> {
        let free_in = |folder: PathBuf| {
            let limit = field(&folder.join("pids.max"), "")?;
            Some(limit.saturating_sub(field(&folder.join("pids.current"), "")?))
        };
        self.cgroups("pids").into_iter().filter_map(free_in).min()
    }

    /// This process's cgroup for `controller`, then those above it, in version 1 or 2.
    fn cgroups(&self, controller: &str) -> Vec<PathBuf> {
        let text = fs_err::read_to_string(self.0.join("proc/self/cgroup")).unwrap_or_default();
        let group_of = |controller: &str| {
            let mut lines = text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let (_, path) = lines
                .find(|(controllers, _)| controllers.split(',').any(|name| name == controller))?;
            Some((
                self.0.join("sys/fs/cgroup").join(controller),
                Path::new(path.trim_start_matches('/')),
            ))
        };
        let Some((top, path)) = group_of(controller).or_else(|| group_of("")) else {
            return Vec::new();
        };
        path.ancestors().map(|group| top.join(group)).collect()
    }
}

/// Returns as many jobs as there are cores, unless memory runs out first.
pub fn jobs(cores: usize, free_memory: Option<u64>, memory_per_job: u64) -> usize {
    let fitting =
        free_memory.and_then(|free| usize::try_from(free.checked_div(memory_per_job)?).ok());
    fitting.unwrap_or(cores).min(cores).max(1)
}

/// The number on the first line that starts with `label`.
fn field(file: &Path, label: &str) -> Option<u64> {
    let text = fs_err::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_memory(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().chain(&[("proc/meminfo", "MemAvailable:  100 kB")]) {
            fs_err::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs_err::write(root.path().join(path), text).unwrap();
        }
        Resources(root.path().into()).free_memory()
    }

    #[test]
    fn the_tightest_limit_counts() {
        assert_eq!(free_memory(&[]), Some(102_400));
        let version_2 = [
            ("proc/self/cgroup", "0::/job/step"),
            ("sys/fs/cgroup/job/step/memory.max", "max"),
            ("sys/fs/cgroup/job/memory.max", "5000"),
            ("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000"),
        ];
        assert_eq!(free_memory(&version_2), Some(4000));
        let version_1 = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/job\n0::/"),
            ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "7000"),
        ];
        assert_eq!(free_memory(&version_1), Some(7000));
    }

    #[test]
    fn jobs_follow_memory_but_never_reach_zero() {
        assert_eq!([9, 5, 1].map(|free| jobs(4, Some(free), 2)), [4, 2, 1]);
        assert_eq!(jobs(4, None, 2), 4);
    }
}
