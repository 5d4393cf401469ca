//! Where the state directory and the daemon's address are. Every process of one account must
//! compute the same answer, so nothing here depends on optional variables but `DAPMCP_HOME`.

use std::io;
use std::path::{Path, PathBuf};

pub const HOME_VARIABLE: &str = "DAPMCP_HOME";

/// The state directory, `~/.dapmcp`.
#[derive(Clone, Debug)]
pub struct Home {
    root: PathBuf,
}

/// Where the daemon listens, and the file whose lock makes it the only one.
#[derive(Clone, Debug)]
pub struct Address {
    /// A Unix socket, or a named pipe on Windows.
    pub socket: PathBuf,
    pub lock: PathBuf,
    /// This machine's name, when other machines share the state directory.
    pub host: Option<String>,
}

impl Home {
    /// Finds the directory, which need not exist yet.
    pub fn find() -> io::Result<Self> {
        let root = match std::env::var_os(HOME_VARIABLE).filter(|value| !value.is_empty()) {
            Some(root) => std::path::absolute(root)?,
            None => directories::BaseDirs::new()
                .ok_or_else(|| io::Error::other("no home directory; set DAPMCP_HOME"))?
                .home_dir()
                .join(".dapmcp"),
        };
        Ok(Self::at(&root))
    }

    pub fn at(root: &Path) -> Self {
        Self { root: real_path(root) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn discovery(&self) -> PathBuf {
        self.root.join("daemon.json")
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("config.json")
    }

    pub fn adapter_definitions(&self) -> PathBuf {
        self.root.join("adapters.json")
    }

    pub fn adapters(&self) -> PathBuf {
        self.root.join("adapters")
    }

    pub fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    pub fn log(&self) -> PathBuf {
        self.root.join("logs").join("daemon.log")
    }

    #[cfg(unix)]
    pub fn address(&self) -> Address {
        /// `sun_path` holds 104 bytes on macOS and 108 on Linux.
        const LONGEST_SOCKET: usize = 100;
        let uid = rustix::process::geteuid().as_raw();
        let local = |ending: &str| format!("/tmp/dapmcp-{uid}/{:016x}.{ending}", self.hash()).into();
        if on_network(&self.root) {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            return Address { socket: local("sock"), lock: local("lock"), host: Some(host) };
        }
        let socket = self.root.join("daemon.sock");
        let fits = socket.as_os_str().len() <= LONGEST_SOCKET;
        Address {
            socket: if fits { socket } else { local("sock") },
            lock: self.root.join("daemon.lock"),
            host: None,
        }
    }

    #[cfg(windows)]
    pub fn address(&self) -> Address {
        Address {
            socket: format!(r"\\.\pipe\dapmcp-{:016x}", self.hash()).into(),
            lock: self.root.join("daemon.lock"),
            host: None,
        }
    }

    /// FNV-1a, because the standard hasher may differ between releases.
    fn hash(&self) -> u64 {
        let bytes = self.root.as_os_str().as_encoded_bytes();
        bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
        })
    }
}

/// `path` with its links resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Sockets and locks do not work, or work for too many machines, on a network file system.
#[cfg(target_os = "linux")]
fn on_network(path: &Path) -> bool {
    /// NFS, SMB, CIFS, SMB2, AFS, Ceph and 9P.
    const NETWORK: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x5346_414f, 0x00c3_6400, 0x0102_1997];
    let found = path.ancestors().find_map(|path| rustix::fs::statfs(path).ok());
    found.is_some_and(|fs| NETWORK.contains(&(fs.f_type as u32)))
}

#[cfg(all(unix, not(target_os = "linux")))]
fn on_network(_: &Path) -> bool {
    false
}
