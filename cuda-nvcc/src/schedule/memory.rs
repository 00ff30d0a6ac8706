//! How much memory the compilers may have.

use std::fs;
use std::path::Path;

use cuda_platform_core::platform::System;

/// What a compiler is taken to need if nothing is known of its work. Most use a tenth of it.
pub const USUAL_MEMORY: u64 = 2 << 30;

/// The free memory, in bytes.
pub fn room_for_compilers(system: &System) -> u64 {
    machine_memory(system).into_iter().chain(cgroup_memory(system)).min().unwrap_or(u64::MAX)
}

#[cfg(not(windows))]
fn machine_memory(system: &System) -> Option<u64> {
    let text = fs::read_to_string(system.path("/proc/meminfo")).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(windows)]
fn machine_memory(_: &System) -> Option<u64> {
    /// `MEMORYSTATUSEX`.
    #[repr(C)]
    struct Status {
        length: u32,
        load: u32,
        total: u64,
        available: u64,
        rest: [u64; 5],
    }
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GlobalMemoryStatusEx(status: *mut Status) -> i32;
    }
    let mut status = Status {
        length: size_of::<Status>() as u32,
        load: 0,
        total: 0,
        available: 0,
        rest: [0; 5],
    };
    // SAFETY: the pointer is to a whole structure whose length field is set.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.available)
}

/// The lowest limit of this process's control group and those above it. Their usage counts the
/// page cache, which would be given up, so it is not subtracted.
fn cgroup_memory(system: &System) -> Option<u64> {
    let groups = fs::read_to_string(system.path("/proc/self/cgroup")).ok()?;
    let limits = groups.lines().flat_map(|line| {
        let (mount, file, group) = match line.split_once(":memory:") {
            Some((_, group)) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", Some(group)),
            None => ("/sys/fs/cgroup", "memory.max", line.strip_prefix("0::")),
        };
        let folders = group
            .into_iter()
            .flat_map(|group| Path::new(group.trim_start_matches('/')).ancestors());
        folders.filter_map(move |folder| {
            fs::read_to_string(system.path(mount).join(folder).join(file)).ok()?.trim().parse().ok()
        })
    });
    limits.min()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_container_limit_counts_where_it_is_below_the_free_memory() {
        let dir = tempfile::tempdir().unwrap();
        let system = System::at(Some(dir.path().to_owned()));
        let write =
            |path, text| cuda_platform_core::files::write_atomic(&system.path(path), text).unwrap();
        assert_eq!(room_for_compilers(&system), u64::MAX);
        write("/proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:   20971520 kB\n");
        assert_eq!(room_for_compilers(&system), 20 << 30);
        write("/proc/self/cgroup", "0::/job/step\n");
        write("/sys/fs/cgroup/job/step/memory.max", "max\n");
        write("/sys/fs/cgroup/job/memory.max", "6442450944\n");
        assert_eq!(room_for_compilers(&system), 6 << 30);
        write("/sys/fs/cgroup/memory.max", "1000\n");
        assert_eq!(room_for_compilers(&system), 1000);
    }
}
