//! Starting child processes, each at the head of its own group, and reading how they ended.
#![allow(unsafe_code)]

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use tokio::process::Command;

use crate::model::{Env, Exit, Spawn};

/// The variable that marks every process of one run, so that one that left the tree is found.
pub const MARK: &str = "DAPMCP_RUN";

/// Looks on the caller's PATH, not the daemon's.
pub fn which(name: &str, env: &Env, cwd: &std::path::Path) -> Option<PathBuf> {
    which::which_in(name, env.get("PATH"), cwd).ok()
}

pub fn command(spawn: &Spawn) -> io::Result<Command> {
    let (name, args) = spawn.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let mut command = Command::new(which(name, &spawn.env, &spawn.cwd).unwrap_or_else(|| name.into()));
    command.args(args).current_dir(&spawn.cwd).env_clear().envs(&spawn.env.0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    // SAFETY: `setsid` is async-signal-safe.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
    }
    #[cfg(windows)]
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
    Ok(command)
}

/// Runs a short command to its end. Past the deadline, or when dropped, its group is killed.
pub async fn output(spawn: &Spawn, deadline: Duration) -> io::Result<Output> {
    struct Group(Option<u32>);
    impl Drop for Group {
        fn drop(&mut self) {
            self.0.into_iter().for_each(kill_group);
        }
    }
    let child = command(spawn)?.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut group = Group(child.id());
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no result in {} s", deadline.as_secs()));
    let output = tokio::time::timeout(deadline, child.wait_with_output()).await.map_err(late)?;
    group.0 = None;
    output
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    if let Some(leader) = rustix::process::Pid::from_raw(leader as i32) {
        let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
    }
}

#[cfg(windows)]
fn kill_group(_leader: u32) {}

pub fn exit_of(status: ExitStatus) -> Exit {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Exit::Signal(super::signals::name(signal));
    }
    status.code().map_or(Exit::Unknown, |code| Exit::Code(code.into()))
}
