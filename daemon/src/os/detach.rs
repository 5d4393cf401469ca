//! Starts the daemon so that nothing done to its starter's process group, descendants or job
//! reaches it, and sheds what it would otherwise inherit.
#![allow(unsafe_code)]

use std::io;
use std::process::{Child, Command};

/// The returned child is an intermediate that has exited or soon will; its pipes lead to the daemon.
#[cfg(unix)]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    use std::os::unix::process::CommandExt;
    let fork_again = || {
        rustix::process::setsid()?;
        // SAFETY: this runs in a freshly forked, single-threaded child.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(()),
            // SAFETY: `_exit` runs no handler, and the grandchild carries on in our place.
            _ => unsafe { libc::_exit(0) },
        }
    };
    // SAFETY: the closure calls only async-signal-safe functions.
    let mut intermediate = unsafe { command.current_dir("/").pre_exec(fork_again) }.spawn()?;
    intermediate.wait()?;
    Ok(intermediate)
}

#[cfg(windows)]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    use std::os::windows::io::AsRawHandle;
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading as flags;
    // The client waits for the shim's pipes to close, so the daemon must not hold them.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the handle is this process's own, and only a flag of it changes.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let alone = flags::CREATE_NO_WINDOW | flags::CREATE_NEW_PROCESS_GROUP | flags::CREATE_BREAKAWAY_FROM_JOB;
    command.current_dir(std::env::temp_dir()).creation_flags(alone).spawn().map_err(|cause| {
        if cause.kind() != io::ErrorKind::PermissionDenied {
            return cause;
        }
        io::Error::other(
            "this client's job object would end the daemon with it; run `dapmcp daemon start` in a terminal",
        )
    })
}

/// Closes inherited descriptors and resets what children would inherit in turn. Call it before
/// anything is opened and before any thread starts.
#[cfg(unix)]
pub fn shed_inheritance() {
    let listed = ["/proc/self/fd", "/dev/fd"].into_iter().find_map(|path| std::fs::read_dir(path).ok());
    let names = listed.into_iter().flatten().flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor above 2 yet.
        unsafe { libc::close(descriptor) };
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGCHLD] {
        // SAFETY: restoring a default disposition installs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
}

#[cfg(windows)]
pub fn shed_inheritance() {}

/// Each debug session takes about a dozen descriptors, and the usual soft limit is 1,024 or 256.
pub fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
        if current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
        }
    }
}
