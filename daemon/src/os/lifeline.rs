//! Has the kernel kill a process group when the daemon dies, even by SIGKILL. Without it, a
//! launched program that was paused would run on once its debugger let go.
//!
//! A parent-death signal cannot do this: it follows a thread, reaches only direct children and
//! cannot be withdrawn for a detach. So the daemon holds both ends of a socket pair, each set to
//! send SIGKILL to the group when the other closes. Linux only; elsewhere the next daemon sweeps.
#![allow(unsafe_code)]

/// Dropping it lets the group live.
pub struct Lifeline {
    #[cfg(target_os = "linux")]
    ends: [std::os::unix::net::UnixStream; 2],
}

#[cfg(target_os = "linux")]
impl Lifeline {
    /// Ties the group that `leader` leads.
    pub fn tie(leader: u32) -> Option<Self> {
        const F_SETSIG: libc::c_int = 10;
        let group = i32::try_from(leader).ok().filter(|leader| *leader > 1)?;
        let lifeline = Self { ends: std::os::unix::net::UnixStream::pair().ok()?.into() };
        let settings = [(libc::F_SETOWN, -group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
        settings.into_iter().all(|(command, value)| lifeline.control(command, value)).then_some(lifeline)
    }

    fn control(&self, command: libc::c_int, value: libc::c_int) -> bool {
        use std::os::fd::AsRawFd;
        // SAFETY: the descriptors are open, and these commands take an integer.
        self.ends.iter().all(|end| unsafe { libc::fcntl(end.as_raw_fd(), command, value) } == 0)
    }
}

#[cfg(target_os = "linux")]
impl Drop for Lifeline {
    fn drop(&mut self) {
        self.control(libc::F_SETFL, 0);
    }
}

#[cfg(not(target_os = "linux"))]
impl Lifeline {
    pub fn tie(_leader: u32) -> Option<Self> {
        None
    }
}
