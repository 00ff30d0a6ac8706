//! How much may run at once: cargo's job slots, and the machine's memory.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use cuda_platform_core::platform::System;
use jobserver::{Acquired, Client};

use crate::inputs::env::Env;

/// What one compiler is taken to need. Most use a tenth of it, and template-heavy ones twice it.
const MEMORY_PER_COMPILER: u64 = 2 << 30;

/// The job slots that this script holds: its own, and those borrowed from cargo.
pub struct Slots {
    jobserver: Option<&'static Client>,
    borrowed: Vec<Acquired>,
    most: usize,
}

impl Slots {
    pub fn new(env: &Env) -> Self {
        static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
        // SAFETY: cargo keeps the descriptors that the variable names open for a build script, and
        // the client checks that they are pipes and works on copies of them.
        let connect =
            || CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).as_ref();
        let jobs = env.unwatched("NUM_JOBS").and_then(|text| text.to_str()?.parse().ok());
        let most = jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, std::num::NonZero::get);
        Self {
            jobserver: env.unwatched("CARGO_MAKEFLAGS").and_then(|_| connect()),
            borrowed: Vec::new(),
            most,
        }
    }

    /// Borrows or returns slots so as to hold `wanted`, without waiting. Gives the number held.
    pub fn hold(&mut self, wanted: usize) -> usize {
        let wanted = wanted.clamp(1, self.most);
        let Some(jobserver) = self.jobserver else { return wanted };
        self.borrowed.truncate(wanted - 1);
        while self.borrowed.len() + 1 < wanted {
            // Not every kind of pipe can be read without waiting, so there we look first.
            let look_first = |_| {
                jobserver
                    .available()
                    .is_ok_and(|free| free > 0)
                    .then(|| jobserver.acquire().ok())?
            };
            let Some(slot) = jobserver.try_acquire().unwrap_or_else(look_first) else { break };
            self.borrowed.push(slot);
        }
        self.borrowed.len() + 1
    }
}

/// How many compilers the free memory has room for; at least one.
pub fn room_for_compilers(system: &System) -> usize {
    let known = machine_memory(system).into_iter().chain(cgroup_memory(system)).min();
    known.map_or(usize::MAX, |bytes| (bytes / MEMORY_PER_COMPILER).max(1) as usize)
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
        assert_eq!(room_for_compilers(&system), usize::MAX);
        write("/proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:   20971520 kB\n");
        assert_eq!(room_for_compilers(&system), 10);
        write("/proc/self/cgroup", "0::/job/step\n");
        write("/sys/fs/cgroup/job/step/memory.max", "max\n");
        write("/sys/fs/cgroup/job/memory.max", "6442450944\n");
        assert_eq!(room_for_compilers(&system), 3);
        write("/sys/fs/cgroup/memory.max", "1000\n");
        assert_eq!(room_for_compilers(&system), 1);
    }
}
