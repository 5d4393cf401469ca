//! What only Linux's `/proc` tells about a process. Elsewhere every answer is "not known".

use std::fs;

use super::signals;

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

/// A number of `/proc/PID/stat`, by its place in proc(5), from the third on.
pub fn stat(pid: u32, field: usize) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The second is the name, which may hold spaces and brackets.
    stat.rsplit_once(')')?.1.split_whitespace().nth(field.checked_sub(3)?)?.parse().ok()
}

/// The process that already debugs this one.
pub fn tracer(pid: u32) -> Option<u32> {
    status(pid, "TracerPid")?.parse().ok().filter(|tracer| *tracer != 0)
}

/// Its resident bytes.
pub fn resident(pid: u32) -> Option<u64> {
    status(pid, "VmRSS")?.strip_suffix(" kB")?.parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}

/// Whether the process has a handler for the signal, or ignores it.
pub fn handles(pid: u32, signal: &str) -> bool {
    let Some(number) = signals::number(signal) else { return false };
    let masks = ["SigCgt", "SigIgn"].into_iter().filter_map(|field| status(pid, field));
    masks.filter_map(|mask| u64::from_str_radix(&mask, 16).ok()).any(|mask| mask >> (number - 1) & 1 == 1)
}

/// Yama's setting, where it restricts attaching.
pub fn ptrace_scope() -> Option<u8> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok()?;
    scope.trim().parse().ok().filter(|scope| *scope > 0)
}

/// The process that listens on a TCP port, among those that we may look into.
pub fn listener(port: u16) -> Option<u32> {
    const LISTENING: &str = "0A";
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let socket = tables.iter().flat_map(|table| table.lines()).find_map(|row| {
        let row: Vec<&str> = row.split_whitespace().collect();
        let listens = row.get(1)?.ends_with(&format!(":{port:04X}")) && *row.get(3)? == LISTENING;
        row.get(9).filter(|_| listens).map(|inode| format!("socket:[{inode}]"))
    })?;
    fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        let mut targets =
            fs::read_dir(process.path().join("fd")).ok()?.flatten().flat_map(|fd| fs::read_link(fd.path()));
        targets.any(|target| target.as_os_str() == socket.as_str()).then_some(pid)
    })
}

/// A range of a process's addresses, and the file or the kind of memory that is there.
pub struct Region {
    pub addresses: std::ops::Range<u64>,
    pub name: String,
}

/// In the order of their addresses.
pub fn regions(pid: u32) -> Vec<Region> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
    let region = |row: &str| {
        let (start, end) = row.split(' ').next()?.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        Some(Region { addresses, name: row.splitn(6, ' ').nth(5).unwrap_or("").trim().to_owned() })
    };
    maps.lines().filter_map(region).collect()
}
