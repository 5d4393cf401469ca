//! Starts this executable again, as the daemon.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use dapmcp_daemon::os::{detach, process};
use dapmcp_protocol::control::Startup;
use dapmcp_protocol::paths::{HOME_VARIABLE, Home};

const DEADLINE: Duration = Duration::from_secs(15);

pub fn daemon(home: &Home) -> Startup {
    start(home).unwrap_or_else(|cause| Startup::Failed(format!("{cause}; see {}", home.log().display())))
}

fn start(home: &Home) -> io::Result<Startup> {
    let mut command = Command::new(executable()?);
    command.args(["daemon", "run", "--detached"]).env(HOME_VARIABLE, home.root());
    // A daemon that a debugged program started is not that program's to take with it.
    command.env_remove(process::MARK).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let report =
        detach::spawn(&mut command)?.stdout.take().ok_or_else(|| io::Error::other("it has no output"))?;
    let (sender, said) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(crate::connect::read(&mut BufReader::new(report))))?;
    said.recv_timeout(DEADLINE)
        .map_err(|_| io::Error::other("it did not report in time"))?
        .map_err(|_| io::Error::other("it exited without a word"))
}

/// After an upgrade, the file that this process came from has been replaced by the one to run.
fn executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}
