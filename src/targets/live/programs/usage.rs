//! Reads the CPU time and the peak memory of processes from Linux's `/proc`. Other systems give no
//! readings.

use std::fs;
use std::time::Duration;

/// Linux reports CPU time in hundredths of a second, whatever the kernel's own tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);

// These are positions in `/proc/PID/stat`, counted from the field after the process's name.
const PROCESS_GROUP_FIELD: usize = 2;
const USER_TIME_FIELD: usize = 11;
const SYSTEM_TIME_FIELD: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ResourceUsage {
    pub cpu: Duration,
    pub peak_memory_bytes: u64,
}

impl ResourceUsage {
    pub fn of_this_process() -> Option<Self> {
        Self::read(std::process::id())
    }

    /// Returns the sum over the process group that `leader` leads, without the leader itself.
    pub(super) fn of_group(leader: u32) -> Option<Self> {
        let members = members_of_group(leader).into_iter().filter_map(Self::read);
        members.reduce(|sum, usage| Self {
            cpu: sum.cpu + usage.cpu,
            peak_memory_bytes: sum.peak_memory_bytes + usage.peak_memory_bytes,
        })
    }

    /// Returns `None` if the process has ended.
    pub(super) fn read(id: u32) -> Option<Self> {
        let [user_ticks, system_ticks] = read_stat(id, [USER_TIME_FIELD, SYSTEM_TIME_FIELD])?;
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?;
        let kibibytes: u64 = peak.split_whitespace().next()?.parse().ok()?;
        Some(Self {
            cpu: CLOCK_TICK * user_ticks + CLOCK_TICK * system_ticks,
            peak_memory_bytes: kibibytes << 10,
        })
    }
}

/// Returns the processes of the group that `leader` leads, without the leader itself.
pub(super) fn members_of_group(leader: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    let ids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
    ids.filter(|id| *id != leader && read_stat(*id, [PROCESS_GROUP_FIELD]) == Some([leader]))
        .collect()
}

/// Returns the numbers at these positions in a process's `stat` file.
fn read_stat<const N: usize>(id: u32, positions: [usize; N]) -> Option<[u32; N]> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // The name before the fields may itself hold spaces and brackets.
    let (_, after_name) = stat.rsplit_once(')')?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let mut numbers = [0; N];
    for (number, position) in numbers.iter_mut().zip(positions) {
        *number = fields.get(position)?.parse().ok()?;
    }
    Some(numbers)
}
