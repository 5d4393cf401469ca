//! What Linux's `/proc` tells of a running process's work. Elsewhere nothing is known.

use std::fs;
use std::time::Duration;

use super::procfs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doing {
    Running,
    ReadingStdin,
    Reading,
    AwaitingChild,
    OtherCall,
}

/// The processor time of all its threads.
pub fn processor_time(pid: u32) -> Option<Duration> {
    const MILLISECONDS_IN_TICK: u64 = 10;
    const USER_TICKS: usize = 14;
    const KERNEL_TICKS: usize = 15;
    let ticks = procfs::stat(pid, USER_TICKS)? + procfs::stat(pid, KERNEL_TICKS)?;
    Some(Duration::from_millis(ticks * MILLISECONDS_IN_TICK))
}

/// The first thread's id is the process's.
pub fn doing(pid: u32, thread: u32) -> Option<Doing> {
    let (read, waits) = match std::env::consts::ARCH {
        "x86_64" => ("0", ["61", "247"]),
        "aarch64" => ("63", ["260", "95"]),
        _ => return None,
    };
    let call = fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).ok()?;
    let mut words = call.split_whitespace();
    Some(match (words.next()?, words.next()) {
        ("running" | "-1", _) => Doing::Running,
        (number, Some("0x0")) if number == read => Doing::ReadingStdin,
        (number, _) if number == read => Doing::Reading,
        (number, _) if waits.contains(&number) => Doing::AwaitingChild,
        _ => Doing::OtherCall,
    })
}

pub fn reads_stdin(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut threads = threads.filter_map(|thread| thread.file_name().to_str()?.parse().ok());
    threads.any(|thread| doing(pid, thread) == Some(Doing::ReadingStdin))
}
