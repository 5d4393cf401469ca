//! Files and directories that only their owner can read. On Windows they take the access list of
//! the user's profile.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

fn builder() -> DirBuilder {
    #[cfg_attr(windows, expect(unused_mut))]
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Makes sure that `path` is a private directory of this user.
pub fn private_dir(path: &Path) -> io::Result<()> {
    builder().recursive(true).create(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        // A link that another user planted is theirs, wherever it leads.
        for found in [fs::symlink_metadata(path)?, fs::metadata(path)?] {
            if found.uid() != rustix::process::geteuid().as_raw() {
                let owner = format!("{} belongs to another user (uid {})", path.display(), found.uid());
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, owner));
            }
        }
        if fs::metadata(path)?.mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

/// Fails if it exists, so that it can claim a name.
pub fn new_dir(path: &Path) -> io::Result<()> {
    builder().create(path)
}

pub fn append(path: &Path) -> io::Result<File> {
    options().read(true).append(true).open(path)
}

/// Readers see the old content or the new, never a part, however many threads or processes write at once.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let staging = path.with_extension(format!("{}-{}.tmp", std::process::id(), WRITES.fetch_add(1, Relaxed)));
    let written =
        options().write(true).truncate(true).open(&staging).and_then(|mut file| file.write_all(content));
    written.and_then(|()| fs::rename(&staging, path)).inspect_err(|_| drop(fs::remove_file(&staging)))
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok()
}

pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let runs = rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    #[cfg(windows)]
    let runs = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"));
    runs && path.is_file()
}

/// Differs when a path has come to name another file, or the file has changed.
#[derive(PartialEq)]
pub struct Stamp {
    identity: (u64, u64),
    modified: Option<SystemTime>,
}

impl Stamp {
    /// Differs only for another file.
    pub fn timeless(self) -> Self {
        Self { modified: None, ..self }
    }
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    let found = fs::metadata(path).ok()?;
    #[cfg(unix)]
    let identity = (std::os::unix::fs::MetadataExt::dev(&found), std::os::unix::fs::MetadataExt::ino(&found));
    #[cfg(windows)]
    let identity = (std::os::windows::fs::MetadataExt::creation_time(&found), 0);
    Some(Stamp { identity, modified: found.modified().ok() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_of_one_file_do_not_disturb_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("a.json");
        std::thread::scope(|scope| {
            for byte in 0..4 {
                scope.spawn(move || {
                    for _ in 0..50 {
                        replace(path, &[byte; 4096]).unwrap();
                        let read = fs::read(path).unwrap();
                        assert_eq!(read, [read[0]; 4096]);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
